#include "runtime/process/warnings.h"

#include <deque>
#include <set>
#include <utility>

#include "runtime/process/embedder.h"
#include "runtime/process/lock.h"

namespace jute {
namespace {

struct Warnings {
  std::set<std::string> seen;
  std::deque<std::string> waiting;
};

Warnings& warnings() {
  static auto& never_destroyed = *new Warnings;  // Other threads may still sync at exit.
  return never_destroyed;
}

}  // namespace

void warn_once_later(const std::string& message) {
  const GraphLock lock;
  if (warnings().seen.insert(message).second) warnings().waiting.push_back(message);
}

void issue_deferred_warnings() {
  while (!warnings().waiting.empty()) {
    const std::string message = std::move(warnings().waiting.front());
    warnings().waiting.pop_front();
    const GraphUnlock unlock;
    embedder().warn(message);
  }
}

}  // namespace jute
