#include "jit/cpu/target.h"

#include "jit/ir/enum_table.h"

namespace jute::jit {
namespace {

struct IsaInfo {
  Isa id;
  std::string_view name;
  int lanes;
};

constexpr IsaInfo kIsas[] = {{Isa::x86_64_v2, "x86-64-v2", 4},
                             {Isa::x86_64_v3, "x86-64-v3", 8},
                             {Isa::x86_64_v4, "x86-64-v4", 16},
                             {Isa::aarch64, "aarch64", 4}};
static_assert(has_a_row_for_each_enumerator<kIsas>());

}  // namespace

CpuTarget target_for(Isa isa) { return {.isa = isa, .lanes = row_in(kIsas, isa).lanes}; }

Isa host_isa() {
#if defined(__aarch64__)
  return Isa::aarch64;
#else
  __builtin_cpu_init();
  if (__builtin_cpu_supports("x86-64-v4")) return Isa::x86_64_v4;
  if (__builtin_cpu_supports("x86-64-v3")) return Isa::x86_64_v3;
  return Isa::x86_64_v2;
#endif
}

CpuTarget host_target(Isa isa) {
  CpuTarget target = target_for(isa);
#if defined(__x86_64__)
  __builtin_cpu_init();
  if (isa == Isa::x86_64_v4) target.has_byte_dots = __builtin_cpu_supports("avx512vnni");
  if (isa == Isa::x86_64_v3) target.has_byte_dots = __builtin_cpu_supports("avxvnni");
  // Intel's processors have the instruction too, but take longer for it than for two multiply-adds.
  target.has_bfloat16_dots = isa == Isa::x86_64_v4 && __builtin_cpu_supports("avx512bf16") && __builtin_cpu_is("amd");
#endif
  return target;
}

std::string_view name_of(Isa isa) { return row_in(kIsas, isa).name; }

std::optional<Isa> isa_named(std::string_view name) {
  for (const IsaInfo& row : kIsas) {
    if (row.name == name) return row.id;
  }
  return std::nullopt;
}

}  // namespace jute::jit
