/// The graph's lock, and the compiler's.
#pragma once

#include <atomic>
#include <cstdint>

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

  // These two are for the holder.

  /// Whether the lock was entered only once. No caller then counts on the graph to stand still, so a sync may release
  /// the lock while it compiles and runs.
  static bool is_outermost() { return depth_ == 1; }
  /// How often the lock has passed from one thread to another.
  static std::int64_t handovers() { return handovers_; }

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
  static std::int64_t handovers_;
};

/// Releases the lock, however many times this thread has entered it, around long work or the user's code.
class GraphUnlock {
 public:
  GraphUnlock();
  ~GraphUnlock();
  GraphUnlock(const GraphUnlock&) = delete;
  GraphUnlock& operator=(const GraphUnlock&) = delete;

 private:
  int depth_;
};

/// Lets one thread at a time plan, compile and load kernels. It may be taken under the graph's lock, but not the other
/// way round. It too is never awaited with the GIL held, and is taken before `fork`.
class CompilerLock {
 public:
  CompilerLock();
  ~CompilerLock();
  CompilerLock(const CompilerLock&) = delete;
  CompilerLock& operator=(const CompilerLock&) = delete;
};

/// A number for the calling thread. Unlike a thread's id, it is never given to another thread.
inline std::int64_t thread_serial() {
  static constinit std::atomic<std::int64_t> threads = 0;
  static constinit thread_local std::int64_t serial = 0;
  return serial != 0 ? serial : serial = ++threads;
}

}  // namespace jute
