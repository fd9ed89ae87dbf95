/// Reads and replaces whole files atomically, so that no reader sees half of one. Failures throw FileError.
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

/// Its message is like "cannot read model.json: No such file or directory".
struct FileError : std::system_error {
  FileError(std::string_view verb, const std::filesystem::path& path, int number);
};

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

/// Takes ownership of `descriptor`. Returns null if it is negative.
File adopt(int descriptor, const char* mode);

/// A file that is written under a temporary name, and gets its real name when it is published. Otherwise the destructor
/// removes it.
class Draft {
 public:
  /// The temporary name is the real one followed by this. Each X stands for a letter or digit.
  static constexpr std::string_view kSuffix = ".draft-XXXXXX";

  /// The umask applies to `mode`.
  Draft(std::filesystem::path path, mode_t mode);
  /// Starts a file that the user has named. A link is followed. A file that is there already must be writable, and
  /// passes on its owner and permissions, as far as this user may set them. Otherwise the umask decides who may read.
  explicit Draft(const std::filesystem::path& path);
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft();

  void write(std::string_view bytes);
  /// Waits for the disk, so that the file outlasts a power cut.
  void make_durable();

  /// Gives the file its real name, replacing any file that has it.
  void publish();
  /// Like `publish`, but leaves an existing file as it is.
  void publish_if_absent();

 private:
  std::filesystem::path path_;
  std::string name_;
  File file_;
};

std::string read_file(const std::filesystem::path& path, std::uint64_t max_bytes);

/// Lets `edit` change the text of a file, which is created with `initial` if need be. `edit` returns whether it changed
/// the text. Processes take turns under a lock, and one that is killed leaves the old text or the new.
void edit_file(const std::filesystem::path& path, std::string_view initial, std::uint64_t max_bytes,
               const std::function<bool(std::string& text)>& edit);

}  // namespace jute::cache
