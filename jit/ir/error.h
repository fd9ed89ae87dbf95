/// The exceptions that jute throws. A caller's mistakes are named after the Python exceptions that they become.
#pragma once

#include <source_location>
#include <stdexcept>
#include <string_view>

namespace jute {

struct ValueError : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

struct TypeError : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

struct IndexError : std::out_of_range {
  using std::out_of_range::out_of_range;
};

struct OverflowError : std::overflow_error {
  using std::overflow_error::overflow_error;
};

struct MemoryError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A broken invariant. No input should lead here.
struct InternalError : std::logic_error {
  explicit InternalError(std::string_view what, std::source_location where = std::source_location::current());
};

/// Throws InternalError unless the invariant holds.
inline void ensure(bool holds, std::string_view invariant,
                   std::source_location where = std::source_location::current()) {
  if (!holds) throw InternalError(invariant, where);
}

namespace jit {

/// A source that does not compile, or an object that does not link.
struct CompileError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace jit
}  // namespace jute
