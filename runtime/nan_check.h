/// The check behind the flag check_nan.
#pragma once

#include <stdexcept>

#include "runtime/record.h"

namespace jute {

struct FloatingPointError : std::domain_error {
  using std::domain_error::domain_error;
};

/// Computes `result`, which `operation` has just recorded, and throws FloatingPointError with the user's line if it
/// holds a NaN though no operand does.
void check_for_new_nan(const Operation& operation, const Var& result, const Operands& operands);

}  // namespace jute
