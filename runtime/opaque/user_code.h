/// Compiling and calling the user's own kernels.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "jit/custom/code.h"
#include "runtime/graph/opaque.h"

namespace jute {

/// An opaque node that runs the user's source, through the disk cache. What goes wrong throws std::runtime_error, which
/// starts with the user's line.
class UserCode : public Opaque {
 public:
  explicit UserCode(std::string site) : site_(std::move(site)) {}

  std::string_view name() const final { return "code"; }
  void run(std::span<const Tensor> inputs, std::span<const Tensor> outputs) final;
  void launch(std::span<const Tensor> inputs, std::span<const Tensor> outputs, Device& device) final;

  /// Returns the numbers of the inputs that the source for either device writes into. Needs the graph's lock.
  std::set<int> written_inputs() const;

  /// Whether the node's last inputs are the initial values of the code's outputs, rather than inputs of the code.
  bool starts_from_values = false;
  /// For each input of the code, the node's output that it works on in place of its own memory, if any.
  std::vector<std::optional<std::size_t>> stand_ins;
  /// How many of the node's last outputs are no outputs of the code, but copies of inputs that it writes into.
  std::size_t input_copies = 0;
  /// For each output, whether the code may give it another shape with no more elements. Empty if none may shrink.
  std::vector<bool> may_shrink;
  /// The shape of each such output, once the code has run.
  std::map<std::size_t, Shape> final_shapes;

 private:
  /// Returns the source and options, without what depends on the tensors.
  virtual jit::CustomKernel text(bool is_cuda) const = 0;
  virtual const std::map<std::string, double>& data() const = 0;

  jit::CustomKernel code_for(bool is_cuda, std::span<const Tensor> inputs, std::span<const Tensor> outputs) const;
  void execute(Device& device, std::span<const Tensor> inputs, std::span<const Tensor> outputs);

  std::string site_;
};

}  // namespace jute
