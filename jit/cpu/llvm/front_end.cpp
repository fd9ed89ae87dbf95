#include "jit/cpu/llvm/front_end.h"

#include <clang/Basic/DiagnosticOptions.h>
#include <clang/CodeGen/ModuleBuilder.h>
#include <clang/Driver/Compilation.h>
#include <clang/Driver/Driver.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/FrontendAction.h>
#include <clang/Frontend/TextDiagnosticPrinter.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/VirtualFileSystem.h>

#include <vector>

namespace jute::jit {

/// The headers that come with Clang, such as stddef.h. The build embeds them, under "include/".
std::span<const TemplateFile> clang_headers();

namespace {

constexpr const char* kSourceName = "kernel.cpp";
/// The folder of the in-memory files when they are laid over the real file system, as for the user's code.
constexpr const char* kMemoryRoot = "/<jute>/";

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

std::string root_of(const CompileJob& job) { return job.is_user_code() ? kMemoryRoot : ""; }

llvm::IntrusiveRefCntPtr<llvm::vfs::FileSystem> files_of(const CompileJob& job) {
  const std::string root = root_of(job);
  auto files = llvm::makeIntrusiveRefCnt<llvm::vfs::InMemoryFileSystem>();
  const auto add = [&](std::span<const TemplateFile> headers) {
    for (const auto& [path, text] : headers) {
      files->addFile(root + std::string(path), 0, llvm::MemoryBuffer::getMemBuffer(text));
    }
  };
  files->addFile(root + kSourceName, 0, llvm::MemoryBuffer::getMemBufferCopy(job.source));
  add(job.headers);
  if (!job.is_user_code()) return files;
  add(clang_headers());
  auto both = llvm::makeIntrusiveRefCnt<llvm::vfs::OverlayFileSystem>(llvm::vfs::getRealFileSystem());
  both->pushOverlay(files);
  return both;
}

/// Adds the system's include folders to `flags`. Clang's driver knows where each distribution keeps the headers of
/// libstdc++ and libc, and runs no program to find them.
void add_system_folders(std::string_view triple, std::vector<std::string>& flags) {
  clang::IgnoringDiagConsumer ignored;
  clang::DiagnosticsEngine diagnostics(new clang::DiagnosticIDs, new clang::DiagnosticOptions, &ignored, false);
  clang::driver::Driver driver("/usr/bin/clang++", triple, diagnostics);
  driver.ResourceDir = kMemoryRoot;
  const std::unique_ptr<clang::driver::Compilation> compilation(
      driver.BuildCompilation({"clang++", "--no-default-config", "-fsyntax-only", "-x", "c++", "-"}));
  if (!compilation || compilation->getJobs().empty()) return;
  const llvm::opt::ArgStringList& words = compilation->getJobs().begin()->getArguments();
  for (std::size_t index = 0; index + 1 < words.size(); ++index) {
    if (llvm::StringRef(words[index]).ends_with("-isystem")) {
      flags.insert(flags.end(), &words[index], &words[index] + 2);
    }
  }
}

}  // namespace

std::unique_ptr<llvm::Module> emit_ir(const CompileJob& job, llvm::LLVMContext& context, std::string& errors) {
  const std::string root = root_of(job);
  std::vector<std::string> flags{"-nostdsysteminc", "-nobuiltininc", "-I" + root + ".", "-x", "c++"};
  // jute's own headers come first, or a checkout of jute in the working folder would replace them.
  if (job.is_user_code()) flags.insert(flags.end(), {"-iquote", root + "."});
  flags.insert(flags.end(), job.flags.begin(), job.flags.end());
  flags.push_back(job.is_user_code() ? root + kSourceName : kSourceName);
  if (job.is_user_code()) {
    flags.push_back("-I" + root + "codegen_templates/custom/include");
    add_system_folders(job.triple, flags);
  }
  std::vector<const char*> arguments;
  arguments.reserve(flags.size());
  for (const std::string& flag : flags) arguments.push_back(flag.c_str());

  llvm::raw_string_ostream log(errors);
  auto* const style = new clang::DiagnosticOptions;
  style->ShowPresumedLoc = 1;  // Report the lines that #line directives give.
  clang::TextDiagnosticPrinter printer(log, style);
  clang::CompilerInstance clang;
  clang.setVerboseOutputStream(llvm::nulls());
  clang.createDiagnostics(&printer, /*ShouldOwnClient=*/false);
  if (!clang::CompilerInvocation::CreateFromArgs(clang.getInvocation(), arguments, clang.getDiagnostics())) {
    return nullptr;
  }
  // Created again, because the flags have said which diagnostics are wanted.
  clang.createDiagnostics(&printer, /*ShouldOwnClient=*/false);
  clang.createFileManager(files_of(job));

  std::unique_ptr<llvm::Module> module;
  EmitIr action(context, module);
  return clang.ExecuteAction(action) ? std::move(module) : nullptr;
}

}  // namespace jute::jit
