/// Whole files, read and replaced so that no reader sees half of one. Faults throw FileError.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <system_error>

namespace jute::cache {

/// "cannot read model.json: No such file or directory".
struct FileError : std::system_error {
  FileError(std::string_view verb, const std::filesystem::path& path, int number);
};

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

/// Null if `descriptor` is negative.
File adopt(int descriptor, const char* mode);

/// A file that has no name of use to anybody until it is whole.
class Draft {
 public:
  /// Follows the name that the file will have. Each X stands for a letter or digit.
  static constexpr std::string_view kSuffix = ".draft-XXXXXX";

  /// The umask applies to `mode`.
  Draft(std::filesystem::path path, mode_t mode);
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft();

  void write(std::string_view bytes);
  /// Takes the owner and permissions of `original`, as far as this user may.
  void imitate(std::FILE* original);
  /// Waits for the disk, so that the file outlasts a power cut.
  void make_durable();

  /// Takes the place of any file of that name.
  void publish();
  /// Does nothing if there is one.
  void publish_if_absent();

 private:
  std::filesystem::path path_;
  std::string name_;
  File file_;
};

std::string read_file(const std::filesystem::path& path, std::uint64_t max_bytes);

/// Lets `edit` change the text of a file, which starts as `initial`. It returns whether it did. Processes take turns,
/// and whenever one dies the file has its old text or its new one.
void edit_file(const std::filesystem::path& path, std::string_view initial, std::uint64_t max_bytes,
               const std::function<bool(std::string& text)>& edit);

}  // namespace jute::cache
