#pragma once

#include <vector>

#include "jit/passes/fusion/form_kernel.h"

namespace jute::jit {

/// The part of planning that all targets share: a simplified Program as fused kernels, in an order in which they can
/// run.
class Fusion {
 public:
  /// `program` must outlive it.
  Fusion(const Program& program, const Policy& policy);
  Fusion(const Fusion&) = delete;
  Fusion& operator=(const Fusion&) = delete;

  const Roots& roots() const { return roots_; }
  const std::vector<Kernel>& kernels() const { return kernels_; }
  /// The stages of each kernel.
  const std::vector<Group>& groups() const { return groups_; }

 private:
  Layouts layouts_;
  Roots roots_;
  std::vector<Stage> stages_;
  std::vector<Group> groups_;
  std::vector<Kernel> kernels_;
};

}  // namespace jute::jit
