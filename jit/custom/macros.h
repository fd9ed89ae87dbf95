/// Expands Jittor's macro language, in which users write `jt.code`: @in0(i, j), @alias, @for, @if, @{...} and others.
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

  /// The rank of each tensor, which is how many subscripts it takes.
  Table<int> ranks;
  /// Other names for tensors. They also work in `name_p`, `name_shape0` and so on.
  Table<std::string> aliases;
  /// What "@name" becomes. Integers among these can be used in expressions.
  Table<std::string> values;
  /// Whether "@x(i)" may name any x, and is `xp[i * xstride0]`, which the source declares. So it is in an operator
  /// class.
  bool has_own_arrays = false;
};

/// Returns `source` as plain C++, in which every line keeps its number for a compiler's messages.
///
/// A mistake throws ValueError, whose message starts with "`name`:line:". So does an expansion that nests too deeply,
/// or whose tokens visited and characters written add up to more than `most_work`.
[[nodiscard]] std::string expand_macros(std::string_view source, std::string_view name, MacroScope& scope,
                                        std::int64_t most_work = 1 << 25);

}  // namespace jute::jit
