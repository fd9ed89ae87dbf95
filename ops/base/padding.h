/// How much convolutions and pooling pad their spatial axes.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

#include "ops/base/operand.h"

namespace jute {

/// The widths before and after each axis.
struct Margins {
  Dims before, after;
};

/// Padding as the user gives it: by widths, or by a name that decides them from the input's size.
class Padding {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  /// The same on both sides: a width for every axis, or one for all.
  Padding(const Dims& widths = {0}) : given_{widths, widths} {}
  Padding(std::initializer_list<std::int64_t> widths) : Padding(Dims(widths)) {}
  Padding(Margins margins) : given_(std::move(margins)) {}
  // NOLINTEND(google-explicit-constructor)

  /// "valid" pads nothing. "same" makes the result's size the input's divided by the stride, rounded up; an odd total
  /// puts the extra element after the axis. "same_lower" puts it before.
  explicit Padding(std::string_view name) : name_(name) {}

  bool is_named() const { return !name_.empty(); }
  bool keeps_size() const { return name_.starts_with("same"); }

  /// Returns the widths for axes of `sizes`, under windows that span `reach` elements and move by `stride`.
  Margins margins(std::string_view op, const Dims& sizes, const Dims& reach, const Dims& stride) const;

 private:
  Margins given_;
  std::string name_;
};

}  // namespace jute
