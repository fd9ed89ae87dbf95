/// OpenMP as the user's code sees it: every team has one thread.
#pragma once

namespace jute {

/// A team whose threads take turns on this one, for a region that jit/custom/teams.h has made a loop.
class Team {
 public:
  explicit Team(int size) : size_(size < 1 ? 1 : size) {}
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;
  ~Team() { thread = outer_thread_; }

  bool take_turn() { return (thread = next_++) < size_; }

  static inline thread_local int thread = 0, usual_size = 1;

 private:
  int size_, next_ = 0, outer_thread_ = thread;
};

}  // namespace jute

inline int omp_get_thread_num() { return jute::Team::thread; }
inline int omp_get_num_threads() { return 1; }
inline int omp_get_max_threads() { return 1; }
inline int omp_get_num_procs() { return 1; }
inline int omp_in_parallel() { return 0; }
inline void omp_set_num_threads(int count) { jute::Team::usual_size = count; }
inline int omp_get_dynamic() { return 1; }
inline void omp_set_dynamic(int /*is_dynamic*/) {}
inline void omp_set_nested(int /*is_nested*/) {}

struct omp_lock_t {};
inline void omp_init_lock(omp_lock_t* /*lock*/) {}
inline void omp_destroy_lock(omp_lock_t* /*lock*/) {}
inline void omp_set_lock(omp_lock_t* /*lock*/) {}
inline void omp_unset_lock(omp_lock_t* /*lock*/) {}
inline int omp_test_lock(omp_lock_t* /*lock*/) { return 1; }

#ifndef JUTE_NO_SYSTEM_HEADERS
#include <time.h>

inline double omp_get_wtime() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return static_cast<double>(now.tv_sec) + (1e-9 * static_cast<double>(now.tv_nsec));
}
#endif
