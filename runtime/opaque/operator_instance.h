/// One call of an operator class: its C++ object, and the Vars as that object sees them.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "jit/custom/operator_abi.h"
#include "runtime/opaque/code_session.h"
#include "runtime/opaque/operator_argument.h"
#include "runtime/opaque/operator_class.h"

namespace jute {

/// It holds no Var of jute's between calls, so a history may own it. What goes wrong in the user's code throws
/// std::runtime_error, which names the operator, its file and the line of the call.
class OperatorInstance final : code_abi::Graph {
 public:
  /// Runs the constructor that takes `arguments`, and then `infer_shape` and `jit_prepare`. Throws TypeError if there
  /// is no such constructor. The operator is for the current device if it can run there, and otherwise for the host.
  static std::shared_ptr<OperatorInstance> construct(const std::shared_ptr<OperatorClass>& definition,
                                                     std::span<const OperatorArgument> arguments);
  OperatorInstance(std::shared_ptr<OperatorClass> definition, Device& device);
  OperatorInstance(const OperatorInstance&) = delete;
  OperatorInstance& operator=(const OperatorInstance&) = delete;
  ~OperatorInstance();

  const std::string& name() const { return definition_->source().name; }
  Place place() const { return device_.place(); }
  bool has_gradient() const { return call_.has_gradient; }
  /// Whether callers get a list even of one result.
  bool gives_list() const { return call_.gives_list || outputs_.size() > 1; }

  /// The Vars among the arguments, in order. They are the caller's, and so are valid only while those are.
  const std::vector<Var*>& given() const { return given_; }
  /// The outputs. A size that the operator gave as negative is made positive, and is an upper bound.
  const std::vector<TensorType>& output_types() const { return output_types_; }

  /// Does the work, on the memory of each of `given` and of each output. Then `output_types` has the true shapes.
  void run(std::span<void* const> inputs, std::span<const Tensor> outputs);

  /// Returns what `grad` gives for one input and one output, or an undefined Var for zero. `inputs` and `outputs` are
  /// the operator's own.
  Var gradient(std::span<const Var> inputs, int input, std::span<const Var> outputs, int output, const Var& upstream,
               const ApplyOperator& apply);

 private:
  using Step = code_abi::OperatorCall::Step;
  using Arguments = code_abi::List<const code_abi::Argument>;
  using Lists = std::deque<std::vector<code_abi::Argument>>;

  jittor::Var* create_output(const jittor::NanoVector& shape, jittor::NanoString dtype) override;
  void extend_key(const char* text) override { key_ += text; }
  jittor::Var* apply(const char* name, Arguments arguments) override;

  jit::Language language() const;
  void initialize(std::span<const OperatorArgument> arguments);
  void take_step(Step step, const LoadedCode& code);
  void record_kernels() const;
  [[noreturn]] void rethrow() const;

  /// These convert to and from the user's side. `lists` owns what the first returns.
  Arguments encoded(std::span<const OperatorArgument> arguments, Lists& lists);
  OperatorArgument::List decoded(Arguments arguments);
  jittor::Var* stand_in_for(const Var& value);
  Var& value_of(const jittor::Var* stand_in);

  const std::shared_ptr<OperatorClass> definition_;
  Device& device_;
  const std::string site_;
  CodeSession session_;
  const LoadedCode* class_code_ = nullptr;
  code_abi::OperatorCall call_;
  std::string key_;
  bool is_large_ = false;

  std::vector<Var*> given_;
  std::deque<jittor::Var> stand_ins_;
  std::vector<jittor::Var*> inputs_, outputs_;
  std::vector<TensorType> output_types_;

  /// Held during `gradient`, for which alone the two members below are set.
  std::mutex gradient_mutex_;
  const ApplyOperator* apply_ = nullptr;
  std::map<const jittor::Var*, Var> values_;
};

}  // namespace jute
