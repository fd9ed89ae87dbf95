/// What collectives need from the job's transport. The Python package implements it over MPI.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "runtime/device/tensor.h"

namespace jute {

/// The kinds of collective. The reducing ones sum, and take only dtypes of 32 bits or more. Where a tensor is split
/// among the ranks, the parts are equal and lie in the order of the ranks.
enum class Pattern : std::uint8_t {
  all_reduce,
  /// Only the output of the rank `peer` is written.
  reduce,
  broadcast,
  all_gather,
  reduce_scatter,
  all_to_all,
  /// A send does not wait for the receiver, so every rank of a ring may send first.
  send,
  receive,
};

struct Exchange {
  Pattern pattern;
  /// The root, the destination or the source.
  int peer = 0;
};

/// The ranks of one job. One thread at a time calls it, with neither the graph's lock nor the GIL.
class Communicator {
 public:
  Communicator(int rank, int size) : rank(rank), size(size) {}
  virtual ~Communicator() = default;

  /// Checks that all ranks in the exchange describe it by the same `what`. If not, it throws ValueError with each
  /// rank's `what` and call `site`.
  virtual void agree(const Exchange& exchange, const std::string& what, const std::string& site) = 0;
  /// Exchanges tensors in the host's memory. `agree` comes first.
  virtual void transfer(const Exchange& exchange, const Tensor& input, const Tensor& output) = 0;

  const int rank, size;
};

/// The job that new collectives belong to, or null for one process alone. It needs the graph's lock.
inline std::shared_ptr<Communicator>& communicator() {
  static auto* const never_destroyed = new std::shared_ptr<Communicator>;
  return *never_destroyed;
}

}  // namespace jute
