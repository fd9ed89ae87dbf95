#pragma once

namespace jute::jit {

/// What the shared passes know of flags and target.
struct Policy {
  bool fuse = true;
  /// A GPU gives each row to one team of threads, with little memory of its own, where a CPU slides over blocks of
  /// rows.
  bool for_gpu = false;
};

}  // namespace jute::jit
