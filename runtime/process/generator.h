/// The state of the process's random numbers. It needs the graph's lock.
#pragma once

#include <cstdint>

namespace jute {

/// A random value is a pure function of the seed, the number of its draw and its own position.
struct Generator {
  std::uint64_t seed;
  std::uint64_t draws = 0;
};

/// The first seed comes from the system.
Generator& generator();

}  // namespace jute
