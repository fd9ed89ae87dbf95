#include "runtime/process/embedder.h"

#include <fmt/core.h>

namespace jute {

Embedder& embedder() {
  static constinit Embedder current{
      .call_site = [] { return std::string(); },
      .warn = [](const std::string& message) { fmt::print(stderr, "jute: warning: {}\n", message); },
      .begin_wait = []() -> void* { return nullptr; },
      .end_wait = [](void*) {},
  };
  return current;
}

}  // namespace jute
