#include "jit/ir/error.h"

#include <fmt/core.h>

namespace jute {

InternalError::InternalError(std::string_view what, std::source_location where)
    : std::logic_error(fmt::format("a bug in jute: {} ({}:{})", what, where.file_name(), where.line())) {}

}  // namespace jute
