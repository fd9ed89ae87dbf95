/// Warnings from the middle of a sync, where the embedder cannot be called: it may throw, or call jute.
#pragma once

#include <string>

namespace jute {

/// Keeps `message` for `issue_deferred_warnings`, unless the same text has been given before.
void warn_once_later(const std::string& message);

/// Shows the warnings that are waiting. It needs the graph's lock, and releases it meanwhile.
void issue_deferred_warnings();

}  // namespace jute
