/// What passes between the runtime and an operator that is a C++ class. Both sides include it.
#pragma once

#include "codegen_templates/custom/abi.h"

namespace jute::code_abi {

template <class Item>
struct List {
  Item* begin() const { return items; }
  Item* end() const { return items + count; }
  int size() const { return count; }
  Item& front() const { return items[0]; }
  Item& back() const { return items[count - 1]; }

  Item* items = nullptr;
  int count = 0;
};

/// An argument of an operator's constructor. Its kind says which of the fields below holds it.
struct Argument {
  enum class Kind : unsigned char { none, integer, real, text, var, list };

  Kind kind = Kind::none;
  /// Empty unless it is given by keyword.
  const char* name = "";
  long long integer = 0;
  double real = 0;
  const char* text = nullptr;
  jittor::Var* var = nullptr;
  List<const Argument> list = {};
};

/// The runtime, as one operator sees it. It owns every Var. A failure returns null, and the runtime raises it after the
/// user's code returns.
class Graph {
 public:
  virtual jittor::Var* create_output(const jittor::NanoVector& shape, jittor::NanoString dtype) = 0;
  /// Appends to the text that holds the definitions of `jit_run`: jit/custom/operator_source.h has its format.
  virtual void extend_key(const char* text) = 0;
  /// Records another operator, for a gradient.
  virtual jittor::Var* apply(const char* name, List<const Argument> arguments) = 0;

 protected:
  ~Graph() = default;
};

/// One operator's state, which lasts from its construction to its destruction.
struct OperatorCall {
  enum class Step : unsigned char { construct, run, differentiate, destroy };

  Step step = Step::construct;
  Graph* graph = nullptr;
  List<const Argument> arguments = {};
  List<jittor::Var* const> inputs = {}, outputs = {};

  // `construct` sets these. `op` stays null if no constructor takes the arguments, and `signatures` lists them all.
  void* op = nullptr;
  const char* signatures = "";
  bool runs_on_cpu = false, runs_on_cuda = false, has_jit_run = false, has_gradient = false, gives_list = false;

  /// For `run`: the entry of the kernel that has `jit_run`, or null. The class's kernel calls it, so that functions of
  /// both know the Call.
  Entry jit_run = nullptr;

  /// For `differentiate`: the gradient of `outputs[output]` comes in, and that of `inputs[input]` goes out, or null.
  jittor::Var* gradient = nullptr;
  int output = 0, input = 0;
};

}  // namespace jute::code_abi
