/// Stands in for Jittor's op.h and ops/op_register.h: the base of an operator class, and calls of other operators.
#pragma once

#include "codegen_templates/custom/executor.h"
#include "codegen_templates/custom/jit_key.h"
#include "codegen_templates/custom/operator_arguments.h"

#ifndef JUTE_NO_SYSTEM_HEADERS
namespace jittor {
using std::function, std::list, std::map, std::move, std::set, std::unordered_set;
}  // namespace jittor
#endif

namespace jittor {

#define JUTE_NAME(name) inline constexpr NanoString ns_##name = #name;
// clang-format off
JUTE_NAME(add) JUTE_NAME(subtract) JUTE_NAME(multiply) JUTE_NAME(divide) JUTE_NAME(floor_divide) JUTE_NAME(mod)
JUTE_NAME(pow) JUTE_NAME(maximum) JUTE_NAME(minimum) JUTE_NAME(mean) JUTE_NAME(less) JUTE_NAME(less_equal)
JUTE_NAME(greater) JUTE_NAME(greater_equal) JUTE_NAME(equal) JUTE_NAME(not_equal) JUTE_NAME(logical_and)
JUTE_NAME(logical_or) JUTE_NAME(logical_not) JUTE_NAME(negative) JUTE_NAME(abs) JUTE_NAME(exp) JUTE_NAME(log)
JUTE_NAME(sqrt) JUTE_NAME(sin) JUTE_NAME(cos) JUTE_NAME(tanh) JUTE_NAME(sigmoid)
// clang-format on
#undef JUTE_NAME

    /// The runtime owns the Var, so this counts no references.
    struct VarPtr {
  VarPtr(Var* ptr = nullptr) : ptr(ptr) {}  // NOLINT(google-explicit-constructor)
  operator Var*() const { return ptr; }     // NOLINT(google-explicit-constructor)
  Var* operator->() const { return ptr; }

  Var* ptr;
};

/// Tells Jittor's fuser what an operator is like. An operator class never fuses here.
enum class OpType : unsigned char { other, element, broadcast, reduce };

struct Op {
  Op() { flags.set(NodeFlags::_cpu); }
  virtual ~Op() = default;

  virtual const char* name() const = 0;
  virtual void infer_shape() {}
  /// An operator without `jit_run` does its work here.
  virtual void run() { throw "the operator has neither jit_run nor run"; }
  virtual void jit_prepare(JK& /*jk*/) { jute_call->has_jit_run = false; }
  /// Returns the gradient of `v`, which is input number `v_index`, through `out`. Null stands for zero.
  virtual VarPtr grad(Var* /*out*/, Var* /*dout*/, Var* /*v*/, int /*v_index*/) { return nullptr; }

  Var* create_output(const NanoVector& shape, NanoString dtype) {
    return jute::code_abi::or_stop(jute_call->graph->create_output(shape, dtype));
  }
  jute::code_abi::List<Var* const> inputs() const { return jute_call->inputs; }
  jute::code_abi::List<Var* const> outputs() const { return jute_call->outputs; }
  Var* input(int position) const { return inputs().items[position]; }
  Var* output(int position) const { return outputs().items[position]; }
  void set_type(OpType /*type*/) {}

  NodeFlags flags;
  NanoString ns;
  jute::code_abi::OperatorCall* jute_call = jute::code_abi::current().request;
};

/// An operator of jute's or of the user's. It is looked up when it is called.
struct OpInfo {
  template <class Result, class... Parameters>
  auto get_constructor() const {
    return [name = name](Parameters... arguments) -> Result {
      return jute::code_abi::apply(name.to_cstring(), arguments...);
    };
  }

  NanoString name;
};

inline OpInfo get_op_info(const NanoString& name) { return {name}; }

}  // namespace jittor

#define DECLARE_jit_run              \
  void jit_prepare(JK& jk) override; \
  void jit_run();

namespace jute::code_abi {

/// Does what the runtime asks of the operator `Class`. `construct()` returns a new operator,
/// or null if no constructor takes the arguments.
template <class Class, class Construct>
void serve(OperatorCall& call, Construct construct) {
  auto* op = static_cast<jittor::Op*>(static_cast<Class*>(call.op));
  switch (call.step) {
    case OperatorCall::Step::construct: {
      Class* const made = construct();
      if (made == nullptr) return;
      call.op = made;
      op = made;
      op->infer_shape();
      call.has_jit_run = true;
      jittor::JK key{*call.graph};
      op->jit_prepare(key);
      call.runs_on_cpu = op->flags.get(jittor::NodeFlags::_cpu) != 0;
      call.runs_on_cuda = op->flags.get(jittor::NodeFlags::_cuda) != 0;
      call.has_gradient = !__is_same(decltype(&Class::grad), decltype(&jittor::Op::grad));
      return;
    }
    case OperatorCall::Step::run: return call.jit_run != nullptr ? call.jit_run(&current()) : op->run();
    case OperatorCall::Step::differentiate:
      call.gradient = op->grad(op->output(call.output), call.gradient, op->input(call.input), call.input);
      return;
    case OperatorCall::Step::destroy: delete op;
  }
}

}  // namespace jute::code_abi
