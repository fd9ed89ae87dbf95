/// Stands in for Jittor's executor.h and mem/allocator.h: scratch memory for the user's host code.
#pragma once

#include "codegen_templates/custom/host.h"

namespace jittor {

struct Allocator {
  const char* name() const { return "jute"; }
  bool is_cuda() const { return is_on_gpu; }

  /// Jittor wants `allocation` and the size back. jute knows a block by its address.
  void* alloc(size_t bytes, size_t& allocation) const {
    allocation = 0;
    return jute::code_abi::or_stop(jute::code_abi::current().device->take_scratch(bytes, !is_on_gpu));
  }
  /// A wrong address is raised when the code returns, since a destructor may be the caller.
  void free(void* memory, size_t /*bytes*/, const size_t& /*allocation*/) const {
    jute::code_abi::current().device->return_scratch(memory);
  }

  bool is_on_gpu;
};

}  // namespace jittor

namespace jute {

inline jittor::Allocator host_allocator{false};
#ifdef __CUDACC__
inline jittor::Allocator device_allocator{true};
#else
inline jittor::Allocator device_allocator{false};
#endif

}  // namespace jute

namespace jittor {

struct Executor {
  Allocator* allocator = &jute::device_allocator;
  Allocator* temp_allocator = &jute::device_allocator;
};

inline Executor exe;
inline Allocator* const cpu_allocator = &jute::host_allocator;
inline Allocator* get_allocator(bool /*is_temporary*/ = false) { return exe.allocator; }

/// A block that is freed at the end of its scope.
struct Allocation {
  Allocation(Allocator* allocator, size_t size)
      : size(size), allocator(allocator), ptr(allocator->alloc(size, allocation)) {}
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  ~Allocation() { allocator->free(ptr, size, allocation); }

  size_t allocation = 0, size;
  Allocator* allocator;
  void* ptr;
};

}  // namespace jittor
