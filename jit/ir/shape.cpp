#include "jit/ir/shape.h"

#include <fmt/format.h>

namespace jute {

std::string to_string(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape.begin(), shape.end(), ", ")); }

}  // namespace jute
