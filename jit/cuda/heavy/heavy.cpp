#include "jit/cuda/heavy/heavy.h"

#include <memory>
#include <optional>
#include <utility>

#include "jit/cuda/heavy/step_builder.h"
#include "jit/ir/error.h"

namespace jute::jit {
namespace {

Argument address_of(ValueId value, const Index& index, Dtype dtype) {
  Argument address = launch_part(index, size_of(dtype));
  address.base = Argument::Base::value;
  address.id = value;
  return address;
}

/// Matches an epilogue against what cuBLASLt can fuse, by peeling operations off from its store down to the product.
class EpilogueMatcher {
 public:
  EpilogueMatcher(const Program& program, const Nest& nest)
      : program_(program), nest_(nest), rest_(nest.stores[0].expr) {}

  /// Peels off a maximum with a scalar, and returns the word that holds the scalar.
  std::optional<Argument> take_floor() {
    const Expr* floor = take(Prim::maximum, [](const Expr& expr) { return expr.kind == Expr::Kind::scalar; });
    if (floor == nullptr) return std::nullopt;
    const Value& scalar = program_[floor->value];
    Argument word{scalar.constant.value_or(0)};
    if (!scalar.constant) word.multiples.push_back({scalar.first_argument, 1});
    return word;
  }

  /// Peels off the addition of one dense row to every row, and returns that row's address.
  std::optional<Argument> take_bias(ValueId product) {
    const Index column = coordinates_of(nest_.extents)[1];
    const Expr* bias = take(Prim::add, [&](const Expr& expr) {
      const auto varies = [](const Atom& atom) { return atom.kind != Atom::Kind::offset; };
      return is_plain_load(expr) && expr.value != product && !expr.index.divides() &&
             !(expr.index - column).mentions(varies);
    });
    return bias != nullptr ? std::optional(address_of(bias->value, bias->index, bias->dtype)) : std::nullopt;
  }

  /// Whether only a load of the product is left, and the store has the product's layout.
  bool ends_at(ValueId product) const {
    const Index point = flatten(coordinates_of(nest_.extents), nest_.extents);
    const Expr& expr = nest_.exprs[rest_];
    const Store& store = nest_.stores[0];
    return is_plain_load(expr) && expr.value == product && expr.index == point && store.index == point &&
           store.guard == kNoExpr && !store.combine;
  }

 private:
  static bool is_plain_load(const Expr& expr) { return expr.kind == Expr::Kind::load && expr.guard == kNoExpr; }

  template <class Test>
  const Expr* take(Prim prim, Test is_wanted) {
    const Expr& expr = nest_.exprs[rest_];
    for (int side = 0; side < 2 && expr.kind == Expr::Kind::apply && expr.prim == prim; ++side) {
      if (!is_wanted(nest_.exprs[expr.operands[side]])) continue;
      rest_ = expr.operands[1 - side];
      return &nest_.exprs[expr.operands[side]];
    }
    return nullptr;
  }

  const Program& program_;
  const Nest& nest_;
  ExprId rest_;
};

}  // namespace

Step schedule_heavy_on_cuda(const HeavyNode& node, const CudaTarget& target, bool use_tensorcore) {
  using namespace cuda_heavy;
  StepBuilder builder(node.dtype, target, use_tensorcore);
  switch (node.operation.kind) {
    case Kind::matmul: schedule_matmul(node, builder); break;
    case Kind::convolution:
    case Kind::convolution_image_gradient:
    case Kind::convolution_weight_gradient: schedule_convolution(node, builder); break;
    case Kind::attention: schedule_attention(node, builder); break;
    case Kind::attention_gradient: schedule_attention_gradient(node, builder); break;
    case Kind::scan: schedule_scan(node, builder); break;
    case Kind::sort: schedule_sort(node, builder); break;
    default: throw InternalError("only heavy nodes have schedules of their own");
  }
  return std::move(builder).finish();
}

void offer_epilogue_to_library(Step& step, const Program& program, const FusedKernel& kernel) {
  const Nest& nest = kernel.nests[0].nest;
  if (step.libraries.empty() || nest.stores.size() != 1 || nest.rank() != 2) return;
  LibraryCall call = step.libraries[0];
  LibraryProblem problem = *call.problem;
  auto* matmul = std::get_if<MatmulProblem>(&problem.work);
  if (matmul == nullptr || matmul->batches != 1) return;

  EpilogueMatcher matcher(program, nest);
  // cuBLASLt does not promise that its ReLU keeps a NaN, so it is used only where the user has chosen speed by allowing
  // TF32.
  const std::optional<Argument> floor = problem.allows_tf32 ? matcher.take_floor() : std::nullopt;
  const std::optional<Argument> bias = matcher.take_bias(*kernel.heavy);
  if (!matcher.ends_at(*kernel.heavy)) return;

  matmul->adds_bias = bias.has_value();
  matmul->has_floor = floor.has_value();
  call.arguments.back() = address_of(nest.stores[0].value, 0, problem.dtype);
  if (bias) call.arguments.push_back(*bias);
  if (floor) call.arguments.push_back(*floor);
  call.problem = std::make_shared<const LibraryProblem>(problem);
  call.end_call = step.calls.size();
  step.libraries.insert(step.libraries.begin(), std::move(call));
}

}  // namespace jute::jit
