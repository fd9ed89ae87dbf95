#include "runtime/opaque/collective.h"

#include <fmt/core.h>

#include <cstring>
#include <utility>

#include "jit/ir/sizes.h"
#include "runtime/device/device.h"
#include "runtime/device/storage.h"
#include "runtime/process/embedder.h"
#include "runtime/record.h"

namespace jute {
namespace {

/// Returns the text that all ranks must agree on, so a send and its receive get the same.
std::string describe(const Exchange& exchange, const Var& x) {
  const std::string type = fmt::format("{}{}", name_of(x.dtype()), to_string(x.shape()));
  switch (exchange.pattern) {
    case Pattern::all_reduce: return "all_reduce of " + type;
    case Pattern::reduce: return fmt::format("reduce of {} to rank {}", type, exchange.peer);
    case Pattern::broadcast: return fmt::format("broadcast of {} from rank {}", type, exchange.peer);
    case Pattern::all_gather: return "all_gather of " + type;
    case Pattern::reduce_scatter: return "reduce_scatter of " + type;
    case Pattern::all_to_all: return "all_to_all of " + type;
    default: return "a message of " + type;
  }
}

Shape result_shape(Pattern pattern, Shape shape, int ranks) {
  if (pattern == Pattern::send) return {1};
  if (pattern == Pattern::all_gather) shape[0] *= ranks;
  if (pattern == Pattern::reduce_scatter) shape[0] /= ranks;
  return shape;
}

/// Whether GPUs exchange it among themselves. A send between GPUs would wait for its receiver, so messages go through
/// the host.
bool has_device_path(Pattern pattern) {
  return pattern != Pattern::all_to_all && pattern != Pattern::send && pattern != Pattern::receive;
}

class Collective final : public Opaque {
 public:
  Collective(std::shared_ptr<Communicator> job, const Exchange& exchange, const Var& x)
      : job_(std::move(job)), exchange_(exchange), what_(describe(exchange, x)), site_(embedder().call_site()) {}

  std::string_view name() const override { return what_; }
  bool has_effects() const override { return true; }
  bool runs_on(Place /*place*/) const override { return has_device_path(exchange_.pattern); }

  void run(std::span<const Tensor> inputs, std::span<const Tensor> outputs) override {
    job_->agree(exchange_, what_, site_);
    transfer(inputs.empty() ? outputs[0] : inputs[0], outputs[0]);
  }

  void launch(std::span<const Tensor> inputs, std::span<const Tensor> outputs, Device& device) override {
    const Tensor &input = inputs[0], &output = outputs[0];
    job_->agree(exchange_, what_ + " on a GPU", site_);
    if (gives_zeros()) device.fill(output.data, 0, bytes_of(output));
    if (device.exchange(*job_, exchange_, input, output)) return;

    const Storage given(bytes_of(input), kHost), result(bytes_of(output), kHost);
    device.download(given.data(), input.data, bytes_of(input));
    transfer({input.dtype, input.shape, given.data()}, {output.dtype, output.shape, result.data()});
    device.upload(output.data, result.data(), bytes_of(output));
  }

 private:
  void transfer(const Tensor& input, const Tensor& output) {
    if (gives_zeros()) std::memset(output.data, 0, bytes_of(output));
    job_->transfer(exchange_, input, output);
  }

  bool gives_zeros() const {
    return exchange_.pattern == Pattern::send || (exchange_.pattern == Pattern::reduce && exchange_.peer != job_->rank);
  }

  std::shared_ptr<Communicator> job_;
  Exchange exchange_;
  std::string what_, site_;
};

}  // namespace

Var record_collective(std::shared_ptr<Communicator> job, const Exchange& exchange, const Var& x) {
  const TensorType result{x.dtype(), result_shape(exchange.pattern, x.shape(), job->size)};
  const std::span inputs(&x, exchange.pattern == Pattern::receive ? 0 : 1);
  return record_opaque(std::make_shared<Collective>(std::move(job), exchange, x), inputs, {&result, 1})[0];
}

}  // namespace jute
