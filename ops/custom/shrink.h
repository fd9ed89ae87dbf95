/// Trims an output that the user's code was given with more room than it needed.
#pragma once

#include "ops/core/nodes.h"
#include "ops/shape/join.h"

namespace jute {

/// Returns the first elements of `room`, in `shape`.
inline Var shrunk(const Var& room, const Shape& shape) {
  if (shape == room.shape()) return room;
  return node::reshape(narrow(node::reshape(room, {room.numel()}), 0, 0, shape.numel()), shape);
}

}  // namespace jute
