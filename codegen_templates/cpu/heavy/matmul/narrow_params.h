/// The arguments of the narrow matmul kernel, which jit/cpu/heavy/narrow_matmul.cpp fills in.
#pragma once

#include "codegen_templates/cpu/heavy/matmul/matmul_params.h"

namespace jute::abi {

/// How many lines are decoded at a time.
constexpr Int kStagedLines = 16;

enum class NarrowMode : Int {
  /// Decodes into registers, for one row. The lines must be columns, and their spans whole vectors that share a scale.
  one_row,
  /// Decodes into the scratch, and multiplies by that as it lies.
  few_rows,
  /// Decodes into the scratch, packs that, and multiplies in register tiles.
  tiles,
  /// Rounds the left operand into the workspace, for `byte_dots`. A task is a row.
  round_left,
  /// Multiplies the codes themselves by the rounded left operand. The lines must be columns, and the codes and
  /// scales dense.
  byte_dots,
};

/// The vectors of columns in a tile of `byte_dots`.
constexpr Int kByteDotVectors = 2;

/// A group of a row of the left operand, beside its bytes.
struct RoundedGroup {
  float scale;
  /// What the codes' zero point adds to the group's dot product with any line.
  int offset;
};

/// The steps from one line to the next, one group to the next, and one code to the next.
struct CodeStrides {
  Int line, group, code;
};

/// What lies where in a right operand of jit/ir/narrow_product.h.
struct NarrowLayout {
  CodeStrides codes, zero, scale;
  /// The codes of a group. A byte with two weights counts once.
  Int span;
  /// How far ahead of a code that is read another is prefetched.
  Int ahead;
};

/// The kernel's first words are the result, the left operand, the workspace, and the words and layout of NarrowWeights.
struct NarrowParams {
  NarrowMode mode;
  ProductCuts cuts;
  MatrixStrides left;
  /// Whether the lines are the right operand's columns, and not its rows.
  Int lines_are_columns;
  /// Of the decoded lines in the scratch, in elements. The packed right operand is at 0.
  Int staged_offset, staged_stride;
  /// The groups of a line.
  Int groups;
};

}  // namespace jute::abi
