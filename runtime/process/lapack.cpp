#include "runtime/process/lapack.h"

#include <pthread.h>

#include "jit/backend/companion_library.h"
#include "runtime/process/thread_pool.h"

namespace jute::lapack {
namespace {

constinit std::mutex mutex;

const Api& load() {
  const Api& api = *static_cast<const Api*>(jit::companion_symbol("libjute_lapack.so", kApiSymbol));
  // The handler that was registered last runs first, so the lock is taken before OpenBLAS stops its threads.
  const auto unlock = [] { mutex.unlock(); };
  pthread_atfork([] { mutex.lock(); }, unlock, unlock);
  return api;
}

const Api& loaded_api() {
  static const Api& api = load();
  return api;
}

}  // namespace

Session::Session() : api_(loaded_api()), lock_(mutex) { api_.set_thread_count(thread_count()); }

}  // namespace jute::lapack
