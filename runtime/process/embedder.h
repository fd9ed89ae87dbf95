#pragma once

#include <exception>
#include <string>

namespace jute {

/// What was pending still is, and a later sync computes it.
struct Interrupted : std::exception {};

/// What the runtime needs from the language that drives it. The defaults suit C++; the Python module sets its own.
struct Embedder {
  /// The user's file and line, as "train.py:12", or "" if there is none.
  std::string (*call_site)();
  /// May throw, where warnings are errors.
  void (*warn)(const std::string& message);
  /// These bracket every wait: for the graph's lock, the compiler and kernels. Python lets go of the GIL in between.
  /// They are also called on threads that do not hold it.
  void* (*begin_wait)();
  void (*end_wait)(void* token);
  /// Whether the user has asked to stop. Long syncs ask a few times a second, within a wait, and throw Interrupted.
  bool (*is_interrupted)() = [] { return false; };
};

Embedder& embedder();

/// Brackets a wait.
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
