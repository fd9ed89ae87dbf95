/// The loops with which roofline.py measures the machine. They are written by hand, so that they owe nothing to jute's
/// code generator. `jt.code` compiles them for the CPU target that jute's kernels have.
#pragma once

#include <algorithm>
#include <chrono>
#include <thread>
#include <vector>

namespace probes {

#if defined(__AVX512F__)
constexpr long kLanes = 16;
#elif defined(__AVX__)
constexpr long kLanes = 8;
#else
constexpr long kLanes = 4;
#endif
using Vector = float __attribute__((vector_size(4 * kLanes)));

/// Makes the compiler compute `value`, and forget what it is.
#ifdef __aarch64__
#define OPAQUE(value) asm volatile("" : "+w"(value))
#else
#define OPAQUE(value) asm volatile("" : "+v"(value))
#endif

/// Returns the least time in seconds of `pass(thread, turn)`, when all threads repeat it at once.
template <class Pass>
double seconds_of(int threads, Pass pass) {
  const auto repeat = [&](long turns) {
    const auto start = std::chrono::steady_clock::now();
    std::vector<std::thread> team;
    for (int thread = 0; thread < threads; ++thread) {
      team.emplace_back([=] {
        for (long turn = 0; turn < turns; ++turn) pass(thread, turn);
      });
    }
    for (std::thread& member : team) member.join();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };
  repeat(2);
  long turns = 2;
  while (repeat(turns) < 0.01) turns *= 2;
  return std::min({repeat(turns), repeat(turns), repeat(turns)}) / turns;
}

constexpr long kChains = 12;  // Independent multiply-adds: enough to hide their latency, and they fit 16 registers.
constexpr long kLinks = 10000;

[[clang::min_vector_width(512)]] inline void multiply_and_add() {
#pragma clang fp contract(fast)
  Vector factor{}, term{}, chains[kChains]{};
  OPAQUE(factor);
  OPAQUE(term);
  for (long link = 0; link < kLinks; ++link) {
#pragma unroll
    for (Vector& chain : chains) {
      chain = chain * factor + term;
      OPAQUE(chain);
    }
  }
}

inline double operations_per_second(int threads) {
  return 2.0 * kLanes * kChains * kLinks * threads / seconds_of(threads, [](int, long) { multiply_and_add(); });
}

constexpr long kStreams = 4;          // One stream alone does not keep the prefetchers busy.
constexpr long kBurst = 64 / kLanes;  // The vectors that a stream moves at a time.
constexpr long kRoundBytes = kStreams * kBurst * sizeof(Vector);

/// Reads `reads` rounds and writes `writes` rounds, evenly mixed, as a fused kernel would.
template <bool kPastCaches>
[[clang::min_vector_width(512)]] void stream(const Vector* in, long reads, Vector* out, long writes) {
  Vector value{};
  for (long read = 0, written = 0; read < reads || written < writes;) {
    const bool reads_next = read < reads && read * writes <= written * reads;
#pragma unroll
    for (long k = 0; k < kStreams * kBurst; ++k) {
      const long stream = k / kBurst, place = k % kBurst;
      if (reads_next) {
        value = in[(stream * reads + read) * kBurst + place];
        OPAQUE(value);
      } else if (Vector* to = out + (stream * writes + written) * kBurst + place; kPastCaches) {
        __builtin_nontemporal_store(value, to);
      } else {
        *to = value;
      }
    }
    ++(reads_next ? read : written);
  }
}

/// Returns the bandwidth of a step that reads and writes about that many bytes. As in the race, steps take turns
/// between two sets of inputs. `memory` has room for both sets and the outputs, and for three more rounds a thread.
inline double bytes_per_second(int threads, long read_bytes, long written_bytes, void* memory) {
  const long reads = read_bytes / threads / kRoundBytes + 1, writes = written_bytes / threads / kRoundBytes + 1;
  const long input = reads * kStreams * kBurst, share = 2 * input + writes * kStreams * kBurst;
  auto* const all = static_cast<Vector*>(memory);
  std::fill_n(all, share * threads, Vector{} + 1);  // Untouched pages would all be one page of zeros.
  const auto time = [&](auto stream) {
    return seconds_of(threads, [=](int thread, long turn) {
      stream(all + thread * share + turn % 2 * input, reads, all + thread * share + 2 * input, writes);
    });
  };
  return double(reads + writes) * kRoundBytes * threads / std::min(time(stream<false>), time(stream<true>));
}

}  // namespace probes
