/// One piece of work that a run of a Plan queues on a GPU.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <variant>

#include "runtime/cuda/libraries/algorithm_choice.h"

namespace jute::cuda {

struct Launch {
  /// Its parameters are still to be set.
  using Kernel = const KernelLaunch*;
  /// Its words are the source, the destination and the byte count.
  struct Copy {
    bool operator==(const Copy&) const = default;
  };
  struct Library {
    AlgorithmChoice* choice;
    /// The rank that was chosen when the run began.
    std::size_t rank;

    bool operator==(const Library&) const = default;
  };

  std::variant<Kernel, Copy, Library> work;
  /// Its part of the Plan's argument words.
  std::size_t first_word, word_count;

  std::span<const std::int64_t> words_in(std::span<const std::int64_t> all) const {
    return all.subspan(first_word, word_count);
  }
  bool operator==(const Launch&) const = default;
};

/// Calls `use` with `kernel`, whose one parameter is then `words`.
void with_words(KernelLaunch kernel, std::span<const std::int64_t> words, auto use) {
  void* parameter = const_cast<std::int64_t*>(words.data());
  kernel.parameters = &parameter;
  use(kernel);
}

inline void queue_copy(std::span<const std::int64_t> words, Stream stream) {
  driver().copy(std::bit_cast<void*>(words[1]), std::bit_cast<void*>(words[0]), words[2], stream);
}

}  // namespace jute::cuda
