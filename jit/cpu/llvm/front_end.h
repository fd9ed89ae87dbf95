/// Runs Clang's front end in this process, from source to LLVM IR.
#pragma once

#include <memory>
#include <string>

#include "jit/cpu/llvm/api.h"

namespace llvm {
class LLVMContext;
class Module;
}  // namespace llvm

namespace jute::jit {

/// Returns the job's source as unoptimised IR, or null with Clang's diagnostics in `errors`. Only the user's code reads
/// the disk.
std::unique_ptr<llvm::Module> emit_ir(const CompileJob& job, llvm::LLVMContext& context, std::string& errors);

}  // namespace jute::jit
