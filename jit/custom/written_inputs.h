/// Finds which inputs a `jt.code` writes into, so that only those need a copy of their own.
#pragma once

#include <string_view>
#include <vector>

namespace jute::jit {

/// Returns the numbers of the inputs that `source` stores into, in rising order. Its macros are not yet expanded.
///
/// This follows each input's pointer through casts, variables and the parameters of the functions in `source`, up to an
/// assignment, an atomic, or a function such as memset. It ignores the order of statements and whether they run, so it
/// may name an input that stays unchanged. It misses a write in an included file, or through a struct's member.
[[nodiscard]] std::vector<int> written_inputs(std::string_view source);

}  // namespace jute::jit
