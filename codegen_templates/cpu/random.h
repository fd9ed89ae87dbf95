/// The counter-based random generator.
#pragma once

#include "codegen_templates/cpu/vector.h"

namespace jute::kernel {

/// Returns the first two words of Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011). The counter is `position` then
/// `stream`, the key is `seed`, and each supplies its low word first.
JUTE_INLINE U64 philox(U64 position, U64 stream, U64 seed) {
  // Each 32-bit word has a 64-bit lane, as the widening multiply needs. The upper halves hold garbage that is never
  // read.
  constexpr u64 kLow = 0xFFFFFFFF;
  U64 word0 = position;
  U64 word1 = position >> 32;
  U64 word2 = stream;
  U64 word3 = stream >> 32;
  U64 key0 = seed;
  U64 key1 = seed >> 32;
#pragma unroll
  for (int step = 0; step < 10; ++step) {
    const U64 product0 = (word0 & kLow) * u64{0xD2511F53};
    const U64 product1 = (word2 & kLow) * u64{0xCD9E8D57};
    word0 = (product1 >> 32) ^ word1 ^ key0;
    word1 = product1;
    word2 = (product0 >> 32) ^ word3 ^ key1;
    word3 = product0;
    key0 += u64{0x9E3779B9};
    key1 += u64{0xBB67AE85};
  }
  return (word0 & kLow) | (word1 << 32);
}

}  // namespace jute::kernel
