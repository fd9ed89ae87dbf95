#pragma once

#include <elf.h>

#include <cstring>
#include <set>
#include <string>
#include <vector>

#include "runtime/cpu/math_library.h"

namespace jute::testing {

/// What an ELF object file needs from elsewhere.
inline std::set<std::string> undefined_symbols(const std::string& object) {
  const auto read = [&]<class Record>(Record record, std::size_t start, std::size_t index) {
    std::memcpy(&record, object.data() + start + (index * sizeof record), sizeof record);
    return record;
  };
  const Elf64_Ehdr header = read(Elf64_Ehdr{}, 0, 0);
  std::set<std::string> names;
  for (std::size_t i = 0; i < header.e_shnum; ++i) {
    const Elf64_Shdr table = read(Elf64_Shdr{}, header.e_shoff, i);
    if (table.sh_type != SHT_SYMTAB) continue;
    const Elf64_Shdr strings = read(Elf64_Shdr{}, header.e_shoff, table.sh_link);
    for (std::size_t j = 1; j < table.sh_size / sizeof(Elf64_Sym); ++j) {
      const Elf64_Sym symbol = read(Elf64_Sym{}, table.sh_offset, j);
      if (symbol.st_shndx == SHN_UNDEF) names.emplace(object.data() + strings.sh_offset + symbol.st_name);
    }
  }
  return names;
}

/// Those of `names` that a kernel could not be linked to.
inline std::vector<std::string> unregistered(std::set<std::string> names) {
  for (const KernelSymbol& symbol : math_symbols()) names.erase(symbol.name);
  for (const char* name : {"memcpy", "memmove", "memset"}) names.erase(name);
  return {names.begin(), names.end()};
}

}  // namespace jute::testing
