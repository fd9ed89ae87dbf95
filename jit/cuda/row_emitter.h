/// Writes a CUDA kernel of several nests, such as a softmax.
#pragma once

#include "jit/cuda/kernel_writer.h"

namespace jute::jit::cuda {

/// A team of up to 512 threads, as many as suit the length of a row, takes each row through all the nests. A value with
/// one element for each row stays in a register. If the team covers the row in one step, so do the values that
/// choose_row_registers picks. Other locals and sums over the rows stay in shared memory, and each block writes its
/// sums out as a partial result.
///
/// Rows of all lengths have one source. For a row of several steps, a test at launch makes each step fill those
/// registers from memory, and store them there again.
[[nodiscard]] Step emit_rows(KernelWriter&& writer);

}  // namespace jute::jit::cuda
