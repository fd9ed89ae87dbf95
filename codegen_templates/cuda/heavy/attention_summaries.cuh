/// The first launch of attention's gradient, which gathers what the others need to know of each query.
#pragma once

#include "codegen_templates/cuda/functions.cuh"
#include "codegen_templates/cuda/heavy/attention_scores.cuh"

namespace jute::kernel::heavy {

template <class T>
struct AttentionSummaries {
  using Acc = Value<T>;

  const Acc* output;
  const Acc* statistics;
  const T* upstream;
  QuerySummary<Acc>* summaries;
  T* library_output;
  Acc* library_statistics;
  AttentionSummaryParams params;

  /// A warp takes one query.
  JUTE_INLINE void run() const {
    Int task = warp_task();
    const Int query = take_digit(task, params.queries);
    if (task >= params.all_heads) return;
    const Head head(task, params.heads);
    const Acc* outputs = head.of(output, params.output) + (query * params.output.row);
    const T* upstreams = head.of(upstream, params.upstream) + (query * params.upstream.row);
    Acc mean = 0;
    for (Int i = lane(); i < params.value_depth; i += kWarp) {
      const Acc value = outputs[i];
      mean += decode(upstreams[i]) * value;
      if (library_output != nullptr) library_output[(warp_task() * params.value_depth) + i] = encode<T>(value);
    }
    mean = reduce_threads(mean, 1, kWarp, Add{});
    if (lane() != 0) return;
    const Acc* pair = head.of(statistics, params.statistics) + (query * params.statistics.row);
    summaries[warp_task()] = {pair[0], pair[1], mean};
    if (library_statistics != nullptr) library_statistics[warp_task()] = pair[0] - log(pair[1]);
  }
};

}  // namespace jute::kernel::heavy
