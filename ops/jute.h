/// jute's C++ API, installed as <jute/jute.h>: Var, the operators, grad, sync, tensors over the caller's memory, and
/// exported functions.
///
/// Operators check their arguments at the call, and throw the exceptions of jit/ir/error.h. They compute nothing until
/// `sync` or a read. Any thread may call any function.
#pragma once

// A program that hides its own symbols must still share the library's flags and exception types.
#pragma GCC visibility push(default)

#include "ops/ops.h"
#include "runtime/capture/function.h"
#include "runtime/data.h"
#include "runtime/nan_check.h"
#include "runtime/process/flags.h"
#include "runtime/process/stats.h"
#include "runtime/sync/sync.h"

namespace jute {

/// Computes these Vars together.
template <std::same_as<Var>... Vars>
void sync(const Var& first, const Vars&... rest) {
  const Var vars[] = {first, rest...};
  sync(std::span<const Var>(vars));
}

/// A Var over the caller's `values`, which must outlive it. jute never writes them. With no shape it is a
/// vector.
///
/// By default an operator copies the values at its call, so later writes do not affect it. Borrowing::unchanging saves
/// that copy; the values must then stay alive and unchanged until every Var that reads them has been computed.
template <class T, std::size_t kExtent>
Var borrow(std::span<T, kExtent> values, const Shape& shape = {}, Borrowing terms = Borrowing::shared) {
  using Element = std::remove_const_t<T>;
  if (std::is_const_v<T> && terms == Borrowing::shared) terms = Borrowing::read_only;
  const Var vector = empty({static_cast<std::int64_t>(values.size())});
  return borrow(dtype_of<Element>(), (shape.empty() ? vector : reshape(vector, shape)).shape(),
                std::shared_ptr<void>(const_cast<Element*>(values.data()), [](void*) {}), kHost, terms);
}

/// Syncs x and copies its elements to `values`, which must have as many.
template <class T, std::size_t kExtent>
void copy_to(const Var& x, std::span<T, kExtent> values) {
  if (x.numel() != static_cast<std::int64_t>(values.size())) {
    throw ValueError("copy_to: shape " + to_string(x.shape()) + " does not fit " + std::to_string(values.size()) +
                     " elements");
  }
  const auto data = read(cast(x, dtype_of<T>()));
  const auto* element = static_cast<const T*>(data.get());
  for (T& value : values) value = *element++;
}

/// While a NoGrad lives, its thread records no history for gradients.
class NoGrad {
 public:
  NoGrad() : outer_(std::exchange(no_grad(), true)) {}
  ~NoGrad() { no_grad() = outer_; }
  NoGrad(const NoGrad&) = delete;
  NoGrad& operator=(const NoGrad&) = delete;

 private:
  bool outer_;
};

}  // namespace jute

#pragma GCC visibility pop
