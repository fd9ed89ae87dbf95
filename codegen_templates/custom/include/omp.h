/// OpenMP as the user's code sees it: every team has one thread.
#pragma once

inline int omp_get_thread_num() { return 0; }
inline int omp_get_num_threads() { return 1; }
inline int omp_get_max_threads() { return 1; }
inline int omp_get_num_procs() { return 1; }
inline int omp_in_parallel() { return 0; }
inline void omp_set_num_threads(int /*count*/) {}
inline void omp_set_dynamic(int /*is_dynamic*/) {}
