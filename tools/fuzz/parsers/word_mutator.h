/// Mutates text by whole words and numbers half of the time, since a changed byte seldom leaves it well formed.
#pragma once

#include <algorithm>
#include <cctype>
#include <cstdint>
#include <random>
#include <string>
#include <string_view>
#include <vector>

extern "C" std::size_t LLVMFuzzerMutate(char* data, std::size_t size, std::size_t most);

namespace jute::fuzz {

inline std::vector<std::string_view> words_in(std::string_view text) {
  const auto is_in_word = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
  std::vector<std::string_view> words;
  for (const char* end = text.begin(); end != text.end();) {
    const char* start = std::find_if(end, text.end(), is_in_word);
    end = std::find_if_not(start, text.end(), is_in_word);
    if (start != end) words.emplace_back(start, end);
  }
  return words;
}

/// Small, or next to a power of two.
inline std::string awkward_number(std::minstd_rand& random) {
  if (random() % 2 == 0) return std::to_string(random() % 20);
  const std::uint64_t power = std::uint64_t{1} << (random() % 64);
  return std::to_string(power + (random() % 3) - 1);
}

/// Replaces a word in one place, or in all, which keeps a size consistent with itself.
inline std::string with_another_word(std::string_view text, std::minstd_rand& random) {
  const std::vector<std::string_view> words = words_in(text);
  if (words.empty()) return std::string(text);
  const std::string_view old = words[random() % words.size()];
  const bool is_number = old[0] >= '0' && old[0] <= '9', everywhere = random() % 2 == 0;
  const std::string replacement = is_number ? awkward_number(random) : std::string(words[random() % words.size()]);
  std::string result;
  const char* copied = text.begin();
  for (const std::string_view word : words) {
    if (everywhere ? word != old : word.data() != old.data()) continue;
    result.append(copied, word.begin()).append(replacement);
    copied = word.end();
  }
  return result.append(copied, text.end());
}

}  // namespace jute::fuzz

// NOLINTNEXTLINE(misc-definitions-in-headers): a program has one source.
extern "C" std::size_t LLVMFuzzerCustomMutator(char* data, std::size_t size, std::size_t most, unsigned seed) {
  std::minstd_rand random(seed);
  if (random() % 2 == 0) return LLVMFuzzerMutate(data, size, most);
  return jute::fuzz::with_another_word({data, size}, random).copy(data, most);
}
