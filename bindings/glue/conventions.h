/// Jittor's conventions for arguments and results, where several files of operators share them.
#pragma once

#include <string_view>
#include <utility>

#include "bindings/glue/casters.h"
#include "ops/reduce/reduce.h"

namespace jute::python {

/// Jittor takes `keepdims` under two names.
inline KeepDims either(Flag keepdims, Flag keepdim) { return keepdims ? keepdims : keepdim; }

/// Returns a size for each of `axes` spatial axes. One given size stands for all.
Dims for_each_axis(std::string_view op, const Dims& given, int axes);

/// Whether an argument is a list or a tuple of Vars. PyTorch takes one where it takes any number of tensors.
inline bool lists_vars(nb::handle given) {
  return (PyList_Check(given.ptr()) || PyTuple_Check(given.ptr())) && nb::len(given) > 0 &&
         handle_of(given[0]) != nullptr;
}

/// Jittor's operators differ in the order of their two results.
inline std::pair<Var, Var> values_first(const Found& found) { return {found.values.alias(), found.indices}; }
inline std::pair<Var, Var> indices_first(const Found& found) { return {found.indices, found.values.alias()}; }

}  // namespace jute::python
