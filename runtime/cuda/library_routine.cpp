#include "runtime/cuda/library_routine.h"

namespace jute::cuda {

std::unique_ptr<LibraryRoutine> prepare_routine(Device& /*device*/, const jit::LibraryProblem& /*problem*/) {
  return nullptr;
}

}  // namespace jute::cuda
