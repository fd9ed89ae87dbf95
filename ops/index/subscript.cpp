#include "ops/index/subscript.h"

#include <algorithm>
#include <cstdlib>
#include <utility>
#include <vector>

#include "jit/ir/size_classes.h"
#include "ops/base/checks.h"
#include "ops/base/combine.h"
#include "ops/core/creation.h"
#include "ops/core/elementwise.h"
#include "ops/index/selection.h"
#include "ops/index/sort.h"

namespace jute {
namespace {

const Var* mask_in(const Subscript& subscript) {
  const Var* var = std::get_if<Var>(&subscript);
  return var != nullptr && var->dtype() == Dtype::boolean ? var : nullptr;
}

/// How many axes of x an Ellipsis stands for.
int unnamed_axes(std::string_view op, const Shape& shape, std::span<const Subscript> subscripts) {
  int named = 0, ellipses = 0;
  for (const Subscript& subscript : subscripts) {
    if (std::holds_alternative<Ellipsis>(subscript)) {
      ++ellipses;
    } else if (!std::holds_alternative<NewAxis>(subscript)) {
      named += mask_in(subscript) != nullptr ? mask_in(subscript)->rank() : 1;
    }
  }
  if (ellipses > 1) refuse<IndexError>(op, "a subscript may hold only one '...'");
  if (named > shape.rank()) refuse<IndexError>(op, "{} indices are too many for shape {}", named, to_string(shape));
  return shape.rank() - named;
}

void require_mask_fits(std::string_view op, const Var& mask, const Shape& shape, int axis) {
  if (!std::equal(mask.shape().begin(), mask.shape().end(), shape.begin() + axis)) {
    refuse<IndexError>(op, "a mask of shape {} does not match shape {} from axis {}", to_string(mask.shape()),
                       to_string(shape), axis);
  }
}

/// Turns subscripts, from left to right, into a Selection.
class Selector {
 public:
  Selector(std::string_view op, const Shape& shape, std::span<const Subscript> subscripts)
      : op_(op), source_(shape), unnamed_(unnamed_axes(op, shape, subscripts)) {
    point().reserve(shape.rank());
    std::vector<std::vector<Var>> arrays = index_arrays(subscripts);
    auto next_arrays = arrays.begin();
    for (const Subscript& subscript : subscripts) {
      if (const auto* position = std::get_if<std::int64_t>(&subscript)) {
        add_integer(*position);
      } else if (const auto* slice = std::get_if<Slice>(&subscript)) {
        add_slice(*slice);
      } else if (std::holds_alternative<NewAxis>(subscript)) {
        selection_.shape.push_back(1);
      } else if (std::holds_alternative<Ellipsis>(subscript)) {
        for (int count = 0; count < unnamed_; ++count) add_slice({});
      } else if (const Var* mask = mask_in(subscript); mask != nullptr && !mask->has_axes()) {
        selection_.shape.push_back(to_vector<std::int64_t>(*mask)[0]);
      } else {
        for (Var& indices : *next_arrays++) add_array(std::move(indices));
      }
    }
    while (axis() < source_.rank()) add_slice({});
    selection_.shape = checked_shape(op, selection_.shape);
    for (const auto& [axis, indices] : arrays_) {
      point()[axis] = selection_.add_indices(op, indices, source_[axis], selection_.shape.rank() - arrays_end_);
    }
  }

  Selection take() && { return std::move(selection_); }

 private:
  Point& point() { return selection_.access.map.point; }
  /// The next axis of the source.
  int axis() { return static_cast<int>(point().size()); }

  /// Returns the index arrays that each Var subscript stands for, and sets `arrays_shape_` to their broadcast.
  std::vector<std::vector<Var>> index_arrays(std::span<const Subscript> subscripts) {
    std::vector<std::vector<Var>> arrays;
    int axis = 0;
    for (const Subscript& subscript : subscripts) {
      const Var* var = std::get_if<Var>(&subscript);
      if (var == nullptr) {
        if (std::holds_alternative<Ellipsis>(subscript)) {
          axis += unnamed_;
        } else if (!std::holds_alternative<NewAxis>(subscript)) {
          ++axis;
        }
        continue;
      }
      if (mask_in(subscript) != nullptr && !var->has_axes()) continue;
      if (mask_in(subscript) != nullptr) require_mask_fits(op_, *var, source_, axis);
      arrays.push_back(mask_in(subscript) != nullptr ? where(*var) : std::vector{*var});
      axis += static_cast<int>(arrays.back().size());
      const Shape& shape = arrays.back()[0].shape();
      const std::optional<Shape> common = common_shape(arrays_shape_, shape);
      if (!common) {
        refuse<IndexError>(op_, "index arrays of shapes {} and {} do not broadcast", to_string(arrays_shape_),
                           to_string(shape));
      }
      arrays_shape_ = *common;
    }
    return arrays;
  }

  /// Returns an Index for an offset from 0 to `most`. It is passed at launch, so that all offsets share one Plan. But
  /// an index into a tiny last axis, such as a point's x, stays a constant, so that equal reads can share their work.
  Index offset(std::int64_t value, std::int64_t most) {
    const bool is_component = axis() > 0 && axis() == source_.rank() - 1 && source_.back() <= kTinyExtent;
    return is_component ? Index(value) : selection_.access.add_offset(value, {0, most});
  }

  void add_integer(std::int64_t position) {
    const std::int64_t size = source_[axis()];
    if (position < -size || position >= size) {
      refuse<IndexError>(op_, "index {} is out of range for axis {} of shape {}", position, axis(), to_string(source_));
    }
    point().push_back(offset(position < 0 ? position + size : position, size - 1));
  }

  void add_slice(const Slice& slice) {
    if (slice.step == 0) refuse(op_, "a slice's step may not be 0");
    const std::int64_t size = source_[axis()], step = std::clamp(slice.step, -size - 1, size + 1);
    const std::int64_t lowest = step > 0 ? 0 : -1, highest = size + lowest;
    const auto clamped = [&](std::int64_t end) { return std::clamp(end < 0 ? end + size : end, lowest, highest); };
    const std::int64_t start = slice.start ? clamped(*slice.start) : step > 0 ? lowest : highest;
    const std::int64_t stop = slice.stop ? clamped(*slice.stop) : step > 0 ? highest : lowest;
    const std::int64_t distance = step > 0 ? stop - start : start - stop;
    const std::int64_t count = distance > 0 ? (distance - 1) / std::abs(step) + 1 : 0;

    Index position = 0;
    if (count > 0) {
      // The offset is the lowest index read. Its range covers every start that fits, so other starts share the Plan.
      const std::int64_t reach = (count - 1) * std::abs(step), descent = step > 0 ? 0 : reach;
      position = offset(start - descent, size - 1 - reach) + descent +
                 Index::coordinate(selection_.shape.rank(), count) * step;
    }
    point().push_back(std::move(position));
    selection_.shape.push_back(count);
  }

  void add_array(Var indices) {
    if (arrays_.empty()) {
      selection_.shape.append(arrays_shape_);
      arrays_end_ = selection_.shape.rank();
    }
    arrays_.emplace_back(axis(), std::move(indices));
    point().emplace_back();  // It is filled in once the result's rank is known.
  }

  std::string_view op_;
  const Shape& source_;
  int unnamed_;
  Selection selection_;
  Shape arrays_shape_;
  /// Each index array with the source axis that it indexes, and the end of the arrays' axes in the result.
  std::vector<std::pair<int, Var>> arrays_;
  int arrays_end_ = 0;
};

/// If the subscripts are one mask and otherwise whole slices, returns that mask, reshaped to broadcast to `shape`.
Var lone_mask(const Shape& shape, std::span<const Subscript> subscripts) {
  const Var* mask = nullptr;
  int axis = 0;
  for (const Subscript& subscript : subscripts) {
    const auto* slice = std::get_if<Slice>(&subscript);
    const bool whole = slice != nullptr && !slice->start && !slice->stop && slice->step == 1;
    if (whole || std::holds_alternative<Ellipsis>(subscript)) {
      if (mask == nullptr) axis += whole ? 1 : unnamed_axes("setitem", shape, subscripts);
    } else if (mask == nullptr && mask_in(subscript) != nullptr) {
      mask = mask_in(subscript);
    } else {
      return {};
    }
  }
  if (mask == nullptr) return {};
  unnamed_axes("setitem", shape, subscripts);  // Throws if there are too many subscripts.
  require_mask_fits("setitem", *mask, shape, axis);
  Shape aligned = mask->shape();
  while (aligned.rank() < shape.rank() - axis) aligned.push_back(1);
  return node::reshape(*mask, aligned);
}

/// Returns x after `x[subscripts] = value`, if that assigns one value under one mask, which needs no sync. Else no Var.
Var filled_under_mask(const Var& x, std::span<const Subscript> subscripts, const Operand& value) {
  const Var mask = value.is_number() || value.var().numel() == 1 ? lone_mask(x.shape(), subscripts) : Var{};
  return mask.defined() ? masked_fill(x, mask, node::reshape(as_var("setitem", value, x.dtype()), {})) : Var{};
}

/// Composes `subscripts` with `view`, which has no index arrays, into one selection of the viewed Var.
Selection within(const Selection& view, std::span<const Subscript> subscripts) {
  Selection chosen = Selector("setitem", view.shape, subscripts).take();
  const Point in_view = std::exchange(chosen.access.map.point, {});
  const int first_offset = chosen.access.offsets.size();
  chosen.access.offsets.append(view.access.offsets);
  for (const Index& index : view.access.map.point) {
    chosen.access.map.point.push_back(index.substitute([&](const Atom& atom) {
      return atom.kind == Atom::Kind::coordinate ? in_view[atom.id]
                                                 : Index::offset(first_offset + static_cast<int>(atom.id), atom.range);
    }));
  }
  return chosen;
}

}  // namespace

Var getitem(const Var& x, std::span<const Subscript> subscripts) {
  Selection selection = Selector("getitem", x.shape(), subscripts).take();
  return node::reindex(x, selection.shape, std::move(selection.access));
}

Var setitem(const Var& x, std::span<const Subscript> subscripts, const Operand& value, std::string_view op) {
  if (Var filled = op == "void" ? filled_under_mask(x, subscripts, value) : Var{}; filled.defined()) return filled;
  Selection selection = Selector("setitem", x.shape(), subscripts).take();
  if (op == "subtract")
    return write_selection("setitem", x, std::move(selection), -as_var("setitem", value, x.dtype()), "add");
  if (combine_named(op)) return write_selection("setitem", x, std::move(selection), value, op);
  const Var updated = binary(node::reindex(x, selection.shape, selection.access), value, op);
  return write_selection("setitem", x, std::move(selection), updated, "void");
}

bool is_basic(std::span<const Subscript> subscripts) {
  return std::ranges::none_of(subscripts, [](const Subscript& item) { return std::holds_alternative<Var>(item); });
}

Var setitem_through(const Var& x, std::span<const Subscript> view, std::span<const Subscript> subscripts,
                    const Operand& value) {
  if (!is_basic(subscripts)) {
    const Var filled = filled_under_mask(getitem(x, view), subscripts, value);
    if (filled.defined()) return setitem(x, view, filled);
  }
  return write_selection("setitem", x, within(Selector("setitem", x.shape(), view).take(), subscripts), value, "void");
}

std::vector<Subscript> composed(const Shape& shape, std::span<const Subscript> outer,
                                std::span<const Subscript> inner) {
  const Selection chosen = within(Selector("getitem", shape, outer).take(), inner);
  std::vector<Subscript> subscripts;
  // An axis of the result that moves no index has size 1.
  int axes = 0;
  const auto add_new_axes_until = [&](std::int64_t end) {
    for (; axes < end; ++axes) subscripts.emplace_back(NewAxis{});
  };
  for (const Index& index : chosen.access.map.point) {
    const Index position = index.substitute([&](const Atom& atom) {
      return atom.kind == Atom::Kind::offset ? Index(chosen.access.offsets[static_cast<int>(atom.id)]) : Index(atom);
    });
    if (position.is_constant()) {
      subscripts.emplace_back(position.constant());
      continue;
    }
    const auto& [coordinate, step] = position.terms().front();
    add_new_axes_until(coordinate.id);
    const std::int64_t stop = position.constant() + step * chosen.shape[axes++];
    subscripts.emplace_back(Slice{position.constant(), stop < 0 ? std::nullopt : std::optional(stop), step});
  }
  add_new_axes_until(chosen.shape.rank());
  return subscripts;
}

}  // namespace jute
