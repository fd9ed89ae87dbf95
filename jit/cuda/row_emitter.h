#pragma once

#include "jit/cuda/kernel_writer.h"

namespace jute::jit::cuda {

/// A kernel of several nests. A team of up to 512 threads, as many as suit the length of a row, takes each row through
/// all of them. A value with one element for each row stays in registers, and other locals in shared memory. Sums over
/// the rows are kept there too, and leave each block as a partial result.
[[nodiscard]] Step emit_rows(KernelWriter&& writer);

}  // namespace jute::jit::cuda
