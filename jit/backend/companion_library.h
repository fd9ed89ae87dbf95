/// Loads the large libraries that are installed beside jute, such as LLVM's, when they are first needed.
#pragma once

namespace jute::jit {

/// The address of `symbol` in the library `file`, which lies in the folder of the module or program that holds this
/// code. The library stays loaded. Throws if either is missing.
const void* companion_symbol(const char* file, const char* symbol);

}  // namespace jute::jit
