#pragma once

namespace jute {

/// Holds the one lock that guards the graph. Every function of the runtime takes it for itself. It is re-entrant and
/// then costs next to nothing, so an operator that records several nodes does well to hold it throughout.
///
/// It is never awaited with the GIL held, and it is taken before `fork`.
class GraphLock {
 public:
  GraphLock();
  ~GraphLock();
  GraphLock(const GraphLock&) = delete;
  GraphLock& operator=(const GraphLock&) = delete;
};

/// Lets go of the lock, however often this thread holds it, around a call of the user's code.
class GraphUnlock {
 public:
  GraphUnlock();
  ~GraphUnlock();
  GraphUnlock(const GraphUnlock&) = delete;
  GraphUnlock& operator=(const GraphUnlock&) = delete;

 private:
  int depth_;
};

}  // namespace jute
