/// What collectives need from the job's transport. The Python package implements it over MPI.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "runtime/device/tensor.h"

namespace jute {

/// Those that reduce add, and take only dtypes of 32 bits or more. Parts are equal, and lie in the order of the ranks.
enum class Pattern : std::uint8_t {
  all_reduce,
  /// Only the output of the rank `peer` is written.
  reduce,
  broadcast,
  all_gather,
  reduce_scatter,
  all_to_all,
  /// It does not wait for the receiver, so every rank of a ring may send first.
  send,
  receive,
};

struct Exchange {
  Pattern pattern;
  /// The root, the destination or the source.
  int peer = 0;
};

/// It is called by one thread at a time, under the contract of Opaque::run.
class Communicator {
 public:
  Communicator(int rank, int size) : rank(rank), size(size) {}
  virtual ~Communicator() = default;

  /// Throws ValueError, with each rank's `what` and `site`, unless all who take part give the same `what`.
  virtual void agree(const Exchange& exchange, const std::string& what, const std::string& site) = 0;
  /// On the host's memory, after `agree`.
  virtual void transfer(const Exchange& exchange, const Tensor& input, const Tensor& output) = 0;

  const int rank, size;
};

/// The job that new collectives belong to, or null for one process alone. It needs the graph's lock.
inline std::shared_ptr<Communicator>& communicator() {
  static auto* const never_destroyed = new std::shared_ptr<Communicator>;
  return *never_destroyed;
}

}  // namespace jute
