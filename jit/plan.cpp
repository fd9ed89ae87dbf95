#include "jit/plan.h"

namespace jute::jit {

Argument launch_part(const Index& index, std::int64_t scale) {
  const Index scaled = index * scale;
  Argument argument{scaled.constant()};
  for (const auto& [atom, factor] : scaled.terms()) {
    if (atom.kind == Atom::Kind::offset) argument.multiples.push_back({static_cast<int>(atom.id), factor});
  }
  return argument;
}

}  // namespace jute::jit
