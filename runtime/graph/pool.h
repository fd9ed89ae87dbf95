/// A free list for nodes and histories.
#pragma once

#include <cstddef>
#include <new>
#include <utility>

namespace jute {

/// Recycles the memory of graph objects, which come and go by the million. The graph's lock guards it.
template <class T>
class Pool {
 public:
  T* make() {
    if (free_ == nullptr) return new T;
    --free_count_;
    Slot* slot = std::exchange(free_, free_->next);
    // A large graph leaves its slots in no order, and out of the cache.
    for (std::size_t line = 0; free_count_ > kCachedSlots && line < sizeof(T); line += kLineBytes) {
      __builtin_prefetch(reinterpret_cast<const char*>(free_) + line, 1);
    }
    return new (slot) T;
  }

  void destroy(T* object) {
    if (free_count_ == kMostFree) return delete object;
    object->~T();
    free_ = new (object) Slot{free_};
    ++free_count_;
  }

 private:
  struct Slot {
    Slot* next;
  };
  static constexpr std::size_t kLineBytes = 64;
  static constexpr int kCachedSlots = 1024;
#ifdef JUTE_SANITIZED
  static constexpr int kMostFree = 0;  // Recycling would hide a use after free.
#else
  static constexpr int kMostFree = 1 << 15;
#endif

  Slot* free_ = nullptr;
  int free_count_ = 0;
};

}  // namespace jute
