/// Jittor's macro language, in which users write `code`: @in0(i, j), @alias, @for, @if, @{...} and their kin.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace jute::jit {

/// What names mean after an "@". @alias and @define add to it, so a header's names reach the body.
struct MacroScope {
  template <class Meaning>
  using Table = std::map<std::string, Meaning, std::less<>>;

  /// Of the tensors, which take subscripts.
  Table<int> ranks;
  /// Second names of tensors. They also stand for them in `name_p`, `name_shape0` and so on.
  Table<std::string> aliases;
  /// What "@name" becomes. Integers among these can be used in expressions.
  Table<std::string> values;
};

/// `source` as plain C++, in which a compiler finds each line under its number in `source`.
///
/// A mistake throws ValueError, which starts with "`name`:line:". So does an expansion that is too deep, or in which
/// the tokens visited and the characters written are more than `most_work`.
[[nodiscard]] std::string expand_macros(std::string_view source, std::string_view name, MacroScope& scope,
                                        std::int64_t most_work = 1 << 25);

}  // namespace jute::jit
