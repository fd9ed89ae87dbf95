#include "runtime/lock.h"

#include <pthread.h>

#include <mutex>
#include <utility>

#include "runtime/host.h"

namespace jute {
namespace {

constinit std::mutex mutex;
constinit thread_local int depth = 0;

void acquire() {
  if (mutex.try_lock()) return;
  const Waiting waiting;
  mutex.lock();
}

void enter() {
  if (depth == 0) acquire();
  ++depth;
}

void leave() {
  if (--depth == 0) mutex.unlock();
}

// A child must not inherit a graph that another thread is changing.
[[maybe_unused]] const int fork_handlers = pthread_atfork(enter, leave, leave);

}  // namespace

GraphLock::GraphLock() { enter(); }

GraphLock::~GraphLock() { leave(); }

GraphUnlock::GraphUnlock() : depth_(std::exchange(depth, 0)) {
  if (depth_ > 0) mutex.unlock();
}

GraphUnlock::~GraphUnlock() {
  if (depth_ > 0) acquire();
  depth = depth_;
}

}  // namespace jute
