/// The JSON of a manifest's parts, and of an exported function's. Only this folder includes it, since the library is
/// slow to compile.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <limits>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "jit/ir/program.h"

namespace jute::jit {

inline constexpr int kManifestVersion = 2;

/// Keeps its keys in the order of writing.
using Json = nlohmann::ordered_json;

/// A JSON value that knows its path in the document. Every accessor throws ValueError if the value does not fit, as in
/// "entries[2].program[7].dtype: expected a string". A Field refers to its parent, which must outlive it.
class Field {
 public:
  explicit Field(const Json& document) : json_(document) {}

  [[noreturn]] void refuse(std::string_view why) const;

  [[nodiscard]] bool is_number() const { return json_.is_number(); }
  [[nodiscard]] bool has(std::string_view key) const;
  /// Refuses any other key. An unknown key is a typo, or holds something that rewriting the file would lose.
  void allow_only(std::initializer_list<std::string_view> keys) const;
  [[nodiscard]] Field operator[](std::string_view key) const&;
  [[nodiscard]] bool flag(std::string_view key, bool otherwise) const;

  /// Returns an array's length, which must lie between `least` and `most`.
  [[nodiscard]] int size(int least = 0, int most = std::numeric_limits<int>::max()) const;
  [[nodiscard]] Field operator[](int position) const&;

  [[nodiscard]] std::int64_t integer(std::int64_t least = std::numeric_limits<std::int64_t>::min(),
                                     std::int64_t most = std::numeric_limits<std::int64_t>::max()) const;
  [[nodiscard]] double number() const;
  [[nodiscard]] const std::string& text() const;

 private:
  Field(const Json& json, const Field& parent, std::string_view key, int position)
      : json_(json), parent_(&parent), key_(key), position_(position) {}

  [[nodiscard]] std::string path() const;

  const Json& json_;
  const Field* parent_ = nullptr;
  std::string_view key_;
  int position_ = 0;
};

/// Throws ValueError, which names the line.
Json parse_json(std::string_view text);

Json json_of(const Program& program);
/// Reads and checks a Program from a manifest of format `version`. `argument_counts` gets how many arguments each of
/// the listed values takes.
Program program_in(const Field& values, std::int64_t version, std::vector<int>* argument_counts = nullptr);

}  // namespace jute::jit
