/// The caching allocator of a GPU's memory.
#pragma once

#include <cstddef>
#include <map>
#include <mutex>
#include <set>
#include <tuple>

namespace jute::cuda {

class Device;

/// The driver's calls are slow and wait for the device, so memory is taken in segments, which are
/// split by best fit and merged again. All work is on one stream, so a freed block can be given out at once.
///
/// With JUTE_CUDA_EXACT_MEMORY=1 each block is the driver's own, of the size asked for, so that a memory checker sees
/// where every tensor ends.
class Allocator {
 public:
  explicit Allocator(const Device& device);

  void* allocate(std::size_t bytes);
  void deallocate(void* block) noexcept;
  /// Gives the segments that hold no live block back to the driver.
  void release_cache();

 private:
  struct Block {
    std::size_t size;
    char* segment;
    std::size_t segment_size;
    bool is_free = false;
  };
  using Blocks = std::map<char*, Block>;
  /// Orders free blocks by whether they lie in a large segment, then by size and address. Small blocks keep to segments
  /// of their own, where they cannot pin a large one.
  using FreeBlockKey = std::tuple<bool, std::size_t, char*>;

  static FreeBlockKey key_of(Blocks::iterator block);
  Blocks::iterator take_cached(std::size_t size);
  Blocks::iterator take_segment(std::size_t size, std::size_t bytes);
  void merge_with_next(Blocks::iterator block);
  void release_free_segments();
  [[noreturn]] void refuse(std::size_t bytes) const;

  const Device& device_;
  bool is_exact_;
  std::mutex mutex_;
  Blocks blocks_;
  std::set<FreeBlockKey> free_blocks_;
};

}  // namespace jute::cuda
