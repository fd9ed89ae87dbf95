#include "sparse_product_op.h"

#include "var.h"

namespace jittor {

#ifndef JIT

SparseProductOp::SparseProductOp(Var* starts, Var* columns, Var* weights, Var* dense)
    : starts(starts), columns(columns), weights(weights), dense(dense) {
  ASSERTop(dense->shape.size(), ==, 2);
  ASSERTop(weights->num, ==, columns->num);
  ASSERT(starts->dtype() == columns->dtype() && weights->dtype() == dense->dtype());
  flags.set(NodeFlags::_cpu);
  flags.set(NodeFlags::_cuda);
  product = create_output({starts->num - 1, dense->shape[1]}, dense->dtype());
}

void SparseProductOp::jit_prepare(JK& jk) {
  add_jit_define(jk, "T", dense->dtype());
  add_jit_define(jk, "Index", columns->dtype());
}

#elif defined(JIT_cpu)

void SparseProductOp::jit_run() {
  const index_t rows = product->shape[0], width = product->shape[1];
  const Index *start = starts->ptr<Index>(), *column = columns->ptr<Index>();
#pragma omp parallel for
  for (index_t row = 0; row < rows; ++row) {
    T* __restrict__ sums = product->ptr<T>() + row * width;
    for (index_t k = 0; k < width; ++k) sums[k] = 0;
    for (Index edge = start[row]; edge < start[row + 1]; ++edge) {
      const T weight = weights->ptr<T>()[edge], *terms = dense->ptr<T>() + column[edge] * width;
      for (index_t k = 0; k < width; ++k) sums[k] += weight * terms[k];
    }
  }
}

#else

/// A block takes a row, and its threads take the columns.
__global__ void multiply(const Index* start, const Index* column, const T* weight, const T* dense, T* product,
                         index_t width) {
  const index_t row = blockIdx.x;
  for (index_t k = threadIdx.x; k < width; k += blockDim.x) {
    T sum = 0;
    for (Index edge = start[row]; edge < start[row + 1]; ++edge) sum += weight[edge] * dense[column[edge] * width + k];
    product[row * width + k] = sum;
  }
}

void SparseProductOp::jit_run() {
  const index_t rows = product->shape[0], width = product->shape[1];
  // clang-format off
  multiply<<<rows, 32>>>(starts->ptr<Index>(), columns->ptr<Index>(), weights->ptr<T>(), dense->ptr<T>(),
                         product->ptr<T>(), width);
  // clang-format on
}

#endif

}  // namespace jittor
