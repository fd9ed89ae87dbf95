/// Attention and its gradient as two calls, for a front end whose own graph carries what passes between them.
/// ops/heavy/attention_node.h says what the operands must be.
#include "bindings/glue/api.h"
#include "ops/heavy/attention_node.h"

namespace jute::python {

void bind_attention_nodes(Api& api) {
  api.internal(
      "_attention_node",
      [](const Var& query, const Var& key, const Var& value, const Var& mask, double scale, Flag is_causal) {
        const auto [output, statistics] = node::attention_with_statistics(query, key, value, mask, {scale, is_causal});
        return tuple_of({output, statistics});
      },
      "query"_a, "key"_a, "value"_a, "mask"_a.none(), "scale"_a, "is_causal"_a);
  api.internal(
      "_attention_gradient_node",
      [](const Var& output, const Var& statistics, const Var& upstream, const Var& query, const Var& key,
         const Var& value, const Var& mask, double scale, Flag is_causal) {
        const auto gradients =
            node::attention_gradients(query, key, value, mask, {output, statistics}, upstream, {scale, is_causal});
        return tuple_of({gradients.begin(), gradients.end()});
      },
      "output"_a, "statistics"_a, "upstream"_a, "query"_a, "key"_a, "value"_a, "mask"_a.none(), "scale"_a,
      "is_causal"_a);
}

}  // namespace jute::python
