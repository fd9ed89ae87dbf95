/// The graph's lock.
#pragma once

#include <atomic>

namespace jute {

/// Holds the one lock that guards the graph. Every function of the runtime takes it for itself. Taking it again
/// costs next to nothing, so an operator that records several nodes should hold it throughout.
///
/// It is never awaited with the GIL held, and it is taken before `fork`.
class GraphLock {
 public:
  GraphLock() { enter(); }
  ~GraphLock() { leave(); }
  GraphLock(const GraphLock&) = delete;
  GraphLock& operator=(const GraphLock&) = delete;

 private:
  friend class GraphUnlock;

  static bool is_ours() { return holder_.load(std::memory_order_relaxed) == __builtin_thread_pointer(); }
  static void enter() {
    if (!is_ours()) acquire();
    ++depth_;
  }
  static void leave() {
    if (--depth_ == 0) release();
  }
  static void acquire();
  static void release();

  /// The holder's thread pointer, and how many times it has entered. A thread_local would cost a call in a shared
  /// library.
  static std::atomic<const void*> holder_;
  static int depth_;
  static const int fork_handlers_;
};

/// Releases the lock, however many times this thread has entered it, around a call of the user's code.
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
