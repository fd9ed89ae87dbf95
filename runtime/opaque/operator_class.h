/// An operator that the user has written as a C++ class.
#pragma once

#include <map>
#include <string>
#include <tuple>
#include <utility>

#include "jit/custom/operator_source.h"

namespace jute {

/// The class's files, and the kernels that have been made of them. Nothing is parsed or compiled before it is needed:
/// a library declares all its operators when it is imported, and some may need what this machine lacks. Thread-safe.
class OperatorClass {
 public:
  explicit OperatorClass(jit::OperatorSource source) : source_(std::move(source)) {}

  const jit::OperatorSource& source() const { return source_; }
  const jit::CustomKernel& class_kernel(jit::Language language);
  const jit::CustomKernel& run_kernel(jit::Language language, const std::string& key, bool is_large);

 private:
  const jit::OperatorSource source_;
  std::map<jit::Language, jit::CustomKernel> class_kernels_;
  std::map<std::tuple<jit::Language, std::string, bool>, jit::CustomKernel> run_kernels_;
};

}  // namespace jute
