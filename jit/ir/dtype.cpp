#include "jit/ir/dtype.h"

namespace jute {

std::optional<Dtype> dtype_named(std::string_view name) {
  for (const DtypeInfo& row : kDtypes) {
    if (row.name == name) return row.id;
  }
  return std::nullopt;
}

}  // namespace jute
