/// Loads the user's own kernels, and serves them while they run.
#pragma once

#include <exception>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <string_view>

#include "jit/custom/abi.h"
#include "jit/custom/code.h"
#include "runtime/device/device.h"
#include "runtime/device/tensor.h"

namespace jute {

struct LoadedCode {
  code_abi::Entry entry;
  Device::Launcher launch;
  /// As in jit::CodeBinary.
  std::string accesses;

  bool may_write(std::size_t tensor) const { return accesses.empty() || accesses[tensor] == 'w'; }
};

/// Returns `code` ready to run, from memory, from the disk cache or from the compiler. It stays loaded. It may call the
/// functions of `companion`, which must be the same for equal code.
const LoadedCode& load_code(const jit::CustomKernel& code, const Device& device, code_abi::Entry companion = nullptr);
/// The same, but gives null for code that cannot be loaded, and then does not try that code again.
const LoadedCode* try_to_load_code(const jit::CustomKernel& code, const Device& device);
/// Gives null unless `code` has been loaded.
const LoadedCode* find_code(const jit::CustomKernel& code, const Device& device);

/// What the user's host code may ask of a device, during one operator. Scratch memory ends with the session.
class CodeSession final : code_abi::Device {
 public:
  explicit CodeSession(jute::Device& device) : device_(device) {}
  CodeSession(const CodeSession&) = delete;
  CodeSession& operator=(const CodeSession&) = delete;
  ~CodeSession();

  /// Runs `code`. Throws the first failure of an `attempt`, or else std::runtime_error for what the code threw.
  void run(const LoadedCode& code, code_abi::Call call);

  /// Does `work` for the user's code, through which no exception may pass. Returns whether all has succeeded so far.
  bool attempt(const std::function<void()>& work) noexcept;

 private:
  struct Scratch {
    jute::Device* device;
    std::size_t bytes;
  };

  bool launch(const code_abi::Launch& launch) override;
  void* allocate(unsigned long bytes) override;
  bool release(void* memory) override;
  void* take_scratch(unsigned long bytes, bool on_host) override;
  bool return_scratch(void* memory) override;
  bool fill(void* memory, int byte, unsigned long bytes) override;
  bool copy(void* to, bool to_device, const void* from, bool from_device, unsigned long bytes) override;
  bool synchronize() override;

  jute::Device& device_;
  const LoadedCode* running_ = nullptr;
  /// Guards the two members below, since the user's code may have threads of its own.
  std::mutex mutex_;
  std::exception_ptr failure_;
  std::map<void*, Scratch> scratch_;
};

/// Returns `tensor` as the user's code sees it.
jittor::Var view_of(const Tensor& tensor);
Shape shape_of(const jittor::NanoVector& sizes);

/// Returns the shape that the user's code has left in `var`, which it was given with the shape `room`. Throws
/// ValueError unless that is the same, or `may_shrink` and it fits.
Shape final_shape(const jittor::Var& var, const Shape& room, bool may_shrink);

/// Call this in a catch block. It throws the exception as a std::runtime_error that names `op` and the user's line,
/// unless it is one that any operator may throw, such as a MemoryError.
[[noreturn]] void rethrow_at(std::string_view op, std::string_view site);

}  // namespace jute
