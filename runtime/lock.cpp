#include "runtime/lock.h"

#include <pthread.h>

#include <atomic>
#include <mutex>
#include <utility>

#include "runtime/host.h"

namespace jute {
namespace {

constinit std::mutex mutex;
/// The holder's thread pointer, and how often it holds the lock. In a shared library, reading a thread_local would take
/// a call.
constinit std::atomic<const void*> holder = nullptr;
constinit int depth = 0;

bool is_ours() { return holder.load(std::memory_order_relaxed) == __builtin_thread_pointer(); }

void acquire() {
  if (!mutex.try_lock()) {
    const Waiting waiting;
    mutex.lock();
  }
  holder.store(__builtin_thread_pointer(), std::memory_order_relaxed);
}

void release() {
  holder.store(nullptr, std::memory_order_relaxed);
  mutex.unlock();
}

void enter() {
  if (!is_ours()) acquire();
  ++depth;
}

void leave() {
  if (--depth == 0) release();
}

// A child must not inherit a graph that another thread is changing.
[[maybe_unused]] const int fork_handlers = pthread_atfork(enter, leave, leave);

}  // namespace

GraphLock::GraphLock() { enter(); }

GraphLock::~GraphLock() { leave(); }

GraphUnlock::GraphUnlock() : depth_(is_ours() ? std::exchange(depth, 0) : 0) {
  if (depth_ > 0) release();
}

GraphUnlock::~GraphUnlock() {
  if (depth_ == 0) return;
  acquire();
  depth = depth_;
}

}  // namespace jute
