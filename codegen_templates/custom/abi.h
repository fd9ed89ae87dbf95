/// What the runtime passes to the user's code. Both sides include it. Users write the names in `jittor`.
#pragma once

namespace jittor {

/// A shape.
struct NanoVector {
  static constexpr int kCapacity = 24;
  using value_type = long long;

  NanoVector() = default;
  template <class... Sizes>
  NanoVector(long long first, Sizes... rest)  // NOLINT(google-explicit-constructor)
      : sizes{first, static_cast<long long>(rest)...}, rank(1 + sizeof...(rest)) {}
  /// `nullptr` is a shape that is not known yet. This is a template so that the size 0 is not taken for it.
  template <class Null, class = decltype(static_cast<decltype(nullptr)>(*static_cast<Null*>(nullptr)))>
  NanoVector(Null /*unknown*/) {}  // NOLINT(google-explicit-constructor)
  template <class Sizes, class = typename Sizes::value_type>
  NanoVector(const Sizes& given) {  // NOLINT(google-explicit-constructor)
    for (const long long size : given) push_back(size);
  }

  int size() const { return rank; }
  long long operator[](int axis) const { return sizes[axis < 0 ? axis + rank : axis]; }
  long long at(int axis) const { return (*this)[axis]; }
  const long long* begin() const { return sizes; }
  const long long* end() const { return sizes + rank; }
  void push_back(long long size) {
    if (rank == kCapacity) throw "a NanoVector holds at most 24 numbers";
    sizes[rank++] = size;
  }
  friend bool operator==(const NanoVector& a, const NanoVector& b) {
    return a.rank == b.rank && __builtin_memcmp(a.sizes, b.sizes, a.rank * sizeof(long long)) == 0;
  }
  friend bool operator!=(const NanoVector& a, const NanoVector& b) { return !(a == b); }

  long long sizes[kCapacity] = {};
  int rank = 0;
};

/// The name of a dtype, or of an operator such as "add".
struct NanoString {
  constexpr NanoString(const char* name = "void") {  // NOLINT(google-explicit-constructor)
    for (unsigned k = 0; k + 1 < sizeof text && name[k] != '\0'; ++k) text[k] = name[k];
  }
  template <class String, class = decltype(String().c_str())>
  NanoString(const String& name) : NanoString(name.c_str()) {}  // NOLINT(google-explicit-constructor)

  const char* to_cstring() const { return text; }
  bool is_bool() const { return *this == "bool"; }
  bool is_float() const { return __builtin_strstr(text, "float") != nullptr; }
  bool is_int() const { return is_bool() || __builtin_strstr(text, "int") != nullptr; }
  bool is_unsigned() const { return is_bool() || __builtin_strstr(text, "uint") != nullptr; }
  /// The bytes of an element, from the number of bits in the name.
  int dsize() const {
    int bits = 0;
    const char* digit = text + __builtin_strcspn(text, "123456789");
    while (*digit >= '0' && *digit <= '9') bits = (10 * bits) + (*digit++ - '0');
    return bits < 8 ? 1 : bits / 8;
  }
  friend bool operator==(const NanoString& a, const NanoString& b) { return __builtin_strcmp(a.text, b.text) == 0; }
  friend bool operator!=(const NanoString& a, const NanoString& b) { return !(a == b); }

  char text[32] = {};
};

/// jute reads an operator's `_cpu` and `_cuda`. The others are hints for Jittor's executor, and are only remembered.
struct NodeFlags {
  // clang-format off
  enum Flags : unsigned char {
    _cpu, _cuda, _vary_shape, _manual_set_vnbb, _needed_by_backward, _force_fuse, _stop_fuse, _is_scalar, _custom_flag,
  };
  // clang-format on

  void set(Flags flag, int value = 1) { bits = value != 0 ? bits | (1U << flag) : bits & ~(1U << flag); }
  int get(Flags flag) const { return static_cast<int>((bits >> flag) & 1); }

  unsigned bits = 0;
};

struct Var {
  template <class Element>
  Element* ptr() const {
    return static_cast<Element*>(mem_ptr);
  }
  NanoString dtype() const { return ns; }
  int dsize() const { return ns.dsize(); }
  bool is_float() const { return ns.is_float(); }
  long long numel() const { return num; }
  /// Sets the shape of an output. While the code runs, only one that was given an upper bound on its size may change.
  void set_shape(const NanoVector& true_shape) {
    shape = true_shape;
    unsigned long long count = 1;  // The runtime refuses a shape whose product wraps.
    for (const long long length : shape) count *= length;
    num = static_cast<long long>(count);
    size = static_cast<long long>(count * dsize());
  }

  void* mem_ptr = nullptr;
  NanoVector shape = {};
  /// The number of elements, and of bytes.
  long long num = 0, size = 0;
  NanoString ns = {};
  NodeFlags flags = {};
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

/// The device, as the user's host code sees it. On a GPU, work is queued in order on jute's stream. A failure returns
/// false or null, and the runtime raises it after the user's code returns.
class Device {
 public:
  virtual bool launch(const Launch& launch) = 0;
  virtual void* allocate(unsigned long bytes) = 0;
  virtual bool release(void* memory) = 0;
  /// Memory that the runtime takes back when the operator ends, unless the code has returned it. Any thread may ask.
  virtual void* take_scratch(unsigned long bytes, bool on_host) = 0;
  virtual bool return_scratch(void* memory) = 0;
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

struct OperatorCall;

struct Call {
  /// For `jt.code`: the inputs, then the outputs.
  jittor::Var* tensors = nullptr;
  const Datum* data = nullptr;
  int data_count = 0;
  /// For an operator class: what is asked of it.
  OperatorCall* request = nullptr;
  Device* device = nullptr;
  /// The message of what the user's code threw, or empty.
  char failure[1024] = {};
};

using Entry = void (*)(Call* call);

}  // namespace jute::code_abi
