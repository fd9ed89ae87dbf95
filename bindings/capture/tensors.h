/// The tensors of all front ends, as capture sees them. Use all of this under the graph's lock.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "bindings/glue/tensor_kind.h"
#include "runtime/capture/replay.h"
#include "runtime/graph/tape.h"
#include "runtime/process/flags.h"

namespace jute::python {

/// Whether this thread's calls should be traced and replayed at all.
inline bool can_capture() { return flags().lazy_execution && !flags().check_nan && Tape::current() == nullptr; }

/// A Python object, with its kind and its cell if it is a tensor.
struct FrontEndTensor {
  explicit FrontEndTensor(nb::handle given) : object(given) {
    for (const TensorKind* each : tensor_kinds()) {
      cell = each->cell_of(given);
      if (cell != nullptr) return;
      ++kind_number;
    }
  }

  const TensorKind& kind() const { return *tensor_kinds()[kind_number]; }
  /// Returns the number of the kind, and then the kind's own words.
  Description form() const {
    Description words{kind_number};
    kind().describe(object, words);
    return words;
  }
  std::int64_t gradient_flags() const {
    return (cell->requires_grad() ? 1 : 0) | (cell->is_paused() ? 2 : 0) | (cell->is_marked_as_target() ? 4 : 0);
  }
  /// Returns the `form`, and then all about the Var that recording depends on.
  Description description() const {
    Description words = form();
    words.push_back(static_cast<std::int64_t>(cell->dtype()) | gradient_flags() << 8);
    for (const std::int64_t size : cell->shape()) words.push_back(size);
    return words;
  }

  nb::handle object;
  int kind_number = 0;
  Var* cell = nullptr;
};

inline std::span<const std::int64_t> own_words(const Description& form) { return {form.begin() + 1, form.end()}; }

inline nb::object make_tensor(Var value, const Description& form) {
  return tensor_kinds()[form[0]]->make(std::move(value), own_words(form));
}

/// A Replay, with what becomes of its outputs in Python.
struct TracedCall {
  /// A new value for an input. They are the last outputs, in this order.
  struct Write {
    int input;
    Description form;
  };
  /// An input whose `gradient_flags` the call changes.
  struct FlagChange {
    int input;
    std::int64_t flags;
  };

  Replay replay;
  /// The form of each output but the writes.
  std::vector<Description> results;
  std::vector<Write> writes;
  std::vector<FlagChange> flag_changes;
  /// The outputs that the traced call computed together with a write, as an optimizer's step does.
  std::vector<int> committed;
};

}  // namespace jute::python
