/// Matmul through cuBLASLt. Its matrices are column-major, so it computes the transpose: right' times left'.
#include <algorithm>
#include <bit>
#include <climits>
#include <map>
#include <vector>

#include "jit/cuda/libraries.h"
#include "runtime/cuda/libraries/cublas_lt_api.h"
#include "runtime/cuda/libraries/routine.h"

namespace jute::cuda {
namespace {

using namespace lt;
using jit::MatmulProblem;

/// cuBLASLt's documentation advises this for an H100.
constexpr std::uint64_t kMostWorkspaceBytes = std::uint64_t{32} << 20;
constexpr int kMostAdvice = 4;

bool means_unsupported(int status) { return status == kNotSupported || status == kArchitectureMismatch; }

struct Api {
#define JUTE_DECLARE(name, symbol, ...) LibraryEntry<means_unsupported, __VA_ARGS__> name{#symbol};
  JUTE_CUBLAS_LT(JUTE_DECLARE)
#undef JUTE_DECLARE
};

const Api& api() {
  static const Api loaded = [] {
    Api entries;
    const jit::NvidiaLibrary& library = jit::nvidia_library(jit::Nvidia::cublas_lt);
#define JUTE_BIND(name, symbol, ...) library.bind(entries.name.attempt, #symbol);
    JUTE_CUBLAS_LT(JUTE_BIND)
#undef JUTE_BIND
    return entries;
  }();
  return loaded;
}

Object handle_for(const Device& device) {
  static auto* const handles = new std::map<int, Object>;  // Never destroyed, like the devices.
  if (!handles->contains(device.ordinal())) {
    Object handle = nullptr;
    api().create(&handle);
    handles->emplace(device.ordinal(), handle);
  }
  return handles->at(device.ordinal());
}

/// An attribute's value must have exactly the documented type, so callers name it.
template <class T, class Setter>
void set(const Setter& setter, const Descriptor& descriptor, int attribute, std::type_identity_t<T> value) {
  setter(descriptor.get(), attribute, &value, sizeof(T));
}

int type_of(Dtype dtype) {
  if (is_half(dtype)) return dtype == Dtype::float16 ? kFloat16 : kBfloat16;
  return dtype == Dtype::float32 ? kFloat32 : kFloat64;
}

/// Row-major matrices of `rows` and `columns`. The library's rows are the elements of a dense line.
Descriptor layout_of(const jit::LibraryProblem& problem, std::int64_t rows, std::int64_t columns,
                     const MatmulProblem::Operand& operand) {
  const std::int64_t batches = std::get<MatmulProblem>(problem.work).batches;
  if (std::max({rows, columns, operand.leading, batches}) > INT_MAX) throw Declined("a size needs more than 32 bits");
  Object made = nullptr;
  api().create_layout(&made, type_of(problem.dtype), operand.is_transposed ? rows : columns,
                      operand.is_transposed ? columns : rows, operand.leading);
  Descriptor layout(made, api().destroy_layout.attempt);
  if (batches > 1) {
    set<std::int32_t>(api().set_layout, layout, kBatches, static_cast<std::int32_t>(batches));
    set<std::int64_t>(api().set_layout, layout, kBatchStride, operand.batch_stride);
  }
  return layout;
}

Descriptor product_of(const jit::LibraryProblem& problem) {
  const auto& matmul = std::get<MatmulProblem>(problem.work);
  const bool is_double = problem.dtype == Dtype::float64;
  const int single = problem.dtype == Dtype::float32 && problem.allows_tf32 ? kInTf32 : kInFloat32;
  Object made = nullptr;
  api().create_product(&made, is_double ? kInFloat64 : single, is_double ? kFloat64 : kFloat32);
  Descriptor product(made, api().destroy_product.attempt);
  set<std::int32_t>(api().set_product, product, kTransformOfA, matmul.right.is_transposed ? kTransposed : kAsStored);
  set<std::int32_t>(api().set_product, product, kTransformOfB, matmul.left.is_transposed ? kTransposed : kAsStored);
  if (matmul.adds_bias || matmul.has_floor) {
    const int with_bias = matmul.has_floor ? kBiasThenRelu : kBias;
    set<std::uint32_t>(api().set_product, product, kEpilogue, matmul.adds_bias ? with_bias : kRelu);
  }
  return product;
}

Descriptor preference_for(Dtype dtype, int alignment) {
  Object made = nullptr;
  api().create_preference(&made);
  Descriptor preference(made, api().destroy_preference.attempt);
  set<std::uint64_t>(api().set_preference, preference, kMostWorkspace, kMostWorkspaceBytes);
  // The other schemes round the parts of a split sum to the result's type, which loses bits only if that is narrow.
  if (is_half(dtype)) set<std::uint32_t>(api().set_preference, preference, kReductionSchemes, kReduceInComputeType);
  for (const int attribute : {kAlignmentOfA, kAlignmentOfB, kAlignmentOfC, kAlignmentOfD}) {
    set<std::uint32_t>(api().set_preference, preference, attribute, alignment);
  }
  return preference;
}

class Matmul final : public LibraryRoutine {
 public:
  Matmul(Device& device, const jit::LibraryProblem& problem, int alignment)
      : handle_(handle_for(device)),
        dtype_(problem.dtype),
        matmul_(std::get<MatmulProblem>(problem.work)),
        product_(product_of(problem)),
        left_(layout_of(problem, matmul_.rows, matmul_.depth, matmul_.left)),
        right_(layout_of(problem, matmul_.depth, matmul_.columns, matmul_.right)),
        result_(layout_of(problem, matmul_.rows, matmul_.columns,
                          {false, matmul_.columns, matmul_.rows * matmul_.columns})) {
    // The heuristic does not read the bias: it takes the alignment of its address.
    if (matmul_.adds_bias) set_bias(alignment);
    int found = 0;
    advice_.resize(kMostAdvice);
    api().advise(handle_, product_.get(), right_.get(), left_.get(), result_.get(), result_.get(),
                 preference_for(dtype_, alignment).get(), kMostAdvice, advice_.data(), &found);
    advice_.resize(found);
    std::erase_if(advice_, [](const Advice& advice) { return advice.status != 0; });
  }

  int library_version() const override { return version_from(api().get_property); }

  std::size_t prepare_next() override {
    if (prepared_ == advice_.size()) throw Declined("no algorithm");
    return advice_[prepared_++].workspace_bytes;
  }

  bool takes(std::span<const std::int64_t> words) const override {
    if (matmul_.has_floor && (words.back() << (64 - (8 * size_of(dtype_)))) != 0) return false;
    return !matmul_.adds_bias || words[3] != words[2];  // A result of one row may have taken the bias's memory.
  }

  void launch(std::size_t rank, std::span<const std::int64_t> words, void* workspace, Stream stream) override {
    void* const left = std::bit_cast<void*>(words[0]);
    void* const right = std::bit_cast<void*>(words[1]);
    void* const result = std::bit_cast<void*>(words[2]);
    if (matmul_.adds_bias) set_bias(words[3]);
    const auto multiply = [&](auto one) {
      const decltype(one) zero = 0;
      api().multiply(handle_, product_.get(), &one, right, right_.get(), left, left_.get(), &zero, result,
                     result_.get(), result, result_.get(), &advice_[rank].algorithm, workspace,
                     advice_[rank].workspace_bytes, stream);
    };
    dtype_ == Dtype::float64 ? multiply(1.0) : multiply(1.0F);
  }

 private:
  void set_bias(std::int64_t address) {
    set<const void*>(api().set_product, product_, kBiasAddress, std::bit_cast<const void*>(address));
  }

  Object handle_;
  Dtype dtype_;
  MatmulProblem matmul_;
  Descriptor product_, left_, right_, result_;
  std::vector<Advice> advice_;
  std::size_t prepared_ = 0;
};

}  // namespace

std::unique_ptr<LibraryRoutine> matmul_routine(Device& device, const jit::LibraryProblem& problem, int alignment) {
  return std::make_unique<Matmul>(device, problem, alignment);
}

}  // namespace jute::cuda
