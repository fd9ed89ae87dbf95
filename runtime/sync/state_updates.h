/// State that an operator updates as a side effect, such as batch norm's running statistics. A batch that fails must
/// not make that state fail too, so the old value is kept until the new one has been computed.
#pragma once

#include "runtime/graph/var.h"

namespace jute {

/// Notes that `updated` is about to replace `previous`, whose shape and dtype it has.
void note_state_update(const Var& previous, const Var& updated);

// For the runtime alone, under the graph's lock.

/// After a sync has failed: each update that this thread has noted gets the previous value instead.
void undo_state_updates();
/// After a sync: forgets the updates that are computed, and undoes those that depend on a failed value.
void finish_state_updates();

}  // namespace jute
