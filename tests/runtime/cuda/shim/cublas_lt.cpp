/// A stand-in for cuBLASLt: D = epilogue(alpha * op(A) * op(B)), in column-major order.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "runtime/cuda/libraries/cublas_lt_api.h"
#include "tests/runtime/cuda/shim/library.h"
#include "tests/runtime/cuda/shim/refusal.h"

namespace shim {
namespace {

using namespace jute::cuda::lt;
using jute::cuda::Stream;

/// The time that the algorithm of each rank takes. The last is ahead by no more than noise.
constexpr std::array kMilliseconds{2.0F, 1.0F, 0.99F};

struct Layout {
  int type;
  std::int64_t rows, columns, leading;
  std::int32_t batches = 1;
  std::int64_t batch_stride = 0;

  /// Of the matrix as `transform` shows it.
  std::pair<std::int64_t, std::int64_t> sizes(int transform) const {
    return transform == kTransposed ? std::pair(columns, rows) : std::pair(rows, columns);
  }
  std::int64_t place(int transform, std::int64_t batch, std::int64_t row, std::int64_t column) const {
    if (transform == kTransposed) std::swap(row, column);
    return (batch * batch_stride) + row + (column * leading);
  }
  Tensor at(const void* data, bool is_tf32 = false) const {
    const Real half = type == kFloat16 ? Real::float16 : Real::bfloat16;
    return {data, type == kFloat32 ? Real::float32 : (type == kFloat64 ? Real::float64 : half), is_tf32};
  }
};

struct Product {
  int compute, scale_type;
  std::int32_t of_a = kAsStored, of_b = kAsStored;
  std::uint32_t epilogue = 1;
  const void* bias = nullptr;
};

struct Preference {
  std::uint64_t workspace_bytes = 0;
  std::uint32_t schemes = 0;
  std::array<std::uint32_t, 4> alignments{256, 256, 256, 256};
};

template <class T>
int assign(T& attribute, const void* value, std::size_t bytes) {
  if (bytes != sizeof(T)) return kRefused;
  std::memcpy(&attribute, value, bytes);
  return 0;
}

bool agree(const Product& product, const Layout& a, const Layout& b, const Layout& d) {
  const auto [rows, depth] = a.sizes(product.of_a);
  const bool is_double = d.type == kFloat64;
  return b.sizes(product.of_b) == std::pair(depth, d.columns) && rows == d.rows && a.batches == d.batches &&
         b.batches == d.batches && a.type == d.type && b.type == d.type &&
         (product.compute == kInFloat64) == is_double && product.scale_type == (is_double ? kFloat64 : kFloat32) &&
         (product.compute != kInTf32 || d.type == kFloat32);
}

template <class T>
T& as(Object object) {
  return *static_cast<T*>(object);
}

template <class T>
int destroy(Object object) {
  delete static_cast<T*>(object);
  return 0;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

#define JUTE_DECLARE(name, symbol, ...) int symbol(__VA_ARGS__);
JUTE_CUBLAS_LT(JUTE_DECLARE)

int cublasLtGetProperty(int /*property*/, int* value) {
  *value = static_cast<int>(setting("JUTE_SHIM_LIBRARY_VERSION", 1));
  return 0;
}

int cublasLtCreate(Object* handle) {
  if (const int status = planted_status(__func__)) return status;
  *handle = handle;
  return 0;
}

int cublasLtMatrixLayoutCreate(Object* layout, int type, std::uint64_t rows, std::uint64_t columns,
                               std::int64_t leading) {
  if (std::cmp_less(leading, rows)) return kRefused;
  *layout = new Layout{type, static_cast<std::int64_t>(rows), static_cast<std::int64_t>(columns), leading};
  return 0;
}

int cublasLtMatrixLayoutSetAttribute(Object layout, int attribute, const void* value, std::size_t bytes) {
  if (attribute == kBatches) return assign(as<Layout>(layout).batches, value, bytes);
  return attribute == kBatchStride ? assign(as<Layout>(layout).batch_stride, value, bytes) : kRefused;
}

int cublasLtMatmulDescCreate(Object* product, int compute, int scale_type) {
  *product = new Product{compute, scale_type};
  return 0;
}

int cublasLtMatmulDescSetAttribute(Object product, int attribute, const void* value, std::size_t bytes) {
  switch (attribute) {
    case kTransformOfA: return assign(as<Product>(product).of_a, value, bytes);
    case kTransformOfB: return assign(as<Product>(product).of_b, value, bytes);
    case kEpilogue: return assign(as<Product>(product).epilogue, value, bytes);
    case kBiasAddress: return assign(as<Product>(product).bias, value, bytes);
    default: return kRefused;
  }
}

int cublasLtMatmulPreferenceCreate(Object* preference) {
  *preference = new Preference;
  return 0;
}

int cublasLtMatmulPreferenceSetAttribute(Object preference, int attribute, const void* value, std::size_t bytes) {
  if (attribute == kMostWorkspace) return assign(as<Preference>(preference).workspace_bytes, value, bytes);
  if (attribute == kReductionSchemes) {
    trace("limit the reduction schemes");
    return assign(as<Preference>(preference).schemes, value, bytes);
  }
  return assign(as<Preference>(preference).alignments.at(attribute - kAlignmentOfA), value, bytes);
}

int cublasLtMatrixLayoutDestroy(Object layout) { return destroy<Layout>(layout); }
int cublasLtMatmulDescDestroy(Object product) { return destroy<Product>(product); }
int cublasLtMatmulPreferenceDestroy(Object preference) { return destroy<Preference>(preference); }

/// An algorithm is the alignments that it was promised, of A, B, C, D and the bias, and then its rank. Each needs more
/// workspace than the one before.
int cublasLtMatmulAlgoGetHeuristic(Object /*handle*/, Object product, Object a, Object b, Object /*c*/, Object d,
                                   Object preference, int room, Advice* advice, int* found) {
  trace("advise");
  if (const int status = planted_status(__func__)) return status;
  if (!agree(as<Product>(product), as<Layout>(a), as<Layout>(b), as<Layout>(d))) return kRefused;
  const auto& [workspace_bytes, schemes, alignments] = as<Preference>(preference);
  const auto bias = std::bit_cast<std::uint64_t>(as<Product>(product).bias) | 256;
  *found = setting("JUTE_SHIM_DECLINE", 0) != 0 ? 0 : std::min<int>(room, kMilliseconds.size());
  for (std::uint64_t rank = 0; std::cmp_less(rank, *found); ++rank) {
    advice[rank] = {{alignments[0], alignments[1], alignments[2], alignments[3], bias & -bias, rank},
                    std::min<std::size_t>(workspace_bytes, kLibraryWorkspaceBytes << rank)};
  }
  return 0;
}

int cublasLtMatmul(Object /*handle*/, Object described, const void* alpha, const void* a_data, Object a_layout,
                   const void* b_data, Object b_layout, const void* beta, const void* c_data, Object /*c_layout*/,
                   void* d_data, Object d_layout, const Algorithm* algorithm, void* workspace,
                   std::size_t workspace_bytes, Stream stream) {
  if (const int status = planted_status(__func__)) return status;
  const Product product = as<Product>(described);
  const Layout a = as<Layout>(a_layout), b = as<Layout>(b_layout), d = as<Layout>(d_layout);
  const Real scale = product.scale_type == kFloat64 ? Real::float64 : Real::float32;
  const std::array<const void*, 5> addresses{a_data, b_data, c_data, d_data, product.bias};
  const bool keeps_its_promises = std::equal(addresses.begin(), addresses.end(), algorithm->begin(), is_aligned);
  if (!keeps_its_promises || Tensor{beta, scale}.get(0) != 0 || !is_aligned(workspace, 256) ||
      !is_live(0, workspace, workspace_bytes)) {
    return kRefused;
  }
  const bool is_tf32 = product.compute == kInTf32;
  const std::uint64_t rank = (*algorithm)[addresses.size()];
  trace("multiply{}{}{}{}", is_tf32 ? " tf32" : "", (product.epilogue & kBias) != 0 ? " bias" : "",
        (product.epilogue & kRelu) != 0 ? " relu" : "", rank > 0 ? fmt::format(" rank {}", rank) : "");
  return enqueue_work(stream, [=, factor = Tensor{alpha, scale}.get(0)] {
    clock_milliseconds += kMilliseconds.at(rank);
    for (std::int64_t number = 0; number < d.batches * d.rows * d.columns; ++number) {
      const std::int64_t row = number % d.rows, column = number / d.rows % d.columns,
                         batch = number / d.rows / d.columns;
      double sum = 0;
      for (std::int64_t k = 0; k < a.sizes(product.of_a).second; ++k) {
        sum += a.at(a_data, is_tf32).get(a.place(product.of_a, batch, row, k)) *
               b.at(b_data, is_tf32).get(b.place(product.of_b, batch, k, column));
      }
      sum = (factor * sum) + ((product.epilogue & kBias) != 0 ? d.at(product.bias).get(row) : 0);
      d.at(d_data).set(d.place(kAsStored, batch, row, column),
                       (product.epilogue & kRelu) != 0 ? std::fmax(sum, 0) : sum);
    }
  });
}
}
#pragma GCC visibility pop

}  // namespace shim
