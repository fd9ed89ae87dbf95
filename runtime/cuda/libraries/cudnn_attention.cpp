/// Attention and its gradient through cuDNN's fused operations.
#include <array>
#include <bit>
#include <limits>
#include <set>
#include <utility>
#include <vector>

#include "runtime/cuda/libraries/cudnn_graph.h"

namespace jute::cuda {
namespace {

using namespace dnn;
using jit::AttentionProblem;

/// The first version whose attention takes a softmax's descriptor and a graph for the causal mask.
constexpr int kLeastVersion = 9'21'00;
/// cuDNN accepts less, and then computes wrong values.
constexpr std::int64_t kAlignment = 16;

/// cuDNN compiles a kernel for each shape, which takes about half a second. A program whose lengths keep changing would
/// do little else, so later shapes are left to the generated kernels, which serve all lengths.
bool may_compile_for(const jit::LibraryProblem& problem) {
  constexpr std::size_t kMostShapes = 32;
  static auto* const admitted = new std::set<jit::LibraryProblem>;
  if (admitted->size() < kMostShapes) admitted->insert(problem);
  return admitted->contains(problem);
}

/// cuDNN's ids for the tensors. The first are in the order of the argument words.
enum Id : std::uint8_t {
  kQuery = 1,
  kKey,
  kValue,
  kOutput,
  kStatistics,
  kUpstream,
  kQueryGradient,
  kKeyGradient,
  kValueGradient,
  // Numbers on the host.
  kScale,
  kHiddenScore,
  // Matrices that are never stored.
  kScores,
  kMaskedScores,
  kSoftmaxScores,
  kWeights,
};

class Attender final : public GraphRoutine {
 public:
  Attender(const Device& device, const jit::LibraryProblem& problem, int alignment)
      : GraphRoutine(device, problem),
        dtype_(problem.dtype),
        layer_(std::get<AttentionProblem>(problem.work)),
        scale_(layer_.scale) {
    if (library_version() < kLeastVersion) throw Declined("this cuDNN is too old for attention");
    if (alignment < kAlignment) throw Declined("attention needs aligned tensors");
    if (!may_compile_for(problem)) throw Declined("too many shapes of attention");
    const bool is_forward = layer_.kind == Kind::attention;
    Tensors tensors = is_forward ? forward_tensors() : gradient_tensors();
    std::vector<Attribute> attributes;
    if (layer_.causal) {
      static constexpr std::int64_t kFirst = kScores, kLast = kMaskedScores;
      tensors.emplace_back(is_forward ? kAttentionMask : kAttentionBackMask, causal_mask());
      attributes.emplace_back(is_forward ? kAttentionMaskInput : kAttentionBackMaskInput, kInt64Type, kFirst);
      attributes.emplace_back(is_forward ? kAttentionMaskOutput : kAttentionBackMaskOutput, kInt64Type, kLast);
    }
    for (const auto& [name, tensor] : tensors) attributes.emplace_back(name, kDescriptorType, tensor);
    set_operation(keep(finished(is_forward ? kAttention : kAttentionBack, attributes)));
  }

  void launch(std::size_t rank, std::span<const std::int64_t> words, void* workspace, Stream stream) override {
    std::vector<std::int64_t> ids, addresses;
    const auto bind = [&](std::int64_t id, std::int64_t address) {
      ids.push_back(id);
      addresses.push_back(address);
    };
    for (const std::int64_t word : words) bind(kQuery + std::ssize(ids), word);
    bind(kScale, std::bit_cast<std::int64_t>(&scale_));
    if (layer_.causal) bind(kHiddenScore, std::bit_cast<std::int64_t>(&hidden_score_));
    execute(rank, ids, addresses, workspace, stream);
  }

 private:
  /// Each descriptor, with the attribute that it is for.
  using Tensors = std::vector<std::pair<int, Object>>;
  using Sizes = std::array<std::int64_t, 4>;

  Tensors forward_tensors() {
    Object softmax = keep(finished(kSoftmax, {{kSoftmaxInput, kDescriptorType, unstored(kSoftmaxScores)},
                                              {kSoftmaxOutput, kDescriptorType, unstored(kWeights)},
                                              {kSoftmaxStatistics, kDescriptorType, statistics()}}));
    return {{kAttentionQuery, query(kQuery, layer_.query)},
            {kAttentionKey, key(kKey, layer_.key)},
            {kAttentionValue, value(kValue, layer_.value)},
            {kAttentionOutput, output(kOutput)},
            {kAttentionSoftmax, softmax},
            {kAttentionScale, number(kScale)}};
  }

  Tensors gradient_tensors() {
    return {{kAttentionBackQuery, query(kQuery, layer_.query)},
            {kAttentionBackKey, key(kKey, layer_.key)},
            {kAttentionBackValue, value(kValue, layer_.value)},
            {kAttentionBackOutput, output(kOutput)},
            {kAttentionBackStatistics, statistics()},
            {kAttentionBackUpstream, output(kUpstream, layer_.upstream)},
            {kAttentionBackToQuery, query(kQueryGradient)},
            {kAttentionBackToKey, key(kKeyGradient)},
            {kAttentionBackToValue, value(kValueGradient)},
            {kAttentionBackScale, number(kScale)}};
  }

  /// Returns a graph that keeps each score whose row is at least its column.
  Object causal_mask() {
    Object mask = keep(finished(kBandMask, {{kBandMaskInput, kDescriptorType, unstored(kScores)},
                                            {kBandMaskFill, kDescriptorType, number(kHiddenScore)},
                                            {kBandMaskOutput, kDescriptorType, unstored(kMaskedScores)},
                                            {kBandMaskComparison, kPointwiseType, kGreaterOrEqual}}));
    return keep(finished(kGraph, {{kGraphOperations, kDescriptorType, mask}}));
  }

  using Strides = AttentionProblem::Strides;

  Sizes sizes(std::int64_t rows, std::int64_t columns) const { return {layer_.batch, layer_.heads, rows, columns}; }

  Object query(Id id, Strides strides = {}) { return tensor(id, dtype_, sizes(layer_.queries, layer_.depth), strides); }
  Object key(Id id, Strides strides = {}) { return tensor(id, dtype_, sizes(layer_.keys, layer_.depth), strides); }
  Object value(Id id, Strides strides = {}) {
    return tensor(id, dtype_, sizes(layer_.keys, layer_.value_depth), strides);
  }
  Object output(Id id, Strides strides = {}) {
    return tensor(id, dtype_, sizes(layer_.queries, layer_.value_depth), strides);
  }
  Object statistics() { return tensor(kStatistics, Dtype::float32, sizes(layer_.queries, 1)); }
  Object unstored(Id id) { return tensor(id, Dtype::float32, sizes(layer_.queries, layer_.keys)); }
  Object number(Id id) { return tensor(id, Dtype::float32, {1, 1, 1, 1}); }

  /// An axis whose stride is `given` as 0 gets the one that it would have in a dense tensor.
  Object tensor(Id id, Dtype dtype, const Sizes& sizes, const Strides& given = {}) {
    Sizes strides{sizes[1] * sizes[2] * sizes[3], sizes[2] * sizes[3], sizes[3], 1};
    for (std::size_t axis = 0; axis < given.size(); ++axis)
      strides[axis] = given[axis] != 0 ? given[axis] : strides[axis];
    return keep(finished(kTensor, {{kTensorId, kInt64Type, std::int64_t{id}},
                                   {kTensorDtype, kDtypeType, type_of(dtype)},
                                   {kTensorAlignment, kInt64Type, kAlignment},
                                   numbers(kTensorSizes, sizes),
                                   numbers(kTensorStrides, strides),
                                   {kTensorIsByValue, kBoolType, id == kScale || id == kHiddenScore},
                                   {kTensorIsVirtual, kBoolType, id >= kScores}}));
  }

  Dtype dtype_;
  AttentionProblem layer_;
  alignas(kAlignment) float scale_;
  alignas(kAlignment) float hidden_score_ = -std::numeric_limits<float>::infinity();
};

}  // namespace

std::unique_ptr<LibraryRoutine> attention_routine(Device& device, const jit::LibraryProblem& problem, int alignment) {
  return std::make_unique<Attender>(device, problem, alignment);
}

}  // namespace jute::cuda
