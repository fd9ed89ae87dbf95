/// What the runtime passes to the user's code. Both sides include it. Users write the names in `jittor`.
#pragma once

namespace jittor {

/// A shape.
struct NanoVector {
  static constexpr int kCapacity = 24;

  NanoVector() = default;
  template <class... Sizes>
  NanoVector(long long first, Sizes... rest)  // NOLINT(google-explicit-constructor)
      : sizes{first, static_cast<long long>(rest)...}, rank(1 + sizeof...(rest)) {}

  int size() const { return rank; }
  long long operator[](int axis) const { return sizes[axis < 0 ? axis + rank : axis]; }

  long long sizes[kCapacity] = {};
  int rank = 0;
};

struct Var {
  template <class Element>
  Element* ptr() const {
    return static_cast<Element*>(mem_ptr);
  }
  int dsize() const { return element_size; }
  /// Sets the true shape of an output that was allocated with only an upper bound on its size.
  void set_shape(const NanoVector& true_shape) {
    shape = true_shape;
    num = 1;
    for (int axis = 0; axis < shape.rank; ++axis) num *= shape[axis];
    size = num * element_size;
  }

  void* mem_ptr;
  NanoVector shape;
  /// The number of elements, and of bytes.
  long long num, size;
  int element_size;
};

}  // namespace jittor

namespace jute::code_abi {

struct Launch {
  /// The kernel's index in UserObject::stubs.
  long long kernel;
  unsigned blocks[3], threads[3];
  unsigned long shared_bytes;
  void** arguments;
};

/// The device, as the user's host code sees it. Work is queued in order on jute's stream. A failure returns false or
/// null, and the runtime raises it after the user's code returns.
class Device {
 public:
  virtual bool launch(const Launch& launch) = 0;
  virtual void* allocate(unsigned long bytes) = 0;
  virtual bool release(void* memory) = 0;
  virtual bool fill(void* memory, int byte, unsigned long bytes) = 0;
  /// The host's memory may be reused as soon as this returns.
  virtual bool copy(void* to, bool to_device, const void* from, bool from_device, unsigned long bytes) = 0;
  virtual bool synchronize() = 0;

 protected:
  ~Device() = default;
};

/// One entry of the operator's `data`.
struct Datum {
  const char* key;
  double value;
};

struct Call {
  /// The inputs, then the outputs.
  jittor::Var* tensors;
  const Datum* data;
  int data_count;
  /// Null on the CPU.
  Device* device;
  /// The message of what the user's code threw, or empty.
  char failure[1024];
};

using Entry = void (*)(Call* call);

}  // namespace jute::code_abi
