/// Writes a CUDA kernel of several nests, such as a softmax.
#pragma once

#include "jit/cuda/kernel_writer.h"

namespace jute::jit::cuda {

/// A team of up to 512 threads, as many as suit the length of a row, takes each row through all the nests. A value with
/// one element for each row stays in registers, and other locals stay in shared memory. Sums over the rows are kept
/// there too, and each block writes them out as a partial result.
[[nodiscard]] Step emit_rows(KernelWriter&& writer);

}  // namespace jute::jit::cuda
