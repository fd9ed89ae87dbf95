/// Compiling and calling the user's own kernels.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "jit/custom/code.h"
#include "runtime/graph/updating_opaque.h"
#include "runtime/opaque/code_session.h"

namespace jute {

/// An opaque node that runs the user's source, through the disk cache. What goes wrong throws std::runtime_error, which
/// starts with the user's line.
///
/// The code never gets the memory of an input that it may write into, since other values may share that. The compiler
/// says which those are, and each gets a copy.
class UserCode : public UpdatingOpaque {
 public:
  explicit UserCode(std::string site) : site_(std::move(site)) {}

  std::string_view name() const final { return "code"; }
  void run(std::span<const Tensor> inputs, std::span<const Tensor> outputs) final;
  void launch(std::span<const Tensor> inputs, std::span<const Tensor> outputs, Device& device) final;
  std::vector<Update> unchanged_inputs(Place place) const final;

  /// Compiles the code for where it would run now. Gives null if that fails: options may still come, and a mistake is
  /// for the sync to raise.
  const LoadedCode* compiled_ahead() const;

  /// Of the code's own tensors. Any further inputs of the node are the initial values of those outputs.
  std::vector<TensorType> input_types, output_types;
  /// Whether two of those tensors may be the same memory.
  bool may_overlap = false;
  /// Whether a write into an input that has no stand-in is meant to be lost. Otherwise it is an error.
  bool drops_writes = false;
  /// For each input of the code, the node's output that it works on in place of its own memory, if any. The node's
  /// outputs are those of the code, and then such copies of inputs.
  std::vector<std::optional<std::size_t>> stand_ins;
  /// For each output, whether the code may give it another shape with no more elements. Empty if none may shrink.
  std::vector<bool> may_shrink;
  /// The shape of each such output, once the code has run.
  std::map<std::size_t, Shape> final_shapes;

 private:
  /// Returns the source and options, without what depends on the tensors.
  virtual jit::CustomKernel text(bool is_cuda) const = 0;
  virtual const std::map<std::string, double>& data() const = 0;

  jit::CustomKernel code_for(bool is_cuda) const;
  /// Whether `code` needs the node's output `output`: as one of its own, or as the copy of an input that it may write.
  bool needs(const LoadedCode& code, std::size_t output) const;
  void execute(Device& device, std::span<const Tensor> inputs, std::span<const Tensor> outputs);

  std::string site_;
};

}  // namespace jute
