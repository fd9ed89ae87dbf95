#include "jit/cuda/nest_emitter.h"

#include <fmt/core.h>

#include <algorithm>

#include "jit/cuda/scalar_code.h"

namespace jute::jit::cuda {
namespace {

Code times(Code factor, int count) {
  return count == 1 ? factor : code("{0} * {1}", std::move(factor), literal(count));
}

Code call(std::string function, Code first, std::vector<Code> rest) {
  rest.insert(rest.begin(), std::move(first));
  for (std::size_t position = 0; position < rest.size(); ++position) {
    function += fmt::format("{}{{{}}}", position == 0 ? "(" : ", ", position);
  }
  return {function + ")", std::move(rest)};
}

}  // namespace

NestEmitter::NestEmitter(LoopBuilder& builder, const Program& program, const Nest& nest, const NestSchedule& schedule,
                         const KernelMemory& memory)
    : builder_(builder),
      program_(program),
      nest_(nest),
      schedule_(schedule),
      points_(builder, program, nest, memory, schedule.vector_axis) {}

// Loops

NestEmitter::Box NestEmitter::box(Axes axes) {
  Box box{{}, 1, {}, {}};
  for (int axis = 0; axis < nest_.rank(); ++axis) {
    if (axes.has(axis) && axis != schedule_.vector_axis) box.axes.push_back(axis);
  }
  if (axes.has(schedule_.vector_axis)) box.axes.push_back(schedule_.vector_axis);
  for (const int axis : box.axes) {
    box.count *= nest_.extents[axis];
    if (axis == box.axes.front()) continue;
    box.divisors.emplace_back(builder_, nest_.extents[axis], nest_.is_tiny(axis), builder_.size_type() == "i64");
  }
  box.end = builder_.size(box.count);
  return box;
}

ThreadPoint NestEmitter::locate(ThreadPoint outer, const Box& box, const Code& number) {
  Code rest = outer.number = number;
  for (std::size_t position = box.divisors.size(); position > 0; --position) {
    const Divisor& divisor = box.divisors[position - 1];
    Code quotient = builder_.define(builder_.size_type(), "q", divisor.quotient(rest));
    outer.coordinates[box.axes[position]] =
        builder_.define(builder_.size_type(), "k", divisor.remainder(rest, quotient));
    rest = std::move(quotient);
  }
  if (!box.axes.empty()) outer.coordinates[box.axes.front()] = std::move(rest);
  return outer;
}

std::optional<Code> NestEmitter::fits_packs() {
  if (schedule_.width == 1) return std::nullopt;
  Code test = builder_.word("bool", {schedule_.fills_packs ? 1 : 0});
  for (const Access& access : accesses_of(nest_)) {
    if (!points_.is_packed(access)) continue;
    test = builder_.define(
        "bool", "fits",
        code(fmt::format("{{0}} && is_aligned<{}>({{1}})", schedule_.width), test, points_.base(access)));
  }
  return test;
}

void NestEmitter::each_width(const std::optional<Code>& fits, const std::function<void(int)>& body) {
  if (!fits) return builder_.block("single points", [&] { body(1); });
  only_if(fits, [&] { body(schedule_.width); });
  only_if(code("!{0}", *fits), [&] { body(1); });
}

void NestEmitter::sweep(const ThreadPoint& outer, const Box& box, const Share& share, bool hoists,
                        const std::function<void(std::span<const ThreadPoint>)>& body) {
  const std::string& type = builder_.size_type();
  const int width = std::ranges::count(box.axes, schedule_.vector_axis) != 0 ? outer.width : 1;
  const int copies = outer.width > 1 ? schedule_.packs : schedule_.singles;
  const Code stride = times(share.members, width);
  Axes varies = hoists ? Axes{} : LoopBuilder::kEveryAxis;
  for (const int axis : box.axes) varies.add(axis);

  builder_.for_loop("next", times(share.member, width), box.end, times(stride, copies), varies, [&](const Code& first) {
    std::vector<ThreadPoint> points{locate(outer, box, first)};
    for (int copy = 1; copy < copies; ++copy) {
      const Code number = code("{0} + {1}", first, times(stride, copy));
      const Code live = builder_.define("bool", "live", code("{0} < {1}", number, box.end));
      points.push_back(locate(outer, box, builder_.define(type, "next", code("{0} ? {1} : {2}", live, number, first))));
      points.back().live = live;
    }
    body(points);
  });
}

void NestEmitter::only_if(const std::optional<Code>& condition, const std::function<void()>& body) {
  condition ? builder_.branch(*condition, LoopBuilder::kEveryAxis, body) : body();
}

// Work

std::vector<Code> NestEmitter::lanes_of(const Store& store, const ThreadPoint& point) {
  std::vector<Code> lanes;
  lanes.reserve(point.width);
  for (int lane = 0; lane < point.width; ++lane) lanes.push_back(points_.value(store.expr, point, lane));
  return lanes;
}

void NestEmitter::step(std::span<const ThreadPoint> points, const Totals& totals,
                       const std::map<ValueId, Code>& stored_if) {
  const auto is_in_memory = [&](std::size_t position) { return totals.empty() || totals[position].empty(); };
  points_.load_early(points);
  for (const ThreadPoint& point : points) {
    for (const Store& store : nest_.stores) lanes_of(store, point);
  }
  for (std::size_t position = 0; position < nest_.stores.size(); ++position) {
    if (!is_in_memory(position)) accumulate(nest_.stores[position], points, totals[position]);
  }
  if (!totals.empty() && std::ranges::none_of(totals, &std::vector<Code>::empty)) return;
  for (const ThreadPoint& point : points) {
    only_if(point.live, [&] {
      for (std::size_t position = 0; position < nest_.stores.size(); ++position) {
        const Store& store = nest_.stores[position];
        if (!is_in_memory(position)) continue;
        const auto wanted = stored_if.find(store.value);
        only_if(wanted == stored_if.end() ? std::nullopt : std::optional(wanted->second), [&] {
          only_if(points_.guard(store.guard, point, 0), [&] { update(store, point, lanes_of(store, point)); });
        });
      }
    });
  }
}

Code NestEmitter::new_total(const Store& store) {
  const Dtype dtype = program_[store.value].dtype;
  return builder_.define_mutable(value_type(dtype), "total", identity_code(*store.combine, dtype));
}

/// Adds a step's terms to `totals`. They are combined in pairs first, which shortens the total's chain of dependent
/// operations, and so its latency and its rounding error.
void NestEmitter::accumulate(const Store& store, std::span<const ThreadPoint> points, const std::vector<Code>& totals) {
  const Dtype dtype = program_[store.value].dtype;
  const auto combined = [&](std::vector<Code> terms) {
    for (std::size_t half = terms.size() / 2; half > 0; half /= 2) {
      for (std::size_t low = 0; low < half; ++low) {
        terms[low] =
            builder_.define(value_type(dtype), "v", combine_code(*store.combine, dtype, terms[low], terms[low + half]));
      }
    }
    return terms[0];
  };
  for (std::size_t lane = 0; lane < totals.size(); ++lane) {
    std::vector<Code> terms;
    for (const ThreadPoint& point : points) {
      Code term = totals.size() == 1 ? combined(lanes_of(store, point))
                                     : points_.value(store.expr, point, static_cast<int>(lane));
      terms.push_back(point.live ? code("{0} ? {1} : {2}", *point.live, term, identity_code(*store.combine, dtype))
                                 : term);
    }
    builder_.assign(totals[lane], combine_code(*store.combine, dtype, totals[lane], combined(std::move(terms))));
  }
}

void NestEmitter::update(const Store& store, const ThreadPoint& point, std::vector<Code> terms) {
  const Combine combine = store.combine.value_or(Combine::assign);
  if (combine == Combine::assign) return write(store, point, std::move(terms));
  const Dtype dtype = program_[store.value].dtype;
  const Access access = access_of(store);
  if (collisions_of(nest_) == Collisions::atomic) {
    builder_.need("scatter");
    const Code address = points_.address(access, point, 0);
    return builder_.run(point.width > 1 ? call("atomic_add_four", address, std::move(terms))
                                        : call("combine_atomically", address, {terms[0], combiner_code(combine)}));
  }
  const int width = points_.is_packed(access) ? point.width : 1;
  Code pack;
  for (int lane = 0; lane < point.width; ++lane) {
    if (lane % width == 0) {
      pack = builder_.define("auto", "pack",
                             call(fmt::format("load_pack<{}>", width), points_.address(access, point, lane), {}));
    }
    const Code old = decoded(dtype, code("{0}.lanes[{1}]", pack, literal(lane % width)));
    terms[lane] = combine_code(combine, dtype, old, std::move(terms[lane]));
  }
  write(store, point, std::move(terms));
}

void NestEmitter::write(const Store& store, const ThreadPoint& point, std::vector<Code> lanes) {
  const Access access = access_of(store);
  if (points_.is_packed(access))
    return builder_.run(call("store", points_.address(access, point, 0), std::move(lanes)));
  for (int lane = 0; lane < std::ssize(lanes); ++lane) {
    builder_.run(call("store", points_.address(access, point, lane), {std::move(lanes[lane])}));
  }
}

}  // namespace jute::jit::cuda
