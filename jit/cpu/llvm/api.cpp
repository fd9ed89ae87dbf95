/// The one symbol that libjute_llvm.so exports.
#include "jit/cpu/llvm/api.h"

extern "C"
    [[gnu::visibility("default")]] const jute::jit::LlvmApi jute_llvm_api{.compile = jute::jit::compile_with_clang};
