#include "runtime/opaque/code_session.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <set>
#include <utility>

#include "jit/custom/compiler.h"
#include "jit/ir/error.h"
#include "runtime/device/kernel_loader.h"
#include "runtime/process/embedder.h"
#include "runtime/process/lock.h"

namespace jute {
namespace {

static_assert(jittor::NanoVector::kCapacity == kMaxRank);

/// The user's kernels that are loaded on one device.
struct CodeStore {
  KernelLoader loader;
  std::deque<LoadedCode> linked;
  /// Spares a repeated call the expansion of its macros, and the reading of its headers.
  std::map<cache::Key, const LoadedCode*> by_text;
  /// What `try_to_load_code` has failed to load.
  std::set<cache::Key> refused;
};

/// Needs the CompilerLock.
CodeStore& store_of(const Device& device) {
  static auto& stores = *new std::map<const Device*, CodeStore>;  // Other threads may outlive main.
  return stores[&device];
}

cache::Key key_of(const jit::CustomKernel& code) {
  std::string rest = fmt::format("{} {} {} {} {}", code.body_name, fmt::underlying(code.form), code.is_large,
                                 code.may_overlap, code.inputs.size());
  for (const auto* operands : {&code.inputs, &code.outputs}) {
    for (const auto& [dtype, rank] : *operands) rest += {static_cast<char>(dtype), static_cast<char>(rank)};
  }
  for (const auto& [alias, tensor] : code.aliases) rest.append(alias).append(tensor);
  for (const std::string& option : code.options) rest.append(1, '\n').append(option);
  return cache::key_of({code.header, code.body, rest});
}

/// The sizes of the blocks from `cudaMalloc`, which the user's code may keep from call to call. Needs the graph's lock.
std::map<void*, std::size_t>& lasting_blocks() {
  static auto& never_destroyed = *new std::map<void*, std::size_t>;
  return never_destroyed;
}

}  // namespace

const LoadedCode& load_code(const jit::CustomKernel& code, const Device& device, code_abi::Entry companion) {
  const jit::Target target = (GraphLock(), device.target());
  const CompilerLock lock;
  CodeStore& store = store_of(device);
  const LoadedCode*& loaded = store.by_text[key_of(code)];
  if (loaded == nullptr) {
    const std::string text = jit::source_of(code);
    const jit::KernelSource source{text};
    const auto link = [&](std::string_view binary) -> void* {
      const jit::CodeBinary parts = jit::parts_of(binary);
      return &store.linked.emplace_back(LoadedCode{jit::link_code(parts.object, companion),
                                                   device.load_user_kernels(parts), std::string(parts.accesses)});
    };
    const jit::Compiler compiler = jit::code_compiler(target);
    loaded = static_cast<const LoadedCode*>(store.loader.load({&source, 1}, compiler, link)[0]);
  }
  return *loaded;
}

const LoadedCode* try_to_load_code(const jit::CustomKernel& code, const Device& device) {
  const LoadedCode* loaded = find_code(code, device);
  if (loaded != nullptr || (CompilerLock(), store_of(device).refused.contains(key_of(code)))) return loaded;
  try {
    const Waiting waiting;
    device.with_context([&] { loaded = &load_code(code, device); });
  } catch (const Interrupted&) {
    throw;
  } catch (const std::exception&) {
    const CompilerLock lock;
    store_of(device).refused.insert(key_of(code));
  }
  return loaded;
}

const LoadedCode* find_code(const jit::CustomKernel& code, const Device& device) {
  const CompilerLock lock;
  return store_of(device).by_text[key_of(code)];
}

CodeSession::~CodeSession() {
  for (const auto& [memory, block] : scratch_) block.device->deallocate(memory, block.bytes);
}

void CodeSession::run(const LoadedCode& code, code_abi::Call call) {
  running_ = &code;
  call.device = this;
  code.entry(&call);
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  if (call.failure[0] != '\0') throw std::runtime_error(call.failure);
}

bool CodeSession::attempt(const std::function<void()>& work) noexcept {
  std::exception_ptr failure;
  try {
    work();
  } catch (...) {
    failure = std::current_exception();
  }
  const std::scoped_lock lock(mutex_);
  if (!failure_) failure_ = failure;
  return !failure_;
}

bool CodeSession::launch(const code_abi::Launch& launch) {
  // The usual (n + 255) / 256 blocks are none for an empty tensor.
  return std::ranges::count(launch.blocks, 0) > 0 || attempt([&] { running_->launch(launch); });
}

void* CodeSession::allocate(unsigned long bytes) {
  void* memory = nullptr;
  attempt([&] {
    const GraphLock lock;
    memory = device_.allocate(bytes);
    lasting_blocks()[memory] = bytes;
  });
  return memory;
}

bool CodeSession::release(void* memory) {
  return memory == nullptr || attempt([&] {
           const GraphLock lock;
           const auto block = lasting_blocks().extract(memory);
           if (!block) throw ValueError("cudaFree was given memory that cudaMalloc did not give");
           device_.deallocate(memory, block.mapped());
         });
}

void* CodeSession::take_scratch(unsigned long bytes, bool on_host) {
  void* memory = nullptr;
  attempt([&] {
    // A negative int arrives as a size that would wrap when it is rounded up.
    if (bytes > std::size_t{1} << 56) throw MemoryError(fmt::format("cannot allocate {} bytes of scratch", bytes));
    // Each block needs an address of its own, even an empty one.
    const Scratch block{on_host ? &device_at(kHost) : &device_, std::max<std::size_t>(bytes, 1)};
    memory = block.device->allocate(block.bytes);
    const std::scoped_lock lock(mutex_);
    scratch_[memory] = block;
  });
  return memory;
}

bool CodeSession::return_scratch(void* memory) {
  return memory == nullptr || attempt([&] {
           const std::scoped_lock lock(mutex_);
           const auto block = scratch_.extract(memory);
           if (!block) throw ValueError("free was given memory that alloc did not give in this call, or gave it twice");
           block.mapped().device->deallocate(memory, block.mapped().bytes);
         });
}

bool CodeSession::fill(void* memory, int byte, unsigned long bytes) {
  return bytes == 0 || attempt([&] { device_.fill(memory, byte, bytes); });
}

bool CodeSession::copy(void* to, bool to_device, const void* from, bool from_device, unsigned long bytes) {
  return bytes == 0 || attempt([&] {
           if (to_device) return from_device ? device_.copy(to, from, bytes) : device_.upload(to, from, bytes);
           return from_device ? device_.download(to, from, bytes) : void(std::memmove(to, from, bytes));
         });
}

bool CodeSession::synchronize() {
  return attempt([&] { device_.wait(); });
}

jittor::Var view_of(const Tensor& tensor) {
  jittor::NanoVector shape;
  for (const std::int64_t size : tensor.shape) shape.push_back(size);
  jittor::Var var{.mem_ptr = tensor.data, .ns = std::string(name_of(tensor.dtype))};
  var.set_shape(shape);
  return var;
}

Shape shape_of(const jittor::NanoVector& sizes) {
  Shape shape;
  for (int axis = 0; axis < std::min(sizes.rank, kMaxRank); ++axis) shape.push_back(sizes[axis]);
  return shape;
}

Shape final_shape(const jittor::Var& var, const Shape& room, bool may_shrink) {
  Shape shape = shape_of(var.shape);
  if (shape == room) return shape;
  if (!may_shrink) throw ValueError("set_shape is for an output whose first size was given as negative");
  double count = 1;
  for (const std::int64_t size : shape) count *= static_cast<double>(size);
  if (shape.empty() || std::ranges::min(shape) < 0 || count > static_cast<double>(room.numel())) {
    throw ValueError(
        fmt::format("set_shape was given {}, but there is room for {}", to_string(shape), to_string(room)));
  }
  return shape;
}

void rethrow_at(std::string_view op, std::string_view site) {
  try {
    throw;
  } catch (const MemoryError&) {
    throw;
  } catch (const Interrupted&) {
    throw;
  } catch (const std::exception& error) {
    throw std::runtime_error(fmt::format("{}{}{}:\n{}", op, site.empty() ? "" : " at ", site, error.what()));
  }
}

}  // namespace jute
