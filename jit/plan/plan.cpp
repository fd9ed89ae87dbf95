#include "jit/plan/plan.h"

#include <algorithm>
#include <unordered_set>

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
  if (zeroing) visit(zeroing->start);
  const auto visit_all = [&](std::vector<Argument>& arguments) { std::ranges::for_each(arguments, std::cref(visit)); };
  for (Call& call : calls) visit_all(call.arguments);
  for (PartialReduction& reduction : partial_reductions) {
    visit(reduction.partials);
    visit(reduction.result);
  }
  for (LibraryCall& library : libraries) {
    visit_all(library.arguments);
    for (Call& call : library.then) visit_all(call.arguments);
  }
  if (packing) {
    visit(packing->weight);
    visit(packing->workspace);
  }
}

std::vector<KernelSource> sources_of(const Plan& plan) {
  std::vector<KernelSource> sources;
  std::unordered_set<std::string_view> seen;
  const auto add = [&](std::string_view source, std::int64_t compile_cost) {
    if (!source.empty() && seen.insert(source).second) sources.push_back({source, compile_cost});
  };
  for (const Step& step : plan.steps) {
    for (const Call& call : step.calls) add(call.source, call.compile_cost());
    for (const LibraryCall& library : step.libraries) {
      for (const Call& call : library.then) add(call.source, call.compile_cost());
    }
    add(step.epilogue, std::ssize(step.epilogue));
  }
  return sources;
}

std::size_t interruptible_steps(const std::vector<Step>& steps) {
  std::int64_t work = 0;
  for (std::size_t count = steps.size(); count > 0; --count) {
    for (const Call& call : steps[count - 1].calls) work += std::min(call.work, kLongWork + 1);
    if (work > kLongWork) return count;
  }
  return 0;
}

}  // namespace jute::jit
