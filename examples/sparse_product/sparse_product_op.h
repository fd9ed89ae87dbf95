/// The product of a sparse matrix, in compressed rows, and a dense one.
#pragma once

#include "op.h"

namespace jittor {

struct SparseProductOp : Op {
  /// Row r holds `weights[e]` in column `columns[e]`, for each e from `starts[r]` up to `starts[r + 1]`.
  SparseProductOp(Var* starts, Var* columns, Var* weights, Var* dense);

  const char* name() const override { return "sparse_product"; }
  DECLARE_jit_run;

  Var *starts, *columns, *weights, *dense, *product;
};

}  // namespace jittor
