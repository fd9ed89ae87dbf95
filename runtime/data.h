/// Moving data between Vars and the caller's memory. All data are dense and row-major, and a bool is a byte.
#pragma once

#include <memory>
#include <optional>

#include "runtime/device/storage.h"
#include "runtime/graph/var.h"

namespace jute {

struct FreshVar {
  Var var;
  void* data;
};

/// Returns a Var with new memory, which the caller fills through `data` before any operator sees it. This may flush the
/// graph first.
FreshVar make_buffer(Dtype dtype, const Shape& shape);

/// Returns a Var over the caller's memory, which `data` keeps alive. jute never writes or reuses it, and an operator
/// sees it as it is at the operator's call. `data` may be destroyed on any thread.
Var borrow(Dtype dtype, const Shape& shape, std::shared_ptr<void> data, Place place = kHost,
           Borrowing terms = Borrowing::shared);

/// Syncs `var` and gives its elements on the host. They stay valid and are not overwritten by jute while the pointer
/// lives. The Var itself does not move.
std::shared_ptr<const void> read(const Var& var);
/// Syncs `var`, and copies its elements to `target` in `place`.
void read_into(const Var& var, void* target, Place place = kHost);

/// Syncs `var`, gives it memory that no other Var or earlier operator shares, and returns that memory for writing.
/// While the pointer lives, an operator on `var` sees the memory as it is at the operator's call. Throws ValueError if
/// it is lent or borrowed in another place already.
///
/// On a device, the borrower's work must be ordered after what jute has queued: see `hand_over_to` in
/// runtime/cuda/device.h.
std::shared_ptr<void> lend(Var& var, Place place = kHost);

/// Returns where the memory of `var` is lent or borrowed, if it is.
std::optional<Place> place_of_loan(const Var& var);

}  // namespace jute
