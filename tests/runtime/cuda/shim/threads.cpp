#include "tests/runtime/cuda/shim/threads.h"

#include <fmt/core.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <array>
#include <bit>
#include <csetjmp>
#include <cstdio>
#include <utility>

#include "tests/runtime/cuda/shim/accesses.h"
#include "tests/runtime/cuda/shim/refusal.h"

namespace shim {

Coordinates coordinates;
Moment now;
char* stacks = static_cast<char*>(mmap(nullptr, kMostThreads* kStackBytes, PROT_READ | PROT_WRITE,
                                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));

namespace {

// Fibers switch by _setjmp and _longjmp, since swapcontext makes a system call.

struct Thread {
  std::jmp_buf resume;
  Dim3 index;
  /// Of the exchange that it waits at.
  unsigned mask;
  unsigned long long value;
  int source;
  Exchanged outcome;
};

struct Warp {
  unsigned alive, waiting, epoch;
};

struct Block {
  int size = 0, started = 0, ended = 0, fibers_taken = 0;
  int at_barrier = 0, barrier_line = 0, votes = 0;
  /// A ring of the threads that may go on.
  unsigned first_ready = 0, end_ready = 0;
};

Dim3& block_index = coordinates.block_index;
const Kernel* kernel;
void* const* parameters;
Block block;
std::array<Thread, kMostThreads> threads;
std::array<Warp, kMostThreads / kWarp> warps;
std::array<int, kMostThreads> ready;
/// Each leads to the top of its stack.
std::array<std::jmp_buf, kMostThreads> fibers;
int fibers_made = 0;
std::jmp_buf scheduler;
std::array<char, 512> failure;

void enter(int thread) {
  now.thread = thread;
  now.warp_epoch = warps[thread / kWarp].epoch;
  coordinates.thread_index = threads[thread].index;
}

void make_ready(int thread) { ready[block.end_ready++ % kMostThreads] = thread; }

[[noreturn]] void run_another() {
  if (block.first_ready != block.end_ready) {
    enter(ready[block.first_ready++ % kMostThreads]);
    _longjmp(threads[now.thread].resume, 1);
  }
  if (block.started < block.size) _longjmp(fibers[block.fibers_taken++], 1);
  if (block.ended < block.size) {
    abandon(block.ended > 0 && block.at_barrier > 0
                ? "a barrier that some threads never reach, since they have returned"
                : "threads that wait for each other at different places");
  }
  _longjmp(scheduler, 1);
}

[[gnu::noinline]] void wait() {
  if (_setjmp(threads[now.thread].resume) == 0) run_another();
}

/// Completes the exchange of the lanes in `mask`, if all of them that are alive have come.
void try_exchange(int warp_number, unsigned mask) {
  Warp& warp = warps[warp_number];
  const unsigned lanes = mask & warp.alive;
  if ((warp.waiting & lanes) != lanes) return;
  Thread* const first = &threads[warp_number * kWarp];
  unsigned ballot = 0;
  for (unsigned rest = lanes; rest != 0; rest &= rest - 1) {
    const Thread& thread = first[std::countr_zero(rest)];
    if (thread.mask != mask) return;
    ballot |= thread.value != 0 ? rest & -rest : 0;
  }
  if (first[std::countr_zero(lanes)].source < 0) ++warp.epoch;
  for (unsigned rest = lanes; rest != 0; rest &= rest - 1) {
    Thread& thread = first[std::countr_zero(rest)];
    const bool has_source = thread.source >= 0 && (lanes >> thread.source & 1) != 0;
    thread.outcome = {has_source ? first[thread.source].value : 0x7FFB'7FFB'7FFB'7FFB, lanes, ballot};
    make_ready(static_cast<int>(&thread - threads.data()));
  }
  warp.waiting &= ~lanes;
}

/// A thread that never waits leaves its fiber to the next.
[[noreturn, gnu::noinline]] void run_threads() {
  while (block.started < block.size) {
    enter(block.started++);
    kernel->run(parameters);
    ++block.ended;
    const int number = now.thread / kWarp;
    warps[number].alive &= ~(1U << now.thread % kWarp);
    for (int lane = 0; lane < kWarp && warps[number].waiting != 0; ++lane) {
      if ((warps[number].waiting >> lane & 1) != 0) try_exchange(number, threads[number * kWarp + lane].mask);
    }
  }
  run_another();
}

void fiber_top() {
  if (_setjmp(fibers[fibers_made]) == 0) _longjmp(scheduler, 1);
  run_threads();
}

[[gnu::noinline]] void make_fiber() {
  ucontext_t context;
  getcontext(&context);
  // Staggered, or the tops of all stacks would meet in the same cache sets.
  context.uc_stack = {stacks + fibers_made * kStackBytes, 0, kStackBytes - fibers_made % 128 * 448};
  makecontext(&context, fiber_top, 0);
  if (_setjmp(scheduler) == 0) setcontext(&context);
  ++fibers_made;
}

[[gnu::noinline]] void run_block(int size) {
  block = {.size = size};
  for (int first = 0; first < size; first += kWarp) {
    warps[first / kWarp].alive = size - first >= kWarp ? ~0U : (1U << (size - first)) - 1;
    warps[first / kWarp].waiting = 0;
  }
  ++now.block_epoch;
  poison_shared_memory();
  if (_setjmp(scheduler) == 0) run_another();
}

Dim3 index_in(const Dim3& size, std::uint64_t number) {
  return {static_cast<unsigned>(number % size.x), static_cast<unsigned>(number / size.x % size.y),
          static_cast<unsigned>(number / size.x / size.y)};
}

std::uint64_t volume_of(const Dim3& size) { return std::uint64_t{size.x} * size.y * size.z; }

}  // namespace

void run(Launch& launch) {
  kernel = launch.kernel;
  constexpr std::size_t kUnit = sizeof(std::max_align_t);
  const std::size_t values = launch.parameters.size();
  launch.parameters.resize(values + kernel->parameter_count);
  auto** addresses = reinterpret_cast<void**>(launch.parameters.data() + values);
  for (std::size_t place = 0, at = 0; std::cmp_less(place, kernel->parameter_count); ++place) {
    addresses[place] = &launch.parameters[at];
    at += (kernel->parameter_bytes[place] + kUnit - 1) / kUnit;
  }
  parameters = addresses;
  watch_accesses_of(launch);

  coordinates = {.block_size = launch.block, .grid_size = launch.grid};
  const auto size = static_cast<int>(volume_of(launch.block));
  for (int thread = 0; thread < size; ++thread) threads[thread].index = index_in(launch.block, thread);
  while (fibers_made < size) make_fiber();
  failure[0] = '\0';
  for (std::uint64_t number = volume_of(launch.grid); number-- > 0;) {
    block_index = index_in(launch.grid, number);
    run_block(size);
    if (failure[0] == '\0') continue;
    fmt::print(stderr, "The kernel that failed on the shim:\n{}\n", launch.cubin->source);
    throw Refusal(Code::kLaunchFailed,
                  fmt::format("{} has {}, in thread {} of block ({}, {}, {})", kernel->name, failure.data(), now.thread,
                              block_index.x, block_index.y, block_index.z));
  }
}

void abandon(const char* reason) {
  std::snprintf(failure.data(), failure.size(), "%s", reason);
  _longjmp(scheduler, 1);
}

int jute_shim_barrier(int line, bool vote) {
  if (block.at_barrier > 0 && line != block.barrier_line) abandon("threads at different barriers");
  block.barrier_line = line;
  block.votes += vote ? 1 : 0;
  if (++block.at_barrier == block.size) {
    for (int thread = 0; thread < block.size; ++thread) {
      threads[thread].outcome.value = block.votes;
      make_ready(thread);
    }
    block.at_barrier = block.votes = 0;
    ++now.block_epoch;
  }
  wait();
  return static_cast<int>(threads[now.thread].outcome.value);
}

Exchanged jute_shim_exchange(unsigned mask, unsigned long long value, int source) {
  const unsigned own = 1U << now.thread % kWarp;
  if ((mask & own) == 0) abandon("a warp function whose mask leaves out its caller");
  Thread& thread = threads[now.thread];
  thread.mask = mask;
  thread.value = value;
  thread.source = source;
  warps[now.thread / kWarp].waiting |= own;
  try_exchange(now.thread / kWarp, mask);
  wait();
  return thread.outcome;
}

void jute_shim_trap(const char* reason) { abandon(reason); }

}  // namespace shim
