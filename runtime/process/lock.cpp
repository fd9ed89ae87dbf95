#include "runtime/process/lock.h"

#include <pthread.h>

#include <mutex>
#include <utility>

#include "runtime/process/embedder.h"

namespace jute {
namespace {

constinit std::mutex mutex;

}  // namespace

constinit std::atomic<const void*> GraphLock::holder_ = nullptr;
constinit int GraphLock::depth_ = 0;
// A child must not inherit a graph that another thread is changing.
const int GraphLock::fork_handlers_ = pthread_atfork(enter, leave, leave);

void GraphLock::acquire() {
  if (!mutex.try_lock()) {
    const Waiting waiting;
    mutex.lock();
  }
  holder_.store(__builtin_thread_pointer(), std::memory_order_relaxed);
}

void GraphLock::release() {
  holder_.store(nullptr, std::memory_order_relaxed);
  mutex.unlock();
}

GraphUnlock::GraphUnlock() : depth_(GraphLock::is_ours() ? std::exchange(GraphLock::depth_, 0) : 0) {
  if (depth_ > 0) GraphLock::release();
}

GraphUnlock::~GraphUnlock() {
  if (depth_ == 0) return;
  GraphLock::acquire();
  GraphLock::depth_ = depth_;
}

}  // namespace jute
