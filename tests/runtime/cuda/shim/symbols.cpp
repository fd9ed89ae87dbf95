#include "tests/runtime/cuda/shim/symbols.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <cmath>
#include <cstdio>
#include <cstring>
#include <map>
#include <numbers>
#include <string>

#include "tests/runtime/cuda/shim/accesses.h"

namespace shim {
namespace {

/// Newton's method on the logarithm of erfc in the tails, where erf is flat.
double inverse_erf(double y) {
  const double size = std::abs(y);
  if (!(size < 1)) return size == 1 ? y * HUGE_VAL : NAN;
  double x = std::sqrt(-std::log1p(-size * size));
  for (int step = 0; step < 8; ++step) {
    const double slope = 2 * std::numbers::inv_sqrtpi * std::exp(-x * x);
    x += size < 0.5 ? (size - std::erf(x)) / slope : std::log(std::erfc(x) / (1 - size)) * std::erfc(x) / slope;
  }
  return std::copysign(x, y);
}

void* checked_copy(void* to, const void* from, std::size_t bytes) {
  check_load(from, bytes);
  check_store(to, bytes);
  return std::memmove(to, from, bytes);
}

void* checked_fill(void* to, int byte, std::size_t bytes) {
  check_store(to, bytes);
  return std::memset(to, byte, bytes);
}

using Table = std::map<std::string, void*, std::less<>>;

void* erased(auto* function) { return reinterpret_cast<void*>(function); }

template <std::size_t kBytes>
void add_access_hooks(Table& table) {
  for (const char* kind : {"", "unaligned_"}) {
    table[fmt::format("__tsan_{}read{}", kind, kBytes)] = erased(+[](void* at) { check_load(at, kBytes); });
    table[fmt::format("__tsan_{}write{}", kind, kBytes)] = erased(+[](void* at) { check_store(at, kBytes); });
  }
}

Table make_table() {
  Table table{
      {"threadIdx", &coordinates.thread_index},
      {"blockIdx", &coordinates.block_index},
      {"blockDim", &coordinates.block_size},
      {"gridDim", &coordinates.grid_size},
      {"jute_shim_barrier", erased(jute_shim_barrier)},
      {"jute_shim_exchange", erased(jute_shim_exchange)},
      {"jute_shim_atomic_load", erased(jute_shim_atomic_load)},
      {"jute_shim_atomic_store", erased(jute_shim_atomic_store)},
      {"jute_shim_trap", erased(jute_shim_trap)},
      {"erfinv", erased(inverse_erf)},
      {"erfinvf", erased(+[](float y) { return static_cast<float>(inverse_erf(y)); })},
      {"__tsan_func_entry", erased(+[] {})},
      {"__tsan_func_exit", erased(+[] {})},
      {"__tsan_memcpy", erased(checked_copy)},
      {"__tsan_memmove", erased(checked_copy)},
      {"__tsan_memset", erased(checked_fill)},
      {"__ubsan_handle_type_mismatch_minimal_abort", erased(+[] { abandon("a misaligned access"); })},
      {"__ubsan_handle_out_of_bounds_minimal_abort", erased(+[] { abandon("an index past the end of an array"); })},
      {"__ubsan_handle_divrem_overflow_minimal_abort", erased(+[] { abandon("an integer division by zero"); })},
      {"__extendhfsf2", erased(+[](_Float16 x) { return static_cast<float>(x); })},
      {"__truncsfhf2", erased(+[](float x) { return static_cast<_Float16>(x); })},
      {"__truncdfhf2", erased(+[](double x) { return static_cast<_Float16>(x); })},
  };
  add_access_hooks<1>(table);
  add_access_hooks<2>(table);
  add_access_hooks<4>(table);
  add_access_hooks<8>(table);
  add_access_hooks<16>(table);
  return table;
}

}  // namespace

void* resolve(std::string_view name) {
  static const Table table = make_table();
  if (const auto found = table.find(name); found != table.end()) return found->second;
  if (name == kDynamicSharedSymbol) return dynamic_shared_memory();
  // It depends on the C library, so printf is found too.
  static void* const math = dlopen("libm.so.6", RTLD_LAZY);
  return dlsym(math, std::string(name).c_str());
}

}  // namespace shim
