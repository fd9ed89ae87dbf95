/// Runs the script of a captured call, which jute/_capture/script.py writes and explains.
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/tuple.h>

#include <algorithm>
#include <bit>
#include <memory>
#include <optional>
#include <tuple>

#include "bindings/capture/tensors.h"
#include "bindings/glue/api.h"
#include "runtime/sync/sync.h"

namespace jute::python {
namespace {

enum class Check : std::uint8_t { type, equal, tensor };

struct Step {
  int slot, function;
  std::vector<int> operands;
};

struct Guard {
  int slot;
  Check check;
  int expected;
  Description description = {};
};

/// The objects of one run. A slot that the run has not filled has its entry of the table.
class Slots {
 public:
  explicit Slots(const nb::list& table) : table_(table), filled_(table.size()) {}

  PyObject* operator[](int slot) const {
    return filled_[slot].is_valid() ? filled_[slot].ptr() : PyList_GET_ITEM(table_.ptr(), slot);
  }
  void fill(int slot, nb::object object) { filled_[slot] = std::move(object); }

  /// Returns false if the step raised.
  bool run(const Step& step) {
    SmallVector<PyObject*, 4> operands;
    for (const int slot : step.operands) operands.push_back((*this)[slot]);
    fill(step.slot, nb::steal(PyObject_Vectorcall((*this)[step.function], operands.data(), operands.size(), nullptr)));
    return filled_[step.slot].is_valid();
  }

  bool passes(const Guard& guard) const {
    PyObject *found = (*this)[guard.slot], *expected = (*this)[guard.expected];
    if (guard.check == Check::type) return reinterpret_cast<PyObject*>(Py_TYPE(found)) == expected;
    if (guard.check == Check::tensor) {
      const GraphLock lock;
      const FrontEndTensor tensor(found);
      return tensor.cell != nullptr && tensor.description() == guard.description;
    }
    if (found == expected) return true;
    if (Py_TYPE(found) != Py_TYPE(expected)) return false;
    if (!PyFloat_Check(found)) return PyObject_RichCompareBool(found, expected, Py_EQ) == 1;
    return std::bit_cast<std::uint64_t>(PyFloat_AS_DOUBLE(found)) ==
           std::bit_cast<std::uint64_t>(PyFloat_AS_DOUBLE(expected));
  }

 private:
  const nb::list& table_;
  std::vector<nb::object> filled_;
};

void set_gradient_flags(Var& var, std::int64_t flags) {
  if ((flags & 3) == 0) var.stop_grad();
  if ((flags & 4) != 0) var.mark_as_target();
  var.set_paused((flags & 2) != 0);
}

/// It holds no Python object, so that the garbage collector sees all that a captured function refers to.
class Script {
 public:
  using Steps = std::vector<std::tuple<int, int, std::vector<int>>>;

  Script(std::shared_ptr<TracedCall> call, const nb::list& table, const Steps& before,
         const std::vector<std::tuple<int, Check, int>>& guards, std::vector<int> inputs, std::vector<int> results,
         const Steps& after, int returned)
      : call_(std::move(call)), inputs_(std::move(inputs)), results_(std::move(results)), returned_(returned) {
    for (const auto& [slot, function, operands] : before) before_.push_back({slot, function, operands});
    for (const auto& [slot, function, operands] : after) after_.push_back({slot, function, operands});
    for (const auto& [slot, check, expected] : guards) {
      Guard& guard = guards_.emplace_back(Guard{slot, check, expected});
      if (check != Check::tensor) continue;
      for (const nb::handle word : table[expected]) guard.description.push_back(nb::cast<std::int64_t>(word));
    }
    // A slot's type is checked before its value.
    std::ranges::sort(guards_, {}, [](const Guard& guard) { return std::pair(guard.slot, guard.check); });
  }

  /// Returns `table` itself if the script does not hold for this call.
  nb::object operator()(const nb::list& table, nb::handle function, nb::handle args, nb::handle kwargs) const {
    if (!can_capture()) return table;
    Slots slots(table);
    int slot = 0;
    for (const nb::handle given : {function, args, kwargs}) slots.fill(slot++, nb::borrow(given));
    if (!passes_guards(slots) || !replay(slots)) return table;
    for (const Step& step : after_) {
      if (!slots.run(step)) throw nb::python_error();
    }
    return nb::borrow(slots[returned_]);
  }

 private:
  /// Each guard is checked as soon as its slot is filled, so a step sees only objects like those that were traced.
  bool passes_guards(Slots& slots) const {
    auto guard = guards_.begin();
    const auto passes_up_to = [&](int end) {
      while (guard != guards_.end() && guard->slot < end && slots.passes(*guard)) ++guard;
      return guard == guards_.end() || guard->slot >= end;
    };
    const auto runs = [&](const Step& step) { return passes_up_to(step.slot) && slots.run(step); };
    if (std::ranges::all_of(before_, runs) && passes_up_to(INT32_MAX)) return true;
    if (PyErr_Occurred() != nullptr && PyErr_ExceptionMatches(PyExc_Exception) == 0) throw nb::python_error();
    PyErr_Clear();
    return false;
  }

  bool holds_for(const std::vector<FrontEndTensor>& tensors, std::span<const Var> inputs) const {
    const auto writes_through = [&](const TracedCall::Write& write) {
      return tensors[write.input].kind().writes_through(tensors[write.input].object);
    };
    if (std::ranges::any_of(call_->writes, writes_through) || !call_->replay.holds_for(inputs)) return false;
    if (call_->writes.empty() && !call_->replay.trace().takes_gradients) return true;
    // The traced inputs were different tensors.
    std::vector<const Var*> cells;
    cells.reserve(tensors.size());
    for (const FrontEndTensor& tensor : tensors) cells.push_back(tensor.cell);
    std::ranges::sort(cells);
    return std::ranges::adjacent_find(cells) == cells.end();
  }

  bool replay(Slots& slots) const {
    std::vector<FrontEndTensor> tensors;
    std::optional<SavedValues> saved;
    std::vector<Var> committed;
    {
      const GraphLock lock;
      std::vector<Var> inputs;
      tensors.reserve(inputs_.size());
      inputs.reserve(inputs_.size());
      for (const int slot : inputs_) inputs.push_back(*tensors.emplace_back(slots[slot]).cell);
      if (!holds_for(tensors, inputs)) return false;
      std::vector<Var> outputs = call_->replay(inputs, [&](int slot) { return PyFloat_AS_DOUBLE(slots[slot]); });

      for (const int output : call_->committed) committed.emplace_back(outputs[output].node(), nullptr);
      if (!committed.empty()) {
        std::vector<Var> replaced;
        for (const TracedCall::Write& write : call_->writes) replaced.push_back(inputs[write.input]);
        saved.emplace(replaced);
      }
      auto output = outputs.begin();
      for (std::size_t k = 0; k < results_.size(); ++k) {
        slots.fill(results_[k], make_tensor(std::move(*output++), call_->results[k]));
      }
      for (const auto& [input, flags] : call_->flag_changes) set_gradient_flags(*tensors[input].cell, flags);
      for (const auto& [input, form] : call_->writes) {
        tensors[input].kind().repoint(tensors[input].object, std::move(*output++), own_words(form));
      }
    }
    if (saved) commit(*saved, committed, tensors);
    return true;
  }

  /// Computes the new values over the memory of the old. If that fails, the written tensors get the old ones back.
  void commit(SavedValues& saved, std::span<const Var> committed, const std::vector<FrontEndTensor>& tensors) const {
    try {
      saved.commit(committed);
    } catch (...) {
      const GraphLock lock;
      const std::vector<Var> values = saved.values();
      for (std::size_t k = 0; k < values.size(); ++k) {
        const auto& [input, form] = call_->writes[k];
        Var value(values[k].node(), nullptr, tensors[input].cell->has_axes());
        if (tensors[input].cell->requires_grad()) value.start_grad();
        tensors[input].kind().repoint(tensors[input].object, std::move(value), own_words(form));
      }
      throw;
    }
  }

  std::shared_ptr<TracedCall> call_;
  std::vector<Step> before_, after_;
  std::vector<Guard> guards_;
  /// Slots.
  std::vector<int> inputs_, results_;
  int returned_;
};

}  // namespace

void bind_script(Api& api) {
  nb::enum_<Check>(api.module, "_Check")
      .value("type", Check::type)
      .value("equal", Check::equal)
      .value("tensor", Check::tensor);
  nb::class_<Script>(api.module, "_Script")
      .def(nb::init<std::shared_ptr<TracedCall>, const nb::list&, const Script::Steps&,
                    const std::vector<std::tuple<int, Check, int>>&, std::vector<int>, std::vector<int>,
                    const Script::Steps&, int>(),
           "call"_a, "table"_a, "before"_a, "guards"_a, "inputs"_a, "results"_a, "after"_a, "returned"_a)
      .def("run", &Script::operator(), "table"_a, "function"_a, "args"_a, "kwargs"_a);
}

}  // namespace jute::python
