// From an object file to callable code. It needs only ORC's linking layer, and is a library by itself.
#include <llvm/ExecutionEngine/JITLink/EHFrameSupport.h>
#include <llvm/ExecutionEngine/Orc/Core.h>
#include <llvm/ExecutionEngine/Orc/ExecutorProcessControl.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>

#include <map>
#include <mutex>

#include "jit/cpu/llvm/api.h"

namespace jute::jit {
namespace {

namespace orc = llvm::orc;

/// Resolves an object's undefined symbols through the resolver alone, so that it sees nothing else of the process.
class ResolvedSymbols : public orc::DefinitionGenerator {
 public:
  explicit ResolvedSymbols(SymbolResolver resolve) : resolve_(resolve) {}

  llvm::Error tryToGenerate(orc::LookupState& /*state*/, orc::LookupKind /*kind*/, orc::JITDylib& library,
                            orc::JITDylibLookupFlags /*flags*/, const orc::SymbolLookupSet& wanted) override {
    orc::SymbolMap found;
    for (const auto& [name, flags] : wanted) {
      if (void* address = resolve_(*name)) {
        found[name] = {orc::ExecutorAddr::fromPtr(address), llvm::JITSymbolFlags::Exported};
      }
    }
    return found.empty() ? llvm::Error::success() : library.define(orc::absoluteSymbols(std::move(found)));
  }

 private:
  SymbolResolver resolve_;
};

/// Registers an object's unwind tables, so that exceptions can pass through its code. They go to the unwinder that the
/// object itself calls, since this library may hold another copy.
class UnwindTables : public llvm::jitlink::EHFrameRegistrar {
 public:
  explicit UnwindTables(const SymbolResolver& resolve) : resolve_(resolve) {}

  llvm::Error registerEHFrames(orc::ExecutorAddrRange tables) override {
    if (void* add = resolve_("__register_frame")) reinterpret_cast<void (*)(void*)>(add)(tables.Start.toPtr<void*>());
    return llvm::Error::success();
  }
  llvm::Error deregisterEHFrames(orc::ExecutorAddrRange /*tables*/) override { return llvm::Error::success(); }

 private:
  const SymbolResolver& resolve_;
};

class Linker {
 public:
  Linker()
      : session_(llvm::cantFail(
            orc::SelfExecutorProcessControl::Create(nullptr, std::make_unique<orc::InPlaceTaskDispatcher>()))),
        layer_(session_) {
    layer_.addPlugin(
        std::make_unique<orc::EHFrameRegistrationPlugin>(session_, std::make_unique<UnwindTables>(resolve_)));
  }

  void* link(std::string_view object, std::string_view entry, SymbolResolver resolve, const void* companion,
             std::string& errors) {
    const std::scoped_lock lock(mutex_);
    const auto report = [&errors](llvm::Error error) { errors += llvm::toString(std::move(error)) + '\n'; };
    session_.setErrorReporter(report);
    resolve_ = resolve;

    // Each object gets its own JITDylib, so that symbol names may repeat.
    orc::JITDylib& library = session_.createBareJITDylib("kernel" + std::to_string(libraries_++));
    library.addGenerator(std::make_unique<ResolvedSymbols>(resolve));
    if (companion != nullptr) library.addToLinkOrder(*by_entry_.at(companion));
    if (llvm::Error error = layer_.add(library, llvm::MemoryBuffer::getMemBufferCopy(object))) {
      report(std::move(error));
      return nullptr;
    }
    llvm::Expected<orc::ExecutorSymbolDef> symbol = session_.lookup({&library}, entry);
    if (!symbol) {
      report(symbol.takeError());
      return nullptr;
    }
    void* address = symbol->getAddress().toPtr<void*>();
    by_entry_[address] = &library;
    return address;
  }

 private:
  std::mutex mutex_;
  /// The resolver of the object that is being linked.
  SymbolResolver resolve_ = nullptr;
  orc::ExecutionSession session_;
  orc::ObjectLinkingLayer layer_;
  std::size_t libraries_ = 0;
  std::map<const void*, orc::JITDylib*> by_entry_;
};

void* link_with_orc(std::string_view object, std::string_view entry, SymbolResolver resolve, const void* companion,
                    std::string& errors) {
  static Linker& linker = *new Linker;  // Never destroyed: its code may run until the process ends.
  return linker.link(object, entry, resolve, companion, errors);
}

}  // namespace
}  // namespace jute::jit

extern "C" [[gnu::visibility("default")]] const jute::jit::LinkerApi jute_llvm_api{.link = jute::jit::link_with_orc};
