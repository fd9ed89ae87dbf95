#include "runtime/process/lock.h"

#include <pthread.h>

#include <mutex>
#include <utility>

#include "runtime/process/embedder.h"

namespace jute {
namespace {

constinit std::mutex graph_mutex, compiler_mutex;
constinit const void* last_holder = nullptr;

void lock(std::mutex& mutex) {
  if (mutex.try_lock()) return;
  const Waiting waiting;
  mutex.lock();
}

/// A child must not inherit a graph, or a table of kernels, that another thread is changing.
[[gnu::constructor]] void hold_locks_across_fork() {
  struct Both {
    GraphLock graph;
    CompilerLock compiler;
  };
  static Both* held = nullptr;
  const auto let_go = [] { delete held; };
  pthread_atfork([] { held = new Both; }, let_go, let_go);
}

}  // namespace

constinit std::atomic<const void*> GraphLock::holder_ = nullptr;
constinit int GraphLock::depth_ = 0;
constinit std::int64_t GraphLock::handovers_ = 0;

void GraphLock::acquire() {
  lock(graph_mutex);
  const void* const self = __builtin_thread_pointer();
  holder_.store(self, std::memory_order_relaxed);
  if (std::exchange(last_holder, self) != self) ++handovers_;
}

void GraphLock::release() {
  holder_.store(nullptr, std::memory_order_relaxed);
  graph_mutex.unlock();
}

CompilerLock::CompilerLock() { lock(compiler_mutex); }

CompilerLock::~CompilerLock() { compiler_mutex.unlock(); }

GraphUnlock::GraphUnlock() : depth_(GraphLock::is_ours() ? std::exchange(GraphLock::depth_, 0) : 0) {
  if (depth_ > 0) GraphLock::release();
}

GraphUnlock::~GraphUnlock() {
  if (depth_ == 0) return;
  GraphLock::acquire();
  GraphLock::depth_ = depth_;
}

}  // namespace jute
