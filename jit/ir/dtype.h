/// The types of elements. A row of the table is all that the compiler knows of one.
#pragma once

#include <cstdint>
#include <iterator>
#include <optional>
#include <string_view>

#include "jit/ir/enum_table.h"

namespace jute {

enum class Dtype : std::uint8_t {
  boolean,
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  float16,
  bfloat16,
  float32,
  float64,
  complex64,
  complex128,
};

enum class DtypeCategory : std::uint8_t { boolean, signed_integer, unsigned_integer, floating, complex };

struct DtypeInfo {
  Dtype id;
  /// NumPy's name. Manifests store it, so it never changes.
  std::string_view name;
  int bytes;
  DtypeCategory category;
  /// The type of an element in memory, as every target's codegen_templates/ names it. Complex dtypes have none: a
  /// Program holds their parts, along one more axis.
  std::string_view element;
  /// The dtype that kernels compute in. They round each result back to this row's dtype.
  Dtype computed_in;
  /// For a float, the bits of its significand that are stored.
  int fraction_bits = 0;
};

inline constexpr DtypeInfo kDtypes[] = {
    {Dtype::boolean, "bool", 1, DtypeCategory::boolean, "b8", Dtype::boolean},
    {Dtype::int8, "int8", 1, DtypeCategory::signed_integer, "i8", Dtype::int8},
    {Dtype::int16, "int16", 2, DtypeCategory::signed_integer, "i16", Dtype::int16},
    {Dtype::int32, "int32", 4, DtypeCategory::signed_integer, "i32", Dtype::int32},
    {Dtype::int64, "int64", 8, DtypeCategory::signed_integer, "i64", Dtype::int64},
    {Dtype::uint8, "uint8", 1, DtypeCategory::unsigned_integer, "u8", Dtype::uint8},
    {Dtype::uint16, "uint16", 2, DtypeCategory::unsigned_integer, "u16", Dtype::uint16},
    {Dtype::uint32, "uint32", 4, DtypeCategory::unsigned_integer, "u32", Dtype::uint32},
    {Dtype::uint64, "uint64", 8, DtypeCategory::unsigned_integer, "u64", Dtype::uint64},
    {Dtype::float16, "float16", 2, DtypeCategory::floating, "f16", Dtype::float32, 10},
    {Dtype::bfloat16, "bfloat16", 2, DtypeCategory::floating, "bf16", Dtype::float32, 7},
    {Dtype::float32, "float32", 4, DtypeCategory::floating, "f32", Dtype::float32, 23},
    {Dtype::float64, "float64", 8, DtypeCategory::floating, "f64", Dtype::float64, 52},
    {Dtype::complex64, "complex64", 8, DtypeCategory::complex, {}, Dtype::float32},
    {Dtype::complex128, "complex128", 16, DtypeCategory::complex, {}, Dtype::float64},
};
static_assert(has_a_row_for_each_enumerator<kDtypes>(), "kDtypes needs one row for each Dtype, in the enum's order");

constexpr const DtypeInfo& info_of(Dtype dtype) { return row_in(kDtypes, dtype); }

/// The bytes of one element.
constexpr int size_of(Dtype dtype) { return info_of(dtype).bytes; }
/// False for complex dtypes.
constexpr bool is_float(Dtype dtype) { return info_of(dtype).category == DtypeCategory::floating; }
constexpr bool is_half(Dtype dtype) { return is_float(dtype) && size_of(dtype) == 2; }
constexpr bool is_complex(Dtype dtype) { return info_of(dtype).category == DtypeCategory::complex; }
/// Whether it is a float or complex. Only these dtypes have gradients.
constexpr bool is_inexact(Dtype dtype) { return is_float(dtype) || is_complex(dtype); }
/// The dtype of a complex number's parts. Any other dtype stays.
constexpr Dtype real_type(Dtype dtype) { return is_complex(dtype) ? info_of(dtype).computed_in : dtype; }
/// These three are false for bool.
constexpr bool is_signed(Dtype dtype) { return info_of(dtype).category == DtypeCategory::signed_integer; }
constexpr bool is_unsigned(Dtype dtype) { return info_of(dtype).category == DtypeCategory::unsigned_integer; }
constexpr bool is_integer(Dtype dtype) { return is_signed(dtype) || is_unsigned(dtype); }

constexpr std::string_view name_of(Dtype dtype) { return info_of(dtype).name; }
std::optional<Dtype> dtype_named(std::string_view name);

/// One `T` for each dtype, for what is known only at run time. What is known when compiling belongs in kDtypes.
template <class T>
class PerDtype {
 public:
  T& operator[](Dtype dtype) { return items_[static_cast<int>(dtype)]; }

 private:
  T items_[std::size(kDtypes)]{};
};

}  // namespace jute
