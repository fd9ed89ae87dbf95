/// Reads the constructors of an operator class from its header. C++ cannot tell their parameters' names or defaults.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace jute::jit {

struct ClassDeclaration {
  struct Parameter {
    /// The last two may be empty.
    std::string type, name, default_value;
  };
  struct Constructor {
    int line;
    /// The text between its parentheses.
    std::string signature;
    std::vector<Parameter> parameters;
  };

  std::string name;
  std::vector<Constructor> constructors;
};

/// Finds the class of the operator `op`, which is SparseProductOp for "sparse_product", in any case of its letters.
/// Throws ValueError, which starts with `file`, if `header` does not define it.
ClassDeclaration class_of(std::string_view op, std::string_view header, std::string_view file);

}  // namespace jute::jit
