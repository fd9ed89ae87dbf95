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

void Step::each_argument(const std::function<void(Argument&)>& visit) {
  if (copy) {
    visit(copy->from);
    visit(copy->to);
  }
  for (Call& call : calls) {
    for (Argument& argument : call.arguments) visit(argument);
  }
  for (Fold& fold : folds) {
    visit(fold.partials);
    visit(fold.result);
  }
}

}  // namespace jute::jit
