/// Access to LAPACK. Its library is loaded at first use, because it is large and starts threads as it loads.
#pragma once

#include <mutex>

#include "runtime/process/lapack/api.h"

namespace jute::lapack {

/// Gives one thread at a time access to LAPACK. A routine shares its work among thread_count() threads.
///
/// `fork` waits until no Session is alive: OpenBLAS stops its threads before a fork, which would hang a routine that
/// was running on them.
class Session {
 public:
  Session();
  const Api* operator->() const { return &api_; }

 private:
  const Api& api_;
  std::lock_guard<std::mutex> lock_;
};

}  // namespace jute::lapack
