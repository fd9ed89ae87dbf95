// From a kernel's IR to its object file.
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>

#include <map>
#include <mutex>

#include "jit/cpu/llvm/api.h"
#include "jit/cpu/llvm/front_end.h"

namespace jute::jit {
namespace {

void start_llvm() {
  // Kernels already address memory as a row's pointer plus one index. Strength reduction gains nothing on that, and can
  // take half of the time to compile a kernel with many pointers. Sinking would move each copy of an unrolled body down
  // to its own store, which keeps their latencies from overlapping.
  const char* options[] = {"jute", "-disable-lsr", "-disable-machine-sink", "-instcombine-code-sinking=false",
                           // These take time, and find nothing to improve in vector code.
                           "-disable-x86-domain-reassignment", "-x86-disable-avoid-SFB", "-x86-cmov-converter=false",
                           "-disable-postra-machine-sink", "-disable-postra-machine-licm", "-disable-early-taildup",
                           "-disable-constant-hoisting", "-disable-mergeicmps", "-disable-partial-libcall-inlining"};
  llvm::cl::ParseCommandLineOptions(std::size(options), options);

  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86Target();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86AsmPrinter();
  LLVMInitializeX86AsmParser();
  LLVMInitializeAArch64TargetInfo();
  LLVMInitializeAArch64Target();
  LLVMInitializeAArch64TargetMC();
  LLVMInitializeAArch64AsmPrinter();
  LLVMInitializeAArch64AsmParser();
}

/// Returns this thread's TargetMachine for `triple`. It is not thread-safe, and is kept because it caches its tables
/// for each feature level. The level itself is an attribute of each function.
llvm::TargetMachine* machine_for(const std::string& triple, std::string& errors) {
  static std::once_flag started;
  std::call_once(started, start_llvm);

  thread_local std::map<std::string, std::unique_ptr<llvm::TargetMachine>> machines;
  std::unique_ptr<llvm::TargetMachine>& machine = machines[triple];
  if (machine) return machine.get();
  const llvm::Target* target = llvm::TargetRegistry::lookupTarget(triple, errors);
  if (target == nullptr) return nullptr;
  llvm::TargetOptions options;
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  // The user's code may have thread_local variables, and only real libraries get native TLS.
  options.EmulatedTLS = true;
  machine.reset(target->createTargetMachine(triple, "", "", options, llvm::Reloc::PIC_, llvm::CodeModel::Small));
  return machine.get();
}

/// Appends an error to the string `errors`. Without such a handler, LLVM ends the process at an error such as bad
/// inline assembly.
void note_error(const llvm::DiagnosticInfo* diagnostic, void* errors) {
  if (diagnostic->getSeverity() != llvm::DS_Error) return;
  llvm::raw_string_ostream log(*static_cast<std::string*>(errors));
  llvm::DiagnosticPrinterRawOStream printer(log);
  diagnostic->print(printer);
  log << '\n';
}

/// Kernels are written to be inlined whole, so no time is spent on the inliner's cost model.
void inline_all_but_noinline(llvm::Module& module) {
  for (llvm::Function& function : module) {
    if (function.isDeclaration() || function.hasFnAttribute(llvm::Attribute::NoInline)) continue;
    function.addFnAttr(llvm::Attribute::AlwaysInline);
  }
}

/// Generates the body of `jute_construct_globals`. No loader runs the constructors of an object's globals here, so the
/// code calls them itself. See codegen_templates/custom/host.h.
void define_construct_globals(llvm::Module& module) {
  llvm::Function* function = module.getFunction("jute_construct_globals");
  if (function == nullptr || !function->isDeclaration()) return;
  llvm::IRBuilder<> builder(llvm::BasicBlock::Create(module.getContext(), "", function));
  if (llvm::GlobalVariable* list = module.getNamedGlobal("llvm.global_ctors")) {
    for (const llvm::Use& entry : list->getInitializer()->operands()) {
      builder.CreateCall(function->getFunctionType(), llvm::cast<llvm::Constant>(entry)->getOperand(1));
    }
    list->eraseFromParent();
  }
  builder.CreateRetVoid();
}

/// Numbers the host stubs of CUDA kernels, and returns their names. Clang makes each stub pass its own address to
/// `cudaLaunchKernel`; this makes it pass its index in the returned list.
std::vector<std::string> number_stubs(llvm::Module& module) {
  std::vector<std::string> stubs;
  llvm::Function* launch = module.getFunction("cudaLaunchKernel");
  if (launch == nullptr) return stubs;
  for (llvm::User* user : launch->users()) {
    auto* call = llvm::dyn_cast<llvm::CallBase>(user);
    if (call == nullptr || !call->getFunction()->getName().contains("__device_stub__")) continue;
    llvm::IRBuilder<> builder(call);
    call->setArgOperand(0, builder.CreateIntToPtr(builder.getInt64(stubs.size()), builder.getPtrTy()));
    stubs.push_back(call->getFunction()->getName().str());
  }
  return stubs;
}

/// Lets the optimiser infer which parameters `function` writes through, and keep that as their attributes. It draws no
/// conclusion from the body of an inline function or a template that a linker could replace, so those become private.
void prepare_to_examine(llvm::Function& function) {
  function.addFnAttr(llvm::Attribute::NoInline);
  for (llvm::Function& other : *function.getParent()) {
    if (!other.hasLinkOnceODRLinkage()) continue;
    other.setComdat(nullptr);
    other.setLinkage(llvm::GlobalValue::InternalLinkage);
  }
}

std::vector<bool> writes_of(const llvm::Function& optimised) {
  std::vector<bool> writes;
  for (const llvm::Argument& parameter : optimised.args()) {
    if (parameter.getType()->isPointerTy()) writes.push_back(!parameter.onlyReadsMemory());
  }
  return writes;
}

/// Without a `machine`, the passes count instructions in place of asking the target what each one costs.
llvm::Error optimise(llvm::Module& module, llvm::TargetMachine* machine, std::string_view pipeline) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager call_graph;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(machine);
  builder.registerLoopAnalyses(loops);
  builder.registerFunctionAnalyses(functions);
  builder.registerCGSCCAnalyses(call_graph);
  builder.registerModuleAnalyses(modules);
  builder.crossRegisterProxies(loops, functions, call_graph, modules);

  llvm::ModulePassManager passes;
  if (llvm::Error error = builder.parsePassPipeline(passes, pipeline)) return error;
  passes.run(module, modules);
  return llvm::Error::success();
}

std::string emit_object(llvm::Module& module, llvm::TargetMachine& machine) {
  llvm::SmallString<0> object;
  llvm::raw_svector_ostream stream(object);
  llvm::legacy::PassManager passes;
  machine.addPassesToEmitFile(passes, stream, nullptr, llvm::CodeGenFileType::ObjectFile);
  passes.run(module);
  return std::string(object);
}

}  // namespace

std::string compile_with_clang(const CompileJob& job, std::string& errors) {
  llvm::LLVMContext context;
  context.setDiagnosticHandlerCallBack(note_error, &errors);
  const std::unique_ptr<llvm::Module> module = emit_ir(job, context, errors);
  if (!module) return {};
  llvm::TargetMachine* machine = machine_for(module->getTargetTriple(), errors);
  if (machine == nullptr) return {};
  if (job.is_user_code()) {
    define_construct_globals(*module);
    *job.user_stubs = number_stubs(*module);
  } else {
    inline_all_but_noinline(*module);
  }
  llvm::Function* const examined = job.is_user_code() ? module->getFunction("jute_run") : nullptr;
  if (examined != nullptr) prepare_to_examine(*examined);
  if (llvm::Error error = optimise(*module, job.is_user_code() ? machine : nullptr, job.pipeline)) {
    errors += llvm::toString(std::move(error));
    return {};
  }
  if (examined != nullptr) *job.user_writes = writes_of(*examined);
  std::string object = emit_object(*module, *machine);
  return context.getDiagHandlerPtr()->HasErrors ? std::string() : object;
}

}  // namespace jute::jit
