/// Tables with a row for each enumerator. A property of an enumerator is a column, and never its rank in the enum.
#pragma once

#include <cstddef>
#include <iterator>
#include <string_view>

namespace jute {

/// Whether `Value` has a name in its enum. GCC and Clang print any other value as a cast, such as "(Dtype)13".
template <auto Value>
consteval bool is_enumerator() {
  return std::string_view(__PRETTY_FUNCTION__).find("Value = (") == std::string_view::npos;
}

/// Whether the `id`s of the rows of `Table` are exactly the enumerators of their enum, in order.
template <const auto& Table>
consteval bool has_a_row_for_each_enumerator() {
  using Enum = decltype(Table[0].id);
  for (std::size_t row = 0; row < std::size(Table); ++row) {
    if (Table[row].id != static_cast<Enum>(row)) return false;
  }
  return !is_enumerator<static_cast<Enum>(std::size(Table))>();
}

/// Returns the row for `id` of a table that passes has_a_row_for_each_enumerator.
template <class Row, std::size_t Rows>
constexpr const Row& row_in(const Row (&table)[Rows], decltype(Row::id) id) {
  return table[static_cast<std::size_t>(id)];
}

}  // namespace jute
