#include "jit/cpu/llvm/front_end.h"

#include <clang/Basic/DiagnosticOptions.h>
#include <clang/CodeGen/ModuleBuilder.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/FrontendAction.h>
#include <clang/Frontend/TextDiagnosticPrinter.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/VirtualFileSystem.h>

#include <vector>

namespace jute::jit {
namespace {

constexpr const char* kSourceName = "kernel.cpp";

/// Clang's own EmitLLVMOnlyAction would bring its whole back end and its plugins into the library.
class EmitIr : public clang::ASTFrontendAction {
 public:
  EmitIr(llvm::LLVMContext& context, std::unique_ptr<llvm::Module>& result) : context_(context), result_(result) {}

 protected:
  std::unique_ptr<clang::ASTConsumer> CreateASTConsumer(clang::CompilerInstance& clang, llvm::StringRef file) override {
    generator_ = clang::CreateLLVMCodeGen(clang.getDiagnostics(), file, &clang.getVirtualFileSystem(),
                                          clang.getHeaderSearchOpts(), clang.getPreprocessorOpts(),
                                          clang.getCodeGenOpts(), context_);
    return std::unique_ptr<clang::ASTConsumer>(generator_);
  }

  void EndSourceFileAction() override { result_.reset(generator_->ReleaseModule()); }

 private:
  llvm::LLVMContext& context_;
  std::unique_ptr<llvm::Module>& result_;
  clang::CodeGenerator* generator_ = nullptr;
};

llvm::IntrusiveRefCntPtr<llvm::vfs::FileSystem> files_of(const CompileJob& job) {
  auto files = llvm::makeIntrusiveRefCnt<llvm::vfs::InMemoryFileSystem>();
  files->addFile(kSourceName, 0, llvm::MemoryBuffer::getMemBufferCopy(job.source));
  for (const TemplateFile& header : job.headers) {
    files->addFile(header.path, 0, llvm::MemoryBuffer::getMemBuffer(header.text));
  }
  return files;
}

}  // namespace

std::unique_ptr<llvm::Module> emit_ir(const CompileJob& job, llvm::LLVMContext& context, std::string& errors) {
  std::vector<const char*> arguments{"-nostdsysteminc", "-nobuiltininc", "-I.", "-x", "c++", kSourceName};
  for (const std::string& flag : job.flags) arguments.push_back(flag.c_str());

  llvm::raw_string_ostream log(errors);
  clang::TextDiagnosticPrinter printer(log, new clang::DiagnosticOptions);
  clang::CompilerInstance clang;
  clang.setVerboseOutputStream(llvm::nulls());
  clang.createDiagnostics(&printer, /*ShouldOwnClient=*/false);
  if (!clang::CompilerInvocation::CreateFromArgs(clang.getInvocation(), arguments, clang.getDiagnostics())) {
    return nullptr;
  }
  // Again, now that the flags have said which diagnostics are wanted.
  clang.createDiagnostics(&printer, /*ShouldOwnClient=*/false);
  clang.createFileManager(files_of(job));

  std::unique_ptr<llvm::Module> module;
  EmitIr action(context, module);
  return clang.ExecuteAction(action) ? std::move(module) : nullptr;
}

}  // namespace jute::jit
