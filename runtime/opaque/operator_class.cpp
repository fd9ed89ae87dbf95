#include "runtime/opaque/operator_class.h"

#include "runtime/process/lock.h"

namespace jute {

const jit::CustomKernel& OperatorClass::class_kernel(jit::Language language) {
  const GraphLock lock;
  if (!class_kernels_.contains(language)) class_kernels_.emplace(language, jit::class_kernel(source_, language));
  return class_kernels_.at(language);
}

const jit::CustomKernel& OperatorClass::run_kernel(jit::Language language, const std::string& key, bool is_large) {
  const GraphLock lock;
  const std::tuple variant(language, key, is_large);
  if (!run_kernels_.contains(variant)) run_kernels_.emplace(variant, jit::run_kernel(source_, language, key, is_large));
  return run_kernels_.at(variant);
}

}  // namespace jute
