#include "jit/cpu/compensation.h"

#include <algorithm>
#include <utility>

#include "jit/cpu/abi.h"
#include "jit/ir/sizes.h"

namespace jute::jit {
namespace {

/// With this many buckets, hash collisions are too rare to look like a crowded cell.
constexpr std::int64_t kBucketsPerSample = 8;
constexpr std::int64_t kMostBuckets = std::int64_t{1} << 30;

/// Returns the axes that samples must cover. A step along any other axis moves all terms alike, so one coordinate on it
/// represents all.
Axes axes_to_sample(const Nest& nest, const Dependence& dependence) {
  Axes axes = nest.reduced;
  for (const auto& [atom, factor] : nest.stores[0].index.terms()) {
    if (atom.kind != Atom::Kind::coordinate) axes.bits |= dependence.of(atom).bits;
  }
  return axes;
}

std::int64_t points_along(const Nest& nest, Axes axes) {
  std::int64_t points = 1;
  for (int axis = 0; axis < nest.rank(); ++axis) points *= axes.has(axis) ? nest.extents[axis] : 1;
  return points;
}

void emit_survey(LoopBuilder& builder, const Nest& nest, PointEmitter& points, const Code& survey, Axes axes,
                 std::int64_t samples, std::int64_t buckets, std::int64_t parts) {
  const auto count_sample = [&](const Code& sample) {
    const Code term = builder.define_mutable("Int", "term", code("Survey::term_of({0})", sample));
    for (int axis = nest.rank(); axis-- > 0;) {
      points.set_coordinate(axis, literal(0));
      if (!axes.has(axis)) continue;
      const Code extent = builder.size(nest.extents[axis]);
      points.set_coordinate(axis, builder.define("Int", "j", code("{0} % {1}", term, extent)));
      builder.assign(term, code("{0} / {1}", term, extent));
    }
    points.set_lanes({.counts = {literal(1)}, .masks = {code("first_lanes(1)")}});
    // Each partial result has cells of its own.
    const Code part = code("{0} * {1} / {2}", sample, builder.size(parts), builder.size(samples));
    builder.run(
        code("{0}->count({1}, {2}, {3})", survey, points.scalar(nest.stores[0].index), part, builder.size(buckets)));
  };
  builder.branch(code("{0} != nullptr && {0}->once.claim()", survey), LoopBuilder::kEveryAxis, [&] {
    builder.for_loop("sample", literal(0), builder.size(samples), literal(1), LoopBuilder::kEveryAxis, count_sample);
    builder.run(code("{0}->once.finish()", survey));
  });
}

}  // namespace

bool may_crowd_a_cell(const Program& program, const Nest& nest) {
  const Store& store = nest.stores[0];
  if (!nest.scatter || store.combine != Combine::add || program[store.value].dtype != Dtype::float32) return false;
  // Unless one of these holds, only overlapping windows add to the same cell, as in the gradient of a pool, and they
  // are few.
  bool piles_up =
      store.index.divides() || store.index.mentions([](const Atom& atom) { return atom.kind == Atom::Kind::data; });
  for (int axis = 0; axis < nest.rank(); ++axis) piles_up |= !nest.is_tiny(axis) && !store.index.mentions(axis);
  return piles_up && !nest.reduced.empty();
}

CompensationCode emit_compensation(LoopBuilder& builder, const Program& program, const Nest& nest, PointEmitter& points,
                                   Step& step) {
  const ValueId target = nest.stores[0].value;
  const PartialReduction* partials = step.partial_reductions.empty() ? nullptr : step.partial_reductions.data();
  const std::int64_t parts = partials != nullptr ? partials->parts : 1;
  const Axes sampled = axes_to_sample(nest, points.dependence());
  const std::int64_t samples = points_along(nest, sampled) / abi::kTermsPerSample;
  const std::int64_t buckets = std::min(samples * kBucketsPerSample, kMostBuckets);

  // The source is the same for every size. With few terms these addresses stay null, and the kernel skips the survey.
  Argument survey, pages, errors;
  if (points_along(nest, nest.reduced) >= abi::kTermsPerSample * abi::kSamplesInCrowdedCell) {
    const std::int64_t cells = program[target].shape.numel() * parts;
    const std::int64_t page_count = ceil_div(cells, abi::kCellsPerErrorPage);
    const auto take = [&](std::int64_t bytes) {
      return Argument{std::exchange(step.workspace_bytes, step.workspace_bytes + round_up(bytes, kCacheLineBytes)),
                      Argument::Base::workspace};
    };
    survey = take(abi::kSurveyHeadBytes + buckets);
    pages = take(page_count);
    errors = take(page_count * abi::kCellsPerErrorPage * size_of(Dtype::float32));
    step.zeroing = {survey, errors.constant - survey.constant};
  }

  builder.need("compensated");
  const Code survey_code = builder.pointer("Survey*", survey);
  emit_survey(builder, nest, points, survey_code, sampled, samples, buckets, parts);
  const Code cells_code = builder.pointer(
      "f32*", partials != nullptr ? partials->partials : Argument{.base = Argument::Base::value, .id = target});
  const Code errors_code = builder.pointer("f32*", errors), pages_code = builder.pointer("Once*", pages);
  return {
      builder.define("bool", "is_crowded", code("__builtin_expect(Survey::finds_crowding({0}), 0)", survey_code)),
      builder.define("Compensation", "sums", code("Compensation({0}, {1}, {2})", cells_code, errors_code, pages_code))};
}

}  // namespace jute::jit
