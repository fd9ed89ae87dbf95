/// Operators that the user writes in C++ or CUDA, in the macro language of docs/custom-operators.md.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "runtime/graph/opaque.h"

namespace jute {

/// For one kind of processor.
struct CodeSource {
  std::string body;
  /// For each input. A missing or empty one stands for zero.
  std::vector<std::string> gradients = {};
  std::string header = {};
};

/// It is read, and compiled, when the operator or its gradient runs. So that is where a mistake in it raises.
struct CodeDefinition {
  CodeSource cpu, cuda = {};
  std::map<std::string, double> data = {};
  /// A compiler's arguments. Only -I, -D and -U have an effect.
  std::vector<std::string> options = {};
};

/// The outputs start with any bits. A first size of -n makes room for n rows: the code then sets the true shape, and
/// this call waits for it.
std::vector<Var> code(const std::shared_ptr<const CodeDefinition>& definition, const std::vector<Var>& inputs,
                      std::vector<TensorType> outputs);

/// The results start as copies of `outputs`. An input that is also one of those shares its result's memory.
std::vector<Var> code_over(const std::shared_ptr<const CodeDefinition>& definition, const std::vector<Var>& inputs,
                           const std::vector<Var>& outputs);

}  // namespace jute
