#include "runtime/sync/waves.h"

#include "runtime/sync/opaque_call.h"
#include "runtime/sync/plan_cache.h"
#include "runtime/sync/running.h"

namespace jute {
namespace {

/// Makes `node`, which has no operands, the reindex `operation` of `source`.
void define_as_view(Node& node, Node& source, const Operation& operation) {
  Node* fill = make_node({.kind = Kind::scalar}, node.dtype, {1});
  fill->arguments = {0};
  fill->sequence = -node.sequence;  // An operand must be older than its user.
  node.operation = operation;
  node.ran_before = false;
  add_operand(node, source);
  add_operand(node, *fill);
}

}  // namespace

Wave::Wave(const jit::Wave& planned, std::span<Node* const> nodes) {
  for (const auto& [id, inner_axis] : planned.results) {
    Node& value = *nodes[id];
    // A Snapshot keeps a costly value that later waves can reach, so a transposed copy would store it twice.
    const bool is_stored_anyway = value.is_costly() && !value.in_gradient;
    // A complex node has fewer axes than its value in the Program, so `inner_axis` does not apply to it.
    if (!inner_axis || is_stored_anyway || is_complex(value.dtype)) {
      results_.add(value);
      continue;
    }
    const Value move = jit::axis_move(value.dtype, value.shape, *inner_axis, value.shape.rank() - 1);
    Node& copy = *make_node({}, move.dtype, move.shape);
    define_as_view(copy, value, move.operation);
    results_.add(copy);
    transposed_values_.add(value);
    transposed_.push_back({&value, &copy, *inner_axis});
  }
  for (const ValueId id : planned.opaque) opaque_.add(*nodes[id]);
}

void Wave::finish() const {
  for (const auto& [value, copy, inner_axis] : transposed_) {
    if (!value->is_pending() || !copy->storage) continue;
    settle(*value, nullptr);
    define_as_view(*value, *copy,
                   jit::axis_move(copy->dtype, copy->shape, copy->shape.rank() - 1, inner_axis).operation);
  }
  for (Node* node : opaque_) run_opaque(*node);
}

std::vector<Wave> waves_before(std::span<Node* const> wanted) {
  const std::unique_ptr<Snapshot> snapshot = take_snapshot(wanted);
  const auto planned = waves_for(*snapshot, device_at(current_place()));
  std::vector<Wave> waves;
  for (const jit::Wave& wave : std::span(*planned).first(planned->size() - 1)) {
    waves.emplace_back(wave, snapshot->nodes());
  }
  return waves;
}

}  // namespace jute
