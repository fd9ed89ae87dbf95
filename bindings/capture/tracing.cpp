/// A Tape over Python's tensors and numbers. jute/_capture/ finds those, and drives it.
#include <nanobind/stl/set.h>
#include <nanobind/stl/shared_ptr.h>

#include <memory>
#include <optional>
#include <set>

#include "bindings/capture/tensors.h"
#include "bindings/glue/api.h"
#include "bindings/jittor_rules/mixed_precision.h"
#include "runtime/graph/tape.h"
#include "runtime/process/flags.h"
#include "runtime/sync/sync.h"

namespace jute::python {
namespace {

std::int64_t history_sequence(const Var& var) { return var.history() != nullptr ? var.history()->sequence : 0; }

class Tracing {
 public:
  /// `keeps_inputs` is for `restore_inputs`. A kept value cannot be overwritten, so the call may take more memory.
  explicit Tracing(bool keeps_inputs) : keeps_inputs_(keeps_inputs) {
    const GraphLock lock;
    tape_.emplace();
  }

  /// Computes the `tensors`, and makes them the next inputs. No two inputs may have one cell.
  void add_inputs(const nb::list& tensors) {
    const GraphLock lock;
    std::vector<Node*> nodes;
    for (const nb::handle tensor : tensors) nodes.push_back(FrontEndTensor(tensor).cell->node());
    flush(std::move(nodes));
    for (const nb::handle object : tensors) {
      const FrontEndTensor tensor(object);
      tape().add_input(*tensor.cell);
      inputs_.push_back({nb::borrow(object), tensor.cell->node()->sequence, history_sequence(*tensor.cell),
                         tensor.form(), tensor.gradient_flags(), keeps_inputs_ ? *tensor.cell : Var()});
    }
  }

  void restore_inputs() const {
    const GraphLock lock;
    for (const int position : written()) {
      const Input& input = inputs_[position];
      FrontEndTensor(input.object).kind().repoint(input.object, input.kept, own_words(input.form));
    }
  }

  /// Returns the positions of the inputs that the call has given new values.
  std::vector<int> written() const {
    const GraphLock lock;
    std::vector<int> positions;
    for (int position = 0; position < std::ssize(inputs_); ++position) {
      const Input& input = inputs_[position];
      const FrontEndTensor now(input.object);
      if (now.cell->node()->sequence != input.node || history_sequence(*now.cell) != input.history ||
          now.form() != input.form) {
        positions.push_back(position);
      }
    }
    return positions;
  }

  /// The outputs are `results`, and then the inputs at `writes`. Returns nothing if there is an obstacle.
  std::optional<std::shared_ptr<TracedCall>> finish(const nb::list& results, const std::vector<int>& writes,
                                                    bool keeps_history) {
    const GraphLock lock;
    std::vector<Var> outputs;
    std::vector<Description> forms;
    std::set<const Var*> cells;
    for (const Input& input : inputs_) cells.insert(FrontEndTensor(input.object).cell);
    for (const nb::handle result : results) {
      const FrontEndTensor tensor(result);
      // A replay gives each result a cell of its own, so a later write to a view would not reach its base.
      if (!cells.insert(tensor.cell).second || tensor.kind().writes_through(result)) {
        Tape::spoil("gives a view of a tensor that outlives the call; give a copy of it");
      }
      outputs.push_back(*tensor.cell);
      forms.push_back(tensor.form());
    }
    std::vector<TracedCall::Write> new_values;
    bool has_synced = false;
    for (const int position : writes) {
      const FrontEndTensor now(inputs_.at(position).object);
      outputs.push_back(*now.cell);
      new_values.push_back({position, now.form()});
      has_synced |= !now.cell->node()->is_pending() && now.cell->node()->sequence != inputs_[position].node;
    }
    std::vector<int> committed;
    for (int output = 0; has_synced && output < std::ssize(outputs); ++output) {
      if (!outputs[output].node()->is_pending()) committed.push_back(output);
    }
    std::vector<TracedCall::FlagChange> flag_changes;
    for (int position = 0; position < std::ssize(inputs_); ++position) {
      const FrontEndTensor now(inputs_[position].object);
      if (history_sequence(*now.cell) != inputs_[position].history) continue;
      if (now.gradient_flags() != inputs_[position].flags) flag_changes.push_back({position, now.gradient_flags()});
    }

    for (Var& output : outputs)
      output = Var(output.node(), keeps_history ? output.history() : nullptr, output.has_axes());
    Trace trace = tape().finish(outputs);
    if (!tape().obstacle().empty()) return std::nullopt;
    return std::make_shared<TracedCall>(TracedCall{Replay(std::move(trace), !writes.empty()), std::move(forms),
                                                   std::move(new_values), std::move(flag_changes),
                                                   std::move(committed)});
  }

  Tape& tape() {
    ensure(tape_.has_value(), "the Tape is open");
    return *tape_;
  }
  void close() { tape_.reset(); }

 private:
  /// How a tensor was when it was found.
  struct Input {
    nb::object object;
    std::int64_t node, history;
    Description form;
    std::int64_t flags;
    Var kept;
  };

  bool keeps_inputs_;
  std::optional<Tape> tape_;
  std::vector<Input> inputs_;
};

/// A number that changes with each flag that recording depends on.
int recording_settings() {
  return jittor::mixed_precision() << 8 | (no_grad() ? 1 : 0) | (globals().narrow_arrays ? 2 : 0) |
         (flags().use_cuda ? 4 : 0) | (flags().use_tensorcore ? 8 : 0);
}

nb::tuple words_of(const Description& words) { return nb::tuple(nb::cast(std::vector(words.begin(), words.end()))); }

}  // namespace

void bind_tracing(Api& api) {
  nb::class_<TracedNumber> number(api.module, "_TracedNumber", "Stands for a number while a function is traced.");
  number.def(nb::init<nb::object, int>(), "value"_a, "index"_a)
      .def_ro("_value", &TracedNumber::value)
      .def_rw("_index", &TracedNumber::index)
      .def_prop_ro("_is_traced", &TracedNumber::is_traced)
      .def("_pinned", [](const TracedNumber& self) {
        if (self.is_traced()) Tape::pin_number(self.index);
        return nb::borrow<nb::any>(self.value);
      });
  globals().traced_number_type = reinterpret_cast<PyTypeObject*>(number.ptr());

  const nb::class_<TracedCall> traced_call(api.module, "_TracedCall");
  nb::class_<Tracing>(api.module, "_Tracing", "Follows what this thread records, until it is closed.")
      .def(nb::init<bool>(), "keeps_inputs"_a)
      .def("restore_inputs", &Tracing::restore_inputs)
      .def("add_inputs", &Tracing::add_inputs, "tensors"_a)
      .def("written", &Tracing::written)
      .def("finish", &Tracing::finish, "results"_a, "writes"_a, "keeps_history"_a = true)
      .def("close", &Tracing::close)
      .def_prop_ro("obstacle", [](Tracing& self) { return self.tape().obstacle(); })
      .def_prop_ro("pinned_numbers", [](Tracing& self) { return self.tape().pinned_numbers(); });

  api.module.def("_can_capture", can_capture)
      .def("_is_tracing", [] { return Tape::current() != nullptr; })
      .def("_spoil_trace", Tape::spoil, "reason"_a)
      .def("_recording_settings", recording_settings)
      .def(
          "_cell_of",
          [](nb::handle object) {
            const GraphLock lock;
            return reinterpret_cast<std::uintptr_t>(FrontEndTensor(object).cell);
          },
          "object"_a.none(), "A number that tensors share if a write to one shows in the other, and 0 for no tensor.")
      .def(
          "_description_of",
          [](nb::handle tensor) {
            const GraphLock lock;
            return words_of(FrontEndTensor(tensor).description());
          },
          "tensor"_a);
}

}  // namespace jute::python
