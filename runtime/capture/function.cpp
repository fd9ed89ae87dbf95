#include "runtime/capture/function.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <mutex>
#include <optional>
#include <ranges>
#include <utility>

#include "jit/manifest/function_file.h"
#include "runtime/capture/routine_runner.h"
#include "runtime/device/kernel_loader.h"
#include "runtime/graph/tape.h"
#include "runtime/process/embedder.h"
#include "runtime/process/lock.h"
#include "runtime/sync/sync.h"

namespace jute {
namespace {

using jit::FunctionFile;

std::vector<TensorType> tensor_types(std::span<const FunctionFile::Type> types) {
  std::vector<TensorType> converted;
  for (const auto& [dtype, shape] : types) converted.push_back({dtype, shape});
  return converted;
}

/// The shapes [] and [1] count as equal, since a jt.Var has only the second.
bool fit(std::span<const Var> arguments, std::span<const FunctionFile::Type> types) {
  return std::ranges::equal(arguments, types, [](const Var& var, const FunctionFile::Type& type) {
    return var.defined() && var.dtype() == type.dtype &&
           var.node()->shape == (type.shape.empty() ? Shape{1} : type.shape);
  });
}

}  // namespace

class Function::Loaded {
 public:
  explicit Loaded(const std::filesystem::path& path) : name_(path.native()), file_(jit::read_function(path)) {
    for (FunctionFile::Variant& variant : file_.variants) {
      signatures.push_back({tensor_types(variant.arguments), tensor_types(variant.results), variant.note});
      has_state_ |= !variant.writes.empty();
      std::optional<RoutineRunner> checks;
      if (needs_checks_first(variant.routine)) checks.emplace(checks_of(variant.routine));
      runners_.push_back({RoutineRunner(std::move(variant.routine)), std::move(checks)});
    }
    for (std::size_t tensor = 0; tensor < file_.tensors.size(); ++tensor) tensors_.push_back(mapped(tensor));
    const GraphLock lock;
    // A missing target is refused at once, and no request pays for being the first of its shapes.
    Device& device = device_at(current_place());
    const jit::PlanOptions options = options_for(device);
    const ShippedKernels shipped(file_.kernels.at(jit::name_of(options.target)));
    for (const auto& [whole, checks] : runners_) {
      if (checks) checks->prepare(device, options);
      whole.prepare(device, options);
    }
  }

  std::size_t signature_of(std::span<const Var> arguments) const {
    const GraphLock lock;
    const auto fits = [&](const FunctionFile::Variant& variant) { return fit(arguments, variant.arguments); };
    return std::ranges::find_if(file_.variants, fits) - file_.variants.begin();
  }

  std::vector<Var> call(std::size_t signature, std::span<const Var> given) {
    const std::vector<Var> arguments(given.begin(), given.end());
    if (signature >= runners_.size() || !fit(arguments, file_.variants[signature].arguments)) refuse(arguments);
    Tape::spoil("calls a loaded function");
    for (const Var& argument : arguments) {
      if (computed_data(argument) == nullptr) sync_for_host(argument);
    }
    const std::unique_lock turn = take_turn();
    const GraphLock lock;
    const FunctionFile::Variant& variant = file_.variants[signature];
    Storages outputs = run(signature, arguments);

    std::vector<Var> results;
    for (const auto& [dtype, shape] : variant.results) {
      Node* node = make_node({}, dtype, shape);
      node->storage = std::move(outputs[results.size()]);
      results.emplace_back(node, nullptr, !shape.empty());
    }
    for (std::size_t k = 0; k < variant.writes.size(); ++k) tensors_[variant.writes[k]] = outputs[results.size() + k];
    return results;
  }

  void reset() {
    const std::unique_lock turn = take_turn();
    const GraphLock lock;
    for (const FunctionFile::Variant& variant : file_.variants) {
      for (const int tensor : variant.writes) tensors_[tensor] = mapped(tensor);
    }
  }

  std::vector<Signature> signatures;

 private:
  struct Runners {
    RoutineRunner whole;
    std::optional<RoutineRunner> checks;
  };

  std::shared_ptr<Storage> mapped(std::size_t tensor) const {
    const std::string_view bytes = file_.tensors[tensor].bytes;
    std::shared_ptr<void> data(const_cast<char*>(bytes.data()), [owners = file_.owners](void*) {});
    return std::make_shared<Storage>(std::move(data), bytes.size(), kHost, Borrowing::constant);
  }

  std::unique_lock<std::mutex> take_turn() {
    if (!has_state_) return {};
    const Waiting waiting;
    return std::unique_lock(state_mutex_);
  }

  [[noreturn]] void refuse(std::span<const Var> arguments) const {
    std::vector<FunctionFile::Type> given;
    for (const Var& var : arguments) given.push_back({var.dtype(), var.defined() ? var.shape() : Shape()});
    std::vector<std::string> known;
    known.reserve(file_.variants.size());
    for (const FunctionFile::Variant& variant : file_.variants) known.push_back(jit::to_string(variant.arguments));
    throw ValueError(
        fmt::format("{} takes {}, but the arguments are {}", name_, fmt::join(known, " or "), jit::to_string(given)));
  }

  jit::PlanOptions options_for(const Device& device) const {
    const std::vector<jit::Target> runnable = device.runnable_targets();
    for (const jit::Target& target : runnable) {
      if (!file_.kernels.contains(jit::name_of(target))) continue;
      return {.target = target, .threads = device.plan_options().threads, .use_tensorcore = file_.use_tensorcore};
    }
    const std::string wanted = jit::name_of(runnable.front());
    throw ValueError(
        fmt::format("{0} has kernels for {1}, but this device is {2}. To add them: "
                    "jute-cache add-target \"{0}\" --target {2}",
                    name_, fmt::join(std::views::keys(file_.kernels), ", "), wanted));
  }

  Storages run(std::size_t signature, std::span<const Var> arguments) {
    const auto& [whole, checks] = runners_[signature];
    Device& device = device_at(current_place());
    Storages inputs;
    for (const Var& argument : arguments) inputs.push_back(argument.node()->storage);
    for (const int position : file_.variants[signature].reads) {
      std::shared_ptr<Storage>& tensor = tensors_[position];
      const ValueId id = whole.routine().inputs[inputs.size()];
      const bool is_overwritten = id != jit::Routine::kUnused && !whole.routine().program[id].kept;
      const bool is_shared = tensor->is_borrowed() || tensor.use_count() > 1;
      if (tensor->place() != device.place() || (is_overwritten && is_shared)) tensor = tensor->copy_at(device.place());
      inputs.push_back(tensor);
    }

    const jit::PlanOptions options = options_for(device);
    const ShippedKernels shipped(file_.kernels.at(jit::name_of(options.target)));
    const Generator first = take_draws(whole.routine().draws);
    const auto outputs_of = [&](const RoutineRunner& runner) {
      auto [outputs, fault] = runner.run(inputs, runner.routine().arguments, first, device, options);
      if (!fault) return std::move(outputs);
      throw IndexError(fmt::format("{} in {}: index {} is out of range for an axis of size {}",
                                   runner.routine().checks.at(fault->value), name_, fault->index, fault->size));
    };
    if (checks) outputs_of(*checks);
    return outputs_of(whole);
  }

  const std::string name_;
  /// Its Routines have moved into `runners_`.
  FunctionFile file_;
  std::vector<Runners> runners_;
  /// Guarded by the graph's lock.
  Storages tensors_;
  bool has_state_ = false;
  /// Taken before the graph's lock.
  std::mutex state_mutex_;
};

const std::vector<Function::Signature>& Function::signatures() const { return loaded_->signatures; }

std::vector<Var> Function::operator()(std::span<const Var> arguments) const {
  return call(loaded_->signature_of(arguments), arguments);
}

std::vector<Var> Function::call(std::size_t signature, std::span<const Var> arguments) const {
  return loaded_->call(signature, arguments);
}

void Function::reset() const { loaded_->reset(); }

Function load_function(const std::filesystem::path& path) { return Function(std::make_shared<Function::Loaded>(path)); }

}  // namespace jute
