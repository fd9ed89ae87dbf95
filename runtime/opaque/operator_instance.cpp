#include "runtime/opaque/operator_instance.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "jit/custom/compiler.h"
#include "jit/ir/error.h"
#include "runtime/device/step_timer.h"
#include "runtime/process/embedder.h"
#include "runtime/process/lock.h"
#include "runtime/sync/manifest_writer.h"

namespace jute {
namespace {

using ArgumentKind = code_abi::Argument::Kind;

code_abi::List<jittor::Var* const> list_of(const std::vector<jittor::Var*>& vars) {
  return {vars.data(), static_cast<int>(vars.size())};
}

/// Describes the arguments for an error message, as "Var, int, axis=str".
std::string kinds_of(std::span<const OperatorArgument> arguments) {
  constexpr std::string_view kNames[] = {"None", "int", "float", "str", "Var", "list"};
  std::vector<std::string> kinds;
  for (const auto& [value, name] : arguments) {
    kinds.push_back(fmt::format("{}{}{}", name, name.empty() ? "" : "=", kNames[value.index()]));
  }
  return fmt::format("{}", fmt::join(kinds, ", "));
}

TensorType type_of(const jittor::Var& output) {
  const std::optional<Dtype> dtype = dtype_named(output.ns.to_cstring());
  if (!dtype) throw ValueError(fmt::format("an output's dtype is \"{}\", which is no dtype", output.ns.to_cstring()));
  Shape shape = shape_of(output.shape);
  double count = 1;
  for (std::int64_t& size : shape) {
    count *= std::max(std::abs(static_cast<double>(size)), 1.0);
    if (count > static_cast<double>(kMaxElements)) {
      throw ValueError(fmt::format("an output's shape, {}, is too large", to_string(shape_of(output.shape))));
    }
    size = std::abs(size);
  }
  return {*dtype, shape.empty() ? Shape{1} : shape};
}

}  // namespace

std::shared_ptr<OperatorInstance> OperatorInstance::construct(const std::shared_ptr<OperatorClass>& definition,
                                                              std::span<const OperatorArgument> arguments) {
  const auto construct_at = [&](Place place) {
    auto op = std::make_shared<OperatorInstance>(definition, device_at(place));
    op->initialize(arguments);
    return op;
  };
  std::shared_ptr<OperatorInstance> op = construct_at(current_place());
  // The class is compiled for each device, and may differ. So an object that was made for a GPU cannot run on the host.
  if (op->place() != kHost && !op->call_.runs_on_cuda) op = construct_at(kHost);
  if (op->place() == kHost && !op->call_.runs_on_cpu) {
    throw std::runtime_error(fmt::format("{}: the operator has no code for the CPU; set use_cuda", op->name()));
  }
  return op;
}

OperatorInstance::OperatorInstance(std::shared_ptr<OperatorClass> definition, Device& device)
    : definition_(std::move(definition)), device_(device), site_(embedder().call_site()), session_(device) {
  call_.graph = this;
}

OperatorInstance::~OperatorInstance() {
  if (call_.op == nullptr) return;
  call_.step = Step::destroy;
  // A failure has nobody left to go to.
  session_.attempt([&] { session_.run(*class_code_, {.request = &call_}); });
}

jit::Language OperatorInstance::language() const { return place() == kHost ? jit::Language::cpp : jit::Language::cuda; }

void OperatorInstance::rethrow() const {
  rethrow_at(fmt::format("{} ({})", name(), definition_->source().source.path.native()), site_);
}

void OperatorInstance::take_step(Step step, const LoadedCode& code) {
  call_.step = step;
  session_.run(code, {.request = &call_});
}

void OperatorInstance::initialize(std::span<const OperatorArgument> arguments) {
  Lists lists;
  call_.arguments = encoded(arguments, lists);
  call_.inputs = list_of(inputs_);
  try {
    const Waiting waiting;
    const jit::CustomKernel& kernel = definition_->class_kernel(language());
    add_to_manifests(kernel);
    class_code_ = &load_code(kernel, device_);
    take_step(Step::construct, *class_code_);
    for (const jittor::Var* output : outputs_) output_types_.push_back(type_of(*output));
  } catch (...) {
    rethrow();
  }
  if (call_.op == nullptr) {
    throw TypeError(
        fmt::format("{}: the arguments are ({}); expected {}", name(), kinds_of(arguments), call_.signatures));
  }
  is_large_ = std::ranges::any_of(stand_ins_, [](const jittor::Var& var) { return std::abs(var.num) > INT32_MAX; });
  if (is_writing_manifests()) record_kernels();
}

/// Adds the kernels for both devices, so that a run on a CPU can prewarm a GPU.
void OperatorInstance::record_kernels() const {
  for (const auto& [language, runs] :
       {std::pair(jit::Language::cpp, call_.runs_on_cpu), std::pair(jit::Language::cuda, call_.runs_on_cuda)}) {
    std::vector<const jit::CustomKernel*> kernels;
    try {
      kernels.push_back(&definition_->class_kernel(language));
      if (runs && call_.has_jit_run) kernels.push_back(&definition_->run_kernel(language, key_, is_large_));
    } catch (const ValueError&) {  // NOLINT(bugprone-empty-catch): the device that needs this code will raise it.
    }
    for (const jit::CustomKernel* kernel : kernels) add_to_manifests(*kernel);
  }
}

void OperatorInstance::run(std::span<void* const> inputs, std::span<const Tensor> outputs) try {
  LoadedCode code = *class_code_;
  if (call_.has_jit_run) {
    const LoadedCode& own = load_code(definition_->run_kernel(language(), key_, is_large_), device_, code.entry);
    call_.jit_run = own.entry;
    code.launch = own.launch;
  }
  if (step_timer::is_on) step_timer::start_work(device_);  // Restarted, to leave out compiling.

  std::vector<Shape> input_shapes;
  for (std::size_t k = 0; k < inputs_.size(); ++k) {
    inputs_[k]->mem_ptr = inputs[k];
    input_shapes.push_back(shape_of(inputs_[k]->shape));
  }
  std::vector<bool> may_shrink;
  for (std::size_t k = 0; k < outputs_.size(); ++k) {
    const jittor::NanoVector& shape = outputs_[k]->shape;
    may_shrink.push_back(std::ranges::any_of(shape, [](long long size) { return size < 0; }));
    // An operator that only writes into its arguments makes an output with no shape, and never writes it.
    if (shape.size() == 0) device_.fill(outputs[k].data, 0, bytes_of(outputs[k]));
    *outputs_[k] = view_of(outputs[k]);
  }
  take_step(Step::run, code);
  for (std::size_t k = 0; k < inputs_.size(); ++k) final_shape(*inputs_[k], input_shapes[k], false);
  for (std::size_t k = 0; k < outputs_.size(); ++k) {
    output_types_[k].shape = final_shape(*outputs_[k], outputs[k].shape, may_shrink[k]);
  }
} catch (...) {
  rethrow();
}

Var OperatorInstance::gradient(std::span<const Var> inputs, int input, std::span<const Var> outputs, int output,
                               const Var& upstream, const ApplyOperator& apply) {
  const Waiting waiting;
  const std::scoped_lock lock(gradient_mutex_);
  const std::size_t own_stand_ins = stand_ins_.size();
  const auto forget = [&] {
    values_.clear();
    stand_ins_.resize(own_stand_ins);
    apply_ = nullptr;
  };
  try {
    apply_ = &apply;
    for (std::size_t k = 0; k < inputs_.size(); ++k) values_[inputs_[k]] = inputs[k];
    for (std::size_t k = 0; k < outputs_.size(); ++k) values_[outputs_[k]] = outputs[k];
    call_.gradient = stand_in_for(upstream);
    call_.input = input;
    call_.output = output;
    take_step(Step::differentiate, *class_code_);
    Var result = call_.gradient != nullptr ? value_of(call_.gradient) : Var();
    if (result.defined() && result.shape() != inputs[input].shape()) {
      throw ValueError(fmt::format("grad gave the shape {} for input {}; expected {}", to_string(result.shape()), input,
                                   to_string(inputs[input].shape())));
    }
    forget();
    return result;
  } catch (...) {
    forget();
    rethrow();
  }
}

jittor::Var* OperatorInstance::create_output(const jittor::NanoVector& shape, jittor::NanoString dtype) {
  const bool succeeded = session_.attempt([&] {
    if (call_.step != Step::construct) throw ValueError("create_output is for the constructor");
    outputs_.push_back(&stand_ins_.emplace_back(jittor::Var{.ns = dtype}));
    outputs_.back()->set_shape(shape);
    call_.outputs = list_of(outputs_);
  });
  return succeeded ? outputs_.back() : nullptr;
}

jittor::Var* OperatorInstance::apply(const char* name, Arguments arguments) {
  jittor::Var* result = nullptr;
  session_.attempt([&] {
    if (apply_ == nullptr) throw ValueError(fmt::format("only grad may call another operator, such as {}", name));
    result = stand_in_for((*apply_)(name, decoded(arguments)));
  });
  return result;
}

OperatorInstance::Arguments OperatorInstance::encoded(std::span<const OperatorArgument> arguments, Lists& lists) {
  std::vector<code_abi::Argument>& list = lists.emplace_back();
  for (const auto& [value, name] : arguments) {
    code_abi::Argument argument;
    if (const auto* integer = std::get_if<std::int64_t>(&value)) {
      argument = {.kind = ArgumentKind::integer, .integer = *integer};
    } else if (const auto* real = std::get_if<double>(&value)) {
      argument = {.kind = ArgumentKind::real, .real = *real};
    } else if (const auto* text = std::get_if<std::string>(&value)) {
      argument = {.kind = ArgumentKind::text, .text = text->c_str()};
    } else if (const auto* items = std::get_if<OperatorArgument::List>(&value)) {
      argument = {.kind = ArgumentKind::list, .list = encoded(*items, lists)};
    } else if (Var* const* var = std::get_if<Var*>(&value)) {
      // A Var that is given twice is one Var to the operator too.
      const std::size_t first = std::ranges::find(given_, *var) - given_.begin();
      const Tensor tensor{(*var)->dtype(), (*var)->shape(), nullptr};
      argument = {.kind = ArgumentKind::var,
                  .var = first < given_.size() ? inputs_[first] : &stand_ins_.emplace_back(view_of(tensor))};
      given_.push_back(*var);
      inputs_.push_back(argument.var);
    }
    argument.name = name.c_str();
    list.push_back(argument);
  }
  return {list.data(), static_cast<int>(list.size())};
}

OperatorArgument::List OperatorInstance::decoded(Arguments arguments) {
  OperatorArgument::List list;
  for (const code_abi::Argument& argument : arguments) {
    auto& value = list.emplace_back().value;
    switch (argument.kind) {
      case ArgumentKind::none: break;
      case ArgumentKind::integer: value = std::int64_t{argument.integer}; break;
      case ArgumentKind::real: value = argument.real; break;
      case ArgumentKind::text: value = std::string(argument.text); break;
      case ArgumentKind::var: value = &value_of(argument.var); break;
      case ArgumentKind::list: value = decoded(argument.list); break;
    }
  }
  return list;
}

jittor::Var* OperatorInstance::stand_in_for(const Var& value) {
  jittor::Var* stand_in = &stand_ins_.emplace_back(view_of({value.dtype(), value.shape(), nullptr}));
  values_[stand_in] = value;
  return stand_in;
}

Var& OperatorInstance::value_of(const jittor::Var* stand_in) {
  const auto found = values_.find(stand_in);
  if (found == values_.end()) throw ValueError("grad used a Var that is neither the operator's nor of this call");
  return found->second;
}

}  // namespace jute
