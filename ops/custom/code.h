/// Operators that the user writes in C++ or CUDA, in the macro language of docs/custom-operators.md.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runtime/graph/opaque.h"
#include "runtime/graph/var.h"

namespace jute {

/// The source for one target: the CPU or CUDA.
struct CodeSource {
  std::string body;
  /// The source of each input's gradient. A missing or empty one stands for zero.
  std::vector<std::string> gradients = {};
  std::string header = {};
  /// Compiler arguments for this source alone. They come before the definition's.
  std::vector<std::string> options = {};
};

/// A mistake in the source raises only when the operator or its gradient runs.
struct CodeDefinition {
  CodeSource cpu, cuda = {};
  std::map<std::string, double> data = {};
  /// Compiler arguments. Only -I, -isystem, -D and -U have an effect.
  std::vector<std::string> options = {};
};

/// Records the user's operator. Its outputs start uninitialised. An output whose first size is -n gets room for n rows:
/// the code then sets its true shape, and this call syncs. Code that writes into an input gets a copy of it.
std::vector<Var> code(const std::shared_ptr<const CodeDefinition>& definition, const std::vector<Var>& inputs,
                      std::vector<TensorType> outputs);

/// The same, but the results start as copies of `outputs`. An input among `outputs` shares its result's memory.
std::vector<Var> code_over(const std::shared_ptr<const CodeDefinition>& definition, const std::vector<Var>& inputs,
                           const std::vector<Var>& outputs);

/// These forms also repoint each input that the code writes into, to its new value. It keeps its history. An input is
/// among `outputs` only if it is the same object.
std::vector<Var> code_in_place(const std::shared_ptr<const CodeDefinition>& definition, std::span<Var* const> inputs,
                               std::vector<TensorType> outputs);
std::vector<Var> code_over_in_place(const std::shared_ptr<const CodeDefinition>& definition,
                                    std::span<Var* const> inputs, std::span<Var* const> outputs);

/// Repoints `var` as a write into its memory would: it keeps its history. `value` has its dtype and shape.
void take_value(Var& var, const Var& value);

}  // namespace jute
