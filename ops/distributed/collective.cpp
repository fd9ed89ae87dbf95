#include "ops/distributed/collective.h"

#include <map>
#include <utility>

#include "ops/base/checks.h"
#include "ops/base/promotion.h"
#include "ops/core/complex.h"
#include "ops/core/elementwise.h"
#include "ops/core/nodes.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/join.h"
#include "runtime/opaque/collective.h"
#include "runtime/process/lock.h"

namespace jute {
namespace {

using Job = std::shared_ptr<Communicator>;

/// Large enough to hide a collective's latency, and small enough that packing it stays in the caches.
constexpr std::int64_t kBucketBytes = std::int64_t{4} << 20;

Job current_job() {
  const GraphLock lock;
  return communicator();
}

int ranks_of(const Job& job) { return job ? job->size : 1; }
int rank_in(const Job& job) { return job ? job->rank : 0; }

int checked_rank(std::string_view op, std::string_view name, int rank, const Job& job) {
  if (rank < 0 || rank >= ranks_of(job)) {
    refuse(op, "{} is {}; expected a rank from 0 to {}", name, rank, ranks_of(job) - 1);
  }
  return rank;
}

int checked_peer(std::string_view op, std::string_view name, int rank, const Job& job) {
  if (rank == rank_in(job)) refuse(op, "{} is {}, which is this very rank", name, rank);
  return checked_rank(op, name, rank, job);
}

void require_parts(std::string_view op, const Var& x, const Job& job) {
  require_axes(op, "x", x);
  if (x.shape()[0] % ranks_of(job) == 0) return;
  refuse(op, "axis 0 of shape {} does not make {} equal parts", to_string(x.shape()), ranks_of(job));
}

Var exchanged(const Job& job, const Exchange& exchange, const Var& x);

/// Every Pattern is linear, so its gradient is the adjoint Pattern, and no value need be kept.
class Adjoint final : public CustomGradient {
 public:
  Adjoint(Job job, Exchange exchange, const Var& x)
      : job_(std::move(job)), exchange_(exchange), dtype_(x.dtype()), shape_(x.shape()) {}

  std::vector<Var> gradients(std::span<const Var> upstream) override {
    const auto by = [&](Pattern pattern, const Var& x) { return exchanged(job_, {pattern, exchange_.peer}, x); };
    const auto adding_by = [&](Pattern pattern) {
      return cast(by(pattern, cast(upstream[0], accumulator_type(dtype_))), dtype_);
    };
    switch (exchange_.pattern) {
      case Pattern::reduce: return {by(Pattern::broadcast, upstream[0])};
      case Pattern::broadcast: return {adding_by(Pattern::reduce)};
      case Pattern::all_gather: return {adding_by(Pattern::reduce_scatter)};
      case Pattern::reduce_scatter: return {by(Pattern::all_gather, upstream[0])};
      case Pattern::send: return {by(Pattern::receive, constant(0, dtype_, shape_))};
      case Pattern::receive: return {node::broadcast(by(Pattern::send, upstream[0]), shape_)};
      default: return {by(exchange_.pattern, upstream[0])};
    }
  }
  Maker maker(std::vector<Var>& /*vars*/) const override {
    return [copy = std::make_shared<Adjoint>(*this)](auto /*vars*/) { return copy; };
  }

 private:
  Job job_;
  Exchange exchange_;
  Dtype dtype_;
  Shape shape_;
};

Var exchanged(const Job& job, const Exchange& exchange, const Var& x) {
  if (!job) return x;
  if (is_complex(x.dtype())) {
    const Var parts = exchanged(job, exchange, view_as_real(x));
    return exchange.pattern == Pattern::send ? parts : view_as_complex(parts);
  }
  Var result = record_collective(job, exchange, x);
  if (!is_float(x.dtype())) return result;
  return with_custom_gradient({&x, 1}, {&result, 1}, std::make_shared<Adjoint>(job, exchange, x))[0];
}

/// Reduces the ranks' x by `op`. The exchange's Pattern says which ranks get which part of the result.
Var reduced(std::string_view name, const Job& job, const Exchange& exchange, const Var& x, std::string_view op) {
  if (op == "add" || op == "sum" || op == "mean") {
    const Dtype dtype = op == "mean" ? float_type(x.dtype()) : x.dtype();
    const Var total = exchanged(job, exchange, cast(x, accumulator_type(dtype)));
    const Var result = op == "mean" ? total / ranks_of(job) : total;
    return is_half(dtype) ? cast(result, dtype) : result;
  }
  if (op != "maximum" && op != "max" && op != "minimum" && op != "min" && op != "multiply" && op != "prod") {
    refuse(name, "op is \"{}\"; expected add, mean, maximum, minimum or multiply", op);
  }
  // These ops are rare. Reducing them locally gives them gradients, and jute's own rules for NaN and ties.
  const bool scatters = exchange.pattern == Pattern::reduce_scatter;
  Shape shape = x.shape();
  if (scatters) shape[0] /= ranks_of(job);
  const Var all = exchanged(job, {scatters ? Pattern::all_to_all : Pattern::all_gather},
                            node::reshape(x, x.has_axes() ? x.shape() : Shape{1}));
  Var result = node::reshape(reduce(node::reshape(all, {ranks_of(job), shape.numel()}), op, {0}), shape);
  if (exchange.pattern != Pattern::reduce) return result;
  return where(constant(rank_in(job) == exchange.peer, Dtype::boolean), result, 0);
}

/// Applies `collective` to each Var. Small Vars of one dtype are joined into buckets that take one call each.
template <class Collective>
std::vector<Var> in_buckets(std::span<const Var> vars, const Collective& collective) {
  struct Bucket {
    std::vector<std::size_t> members;
    std::int64_t bytes = 0;
  };
  const GraphLock lock;
  std::vector<Var> results(vars.size());
  const auto run = [&](const std::vector<std::size_t>& members) {
    std::vector<Var> parts;
    parts.reserve(members.size());
    for (const std::size_t member : members)
      parts.push_back(node::reshape(vars[member].stopped(), {vars[member].numel()}));
    const Var whole = collective(concat(parts));
    std::int64_t start = 0;
    for (const std::size_t member : members) {
      results[member] = node::reshape(narrow(whole, 0, start, vars[member].numel()), vars[member].shape()).stopped();
      start += vars[member].numel();
    }
  };
  std::map<Dtype, Bucket> open;
  for (std::size_t member = 0; member < vars.size(); ++member) {
    const std::int64_t bytes = vars[member].numel() * size_of(vars[member].dtype());
    if (bytes >= kBucketBytes / 2) {
      results[member] = collective(vars[member].stopped()).stopped();
      continue;
    }
    Bucket& bucket = open[vars[member].dtype()];
    bucket.members.push_back(member);
    bucket.bytes += bytes;
    if (bucket.bytes >= kBucketBytes) run(std::exchange(bucket, {}).members);
  }
  for (const auto& [dtype, bucket] : open) {
    if (!bucket.members.empty()) run(bucket.members);
  }
  return results;
}

}  // namespace

Var all_reduce(const Var& x, std::string_view op) {
  return reduced("mpi_all_reduce", current_job(), {Pattern::all_reduce}, x, op);
}

Var reduce_to_rank(const Var& x, std::string_view op, int root) {
  const Job job = current_job();
  return reduced("mpi_reduce", job, {Pattern::reduce, checked_rank("mpi_reduce", "root", root, job)}, x, op);
}

Var reduce_scatter(const Var& x, std::string_view op) {
  const Job job = current_job();
  require_parts("mpi_reduce_scatter", x, job);
  return reduced("mpi_reduce_scatter", job, {Pattern::reduce_scatter}, x, op);
}

Var broadcast_from_rank(const Var& x, int root) {
  const Job job = current_job();
  return exchanged(job, {Pattern::broadcast, checked_rank("mpi_broadcast", "root", root, job)}, x);
}

Var all_gather(const Var& x) {
  require_axes("mpi_all_gather", "x", x);
  return exchanged(current_job(), {Pattern::all_gather}, x);
}

Var all_to_all(const Var& x) {
  const Job job = current_job();
  require_parts("mpi_all_to_all", x, job);
  return exchanged(job, {Pattern::all_to_all}, x);
}

Var send_to_rank(const Var& x, int destination) {
  const Job job = current_job();
  return exchanged(job, {Pattern::send, checked_peer("mpi_send", "destination", destination, job)}, x);
}

Var receive_from_rank(const Var& like, int source) {
  const Job job = current_job();
  return exchanged(job, {Pattern::receive, checked_peer("mpi_receive", "source", source, job)}, like);
}

std::vector<Var> mean_over_ranks(std::span<const Var> vars) {
  return in_buckets(vars, [](const Var& bucket) { return all_reduce(bucket, "mean"); });
}

std::vector<Var> broadcast_from_rank(std::span<const Var> vars, int root) {
  return in_buckets(vars, [root](const Var& bucket) { return broadcast_from_rank(bucket, root); });
}

}  // namespace jute
