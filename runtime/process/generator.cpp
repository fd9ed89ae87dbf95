#include "runtime/process/generator.h"

#include <random>

namespace jute {

Generator& generator() {
  static Generator current{std::random_device{}() >> 1};  // 31 bits, which every other library takes as a seed.
  return current;
}

}  // namespace jute
