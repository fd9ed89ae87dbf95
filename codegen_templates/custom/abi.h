/// What the runtime hands to the user's code. Both sides include it. The names in `jittor` are those that users write.
#pragma once

namespace jittor {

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
  /// For an output that was given room and not a size.
  void set_shape(const NanoVector& true_shape) {
    shape = true_shape;
    num = 1;
    for (int axis = 0; axis < shape.rank; ++axis) num *= shape[axis];
    size = num * element_size;
  }

  void* mem_ptr;
  NanoVector shape;
  /// Elements, and bytes.
  long long num, size;
  int element_size;
};

}  // namespace jittor

namespace jute::code_abi {

struct Launch {
  /// Its place in the list that the compiler gave.
  long long kernel;
  unsigned blocks[3], threads[3];
  unsigned long shared_bytes;
  void** arguments;
};

/// The device, as host code sees it. Work is queued in order on jute's stream. A failure gives false or null, and the
/// runtime raises it after the call.
class Device {
 public:
  virtual bool launch(const Launch& launch) = 0;
  virtual void* allocate(unsigned long bytes) = 0;
  virtual bool release(void* memory) = 0;
  virtual bool fill(void* memory, int byte, unsigned long bytes) = 0;
  /// The host's memory is free again when it returns.
  virtual bool copy(void* to, bool to_device, const void* from, bool from_device, unsigned long bytes) = 0;
  virtual bool synchronize() = 0;

 protected:
  ~Device() = default;
};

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
  /// What the code threw, if this is not empty.
  char failure[1024];
};

using Entry = void (*)(Call* call);

}  // namespace jute::code_abi
