#include "jit/cpu/field_copy.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "jit/cpu/vector_cost.h"
#include "jit/ir/size_classes.h"

namespace jute::jit {
namespace {

constexpr std::int64_t kRecordsPerTile = 4096;

bool is_stored(const FusedKernel& kernel, ValueId value) {
  return std::ranges::any_of(kernel.nests, [&](const KernelNest& part) {
    return std::ranges::find(part.nest.stores, value, &Store::value) != part.nest.stores.end();
  });
}

/// Returns the copies that would let vectors run densely along `axis`. It is empty if any other access prevents that
/// too.
std::vector<FieldCopy> copies_along(const Program& program, const FusedKernel& kernel, const Nest& nest, int axis) {
  const Dependence dependence(nest);
  const auto is_dense = [&](const Index& index) {
    const std::optional<std::int64_t> stride = dependence.stride(index, axis);
    return stride == 0 || stride == 1;
  };
  if (!std::ranges::all_of(nest.stores, is_dense, &Store::index)) return {};
  std::vector<FieldCopy> found;
  for (const Expr& load : nest.exprs) {
    if (load.kind != Expr::Kind::load || is_dense(load.index)) continue;
    const std::int64_t fields = dependence.stride(load.index, axis).value_or(0);
    if (fields < 2 || fields > kMostFields) return {};
    const std::int64_t elements = program[load.value].shape.numel();
    bool is_reread = false;
    for (int outer = 0; outer < axis; ++outer)
      is_reread |= !nest.is_tiny(outer) && !dependence.of(load.index).has(outer);
    // A gather may reach any row of a table, and yet read only a few.
    const bool gathers = load.index.mentions([](const Atom& atom) { return atom.kind == Atom::Kind::data; });
    const bool is_read_whole = !gathers && load.index.range().high - load.index.range().low + fields >= elements;
    if (elements % fields != 0 || !is_reread || !is_read_whole || is_stored(kernel, load.value)) return {};
    found.push_back({load.value, elements / fields, fields});
  }
  return found;
}

/// Makes the kernel's loads address `copy`. Returns false and changes nothing if some load would then have to divide.
bool redirect_loads(FusedKernel& kernel, const FieldCopy& copy) {
  const auto in_copy = [&](const Index& address) {
    return floor_mod(address, copy.fields) * copy.pitch() + floor_div(address, copy.fields);
  };
  bool divides = false;
  each_address(kernel, copy.value, [&](const Index& address) { divides |= in_copy(address).divides(); });
  if (!divides) each_address(kernel, copy.value, [&](Index& address) { address = in_copy(address); });
  return !divides;
}

}  // namespace

std::vector<FieldCopy> plan_field_copies(const Program& program, FusedKernel& kernel, int lanes) {
  std::vector<FieldCopy> copies;
  for (const KernelNest& part : kernel.nests) {
    const Nest& nest = part.nest;
    for (int axis = nest.rank() - 1; axis > 0 && !nest.scatter && !kernel.heavy; --axis) {
      if (nest.is_tiny(axis)) continue;
      const std::vector<FieldCopy> found = copies_along(program, kernel, nest, axis);
      // Vectors along an outer axis take one field of one record at a time, which needs no copy.
      if (found.empty() || choose_vector_axis(nest, kernel.planes > 1, lanes) < axis) continue;
      for (const FieldCopy& copy : found) {
        const bool is_new = std::ranges::find(copies, copy.value, &FieldCopy::value) == copies.end();
        if (is_new && redirect_loads(kernel, copy)) copies.push_back(copy);
      }
      break;
    }
  }
  return copies;
}

Call field_copy_call(const Program& program, const FieldCopy& copy, const Argument& destination) {
  constexpr std::string_view kSource = R"(#include "codegen_templates/cpu/transpose.h"
using namespace jute::kernel;

extern "C" void kernel(const Word* arguments, const Tile& tile, char*) {{
  const Int first = tile.row_begin, pitch = arguments[2], fields = arguments[3];
  transpose_tile((u{0}*)arguments[0] + first, pitch, (const u{0}*)arguments[1] + first * fields, fields, fields,
                 tile.row_end - first);
}}
)";
  return {.source = fmt::format(kSource, 8 * size_of(program[copy.value].dtype)),
          .arguments = {destination, {0, Argument::Base::value, copy.value}, {copy.pitch()}, {copy.fields}},
          .grid = {.rows = copy.count, .tile_rows = kRecordsPerTile},
          .work = copy.count * copy.fields};
}

}  // namespace jute::jit
