/// Operators that rearrange a Var's elements in a fixed pattern: diagonals, grids, blocks and the like.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "ops/base/padding.h"

namespace jute {

/// A diagonal of the axes `dim1` and `dim2`, which becomes the last axis. A positive `offset` is above the main one.
Var diagonal(const Var& x, std::int64_t offset = 0, int dim1 = 0, int dim2 = 1);
/// Returns a matrix's diagonal, or for a vector the square matrix with that diagonal.
Var diag(const Var& x, std::int64_t offset = 0);
/// Broadcasts each vector over the grid that they span. An `indexing` of "xy" swaps the first two axes of "ij".
std::vector<Var> meshgrid(std::span<const Var> vectors, std::string_view indexing = "ij");
/// Every choice of one element from each vector, as rows in lexicographic order. A single vector gives itself.
Var cartesian_prod(std::span<const Var> vectors);
/// The matrix with `blocks` along its diagonal, and zeros elsewhere. A vector counts as a row.
Var block_diag(std::span<const Var> blocks);
/// Adds an axis at `dim`, with `on` at the index that x gives and `off` elsewhere. Without `classes` it syncs, to find
/// the largest index. The dtype is x's, or float32 if x is no float but `on` or `off` is.
Var one_hot(const Var& x, std::optional<std::int64_t> classes, int dim = -1, Scalar on = 1, Scalar off = 0);
/// Reverses the first lengths[b] elements along `seq_dim`, for each b along `batch_dim`.
Var reverse_sequence(const Var& x, const Var& lengths, int seq_dim, int batch_dim = 0);
/// Repeats slice i along `dim` counts[i] times. It syncs.
Var repeat_each(const Var& x, const Var& counts, int dim);
/// Puts gaps[k] elements of `fill` between neighbours along axis k. Gaps and axes are aligned at the right.
Var dilated(const Var& x, const Dims& gaps, const Var& fill);

/// [..., C * r * r, H, W] to [..., C, H * r, W * r], and back. The position within an r by r block is the minor part of
/// the channel index if `mode` is "CRD", and the major part if it is "DCR".
Var pixel_shuffle(const Var& x, std::int64_t factor, std::string_view mode = "CRD");
Var pixel_unshuffle(const Var& x, std::int64_t factor, std::string_view mode = "CRD");
/// Pads x [N, C, spatial...], and makes the position within each block the major part of the batch index; and back.
Var space_to_batch(const Var& x, const Dims& block, const Padding& padding = {});
Var batch_to_space(const Var& x, const Dims& block, const Padding& crops = {});

/// Tiles images [N, C, H, W] into one [C, rows, columns], with `per_row` in each row and `padding` around each.
Var make_grid(const Var& images, std::int64_t per_row = 8, std::int64_t padding = 2, Scalar pad_value = 0);

}  // namespace jute
