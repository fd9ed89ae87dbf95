/// What the libFuzzer programs share. A finding is a sanitizer's report, an exception that gets out, or a broken
/// `ensure`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <string_view>

#include "jit/ir/error.h"

namespace jute::fuzz {

/// Each program defines it. It runs in an empty folder of its own.
void try_input(std::string_view input);

inline void write_file(const std::filesystem::path& path, std::string_view content) {
  std::ofstream(path, std::ios::binary) << content;
}

}  // namespace jute::fuzz

// NOLINTNEXTLINE(misc-definitions-in-headers): a program has one source.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  jute::fuzz::try_input({reinterpret_cast<const char*>(data), size});
  return 0;
}
