/// The embedder is the language that drives jute: C++ itself, or Python.
#pragma once

#include <exception>
#include <string>

namespace jute {

/// The user has stopped a sync, as with Ctrl-C. Its work stays pending, and a later sync computes it.
struct Interrupted : std::exception {};

/// What the runtime needs from the embedder. The defaults suit C++; the Python module sets its own.
struct Embedder {
  /// The user's file and line, as "train.py:12", or "" if there is none.
  std::string (*call_site)();
  /// Shows a warning. It throws if the user has made warnings errors.
  void (*warn)(const std::string& message);
  /// These bracket every wait: for the graph's lock, the compiler and kernels. Python lets go of the GIL in between.
  /// They are also called on threads that do not hold the GIL.
  void* (*begin_wait)();
  void (*end_wait)(void* token);
  /// Whether the user has asked to stop. Long syncs ask a few times a second, within a wait, and throw Interrupted.
  bool (*is_interrupted)() = [] { return false; };
};

Embedder& embedder();

/// Calls `begin_wait` and `end_wait` around a scope.
class Waiting {
 public:
  Waiting() : token_(embedder().begin_wait()) {}
  ~Waiting() { embedder().end_wait(token_); }
  Waiting(const Waiting&) = delete;
  Waiting& operator=(const Waiting&) = delete;

 private:
  void* token_;
};

}  // namespace jute
