#include "jit/cpu/llvm/api.h"

extern "C" {

[[gnu::visibility("default")]] extern const jute::jit::LlvmApi jute_llvm_api{.compile = jute::jit::compile_with_clang,
                                                                             .link = jute::jit::link_with_orc};

/// The linker sends here the registration of every static destructor in this library. None may run, because another
/// thread can still be compiling while the process exits.
int __wrap___cxa_atexit(void (*)(void*), void*, void*) { return 0; }
}
