/// A vector that needs no allocation while it is short.
#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <type_traits>
#include <utility>

namespace jute {

/// A vector of plain values that holds its first `N` inline, so that recording an operator allocates nothing.
template <class T, int N>
class SmallVector {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  using value_type = T;

  SmallVector() {}  // NOLINT(modernize-use-equals-default): a defaulted one would zero the inline room.
  SmallVector(std::initializer_list<T> items) { append({items.begin(), items.size()}); }
  explicit SmallVector(std::span<const T> items) { append(items); }
  SmallVector(const SmallVector& other) { append(other); }
  SmallVector& operator=(const SmallVector& other) {
    if (this != &other) {
      clear();
      append(other);
    }
    return *this;
  }
  SmallVector(SmallVector&& other) noexcept { take(other); }
  SmallVector& operator=(SmallVector&& other) noexcept {
    if (this != &other) take(other);
    return *this;
  }
  ~SmallVector() { release(); }

  int size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* data() { return data_; }
  const T* data() const { return data_; }
  T* begin() { return data_; }
  T* end() { return data_ + size_; }
  const T* begin() const { return data_; }
  const T* end() const { return data_ + size_; }
  T& operator[](int position) { return data_[position]; }
  const T& operator[](int position) const { return data_[position]; }
  T& back() { return data_[size_ - 1]; }
  const T& back() const { return data_[size_ - 1]; }

  void clear() { size_ = 0; }
  void pop_back() { --size_; }
  void push_back(T item) {
    reserve(size_ + 1);
    data_[size_++] = item;
  }
  void append(std::span<const T> items) {
    reserve(size_ + static_cast<int>(items.size()));
    for (const T& item : items) data_[size_++] = item;
  }
  void insert(int position, T item) {
    push_back(item);
    std::rotate(begin() + position, end() - 1, end());
  }
  void erase(int position) {
    std::copy(begin() + position + 1, end(), begin() + position);
    --size_;
  }

  bool operator==(const SmallVector& other) const { return std::equal(begin(), end(), other.begin(), other.end()); }

 private:
  void reserve(int wanted) {
    if (wanted <= capacity_) return;
    capacity_ = std::max(wanted, 2 * capacity_);
    T* grown = new T[capacity_];
    std::copy(begin(), end(), grown);
    release();
    data_ = grown;
  }
  void take(SmallVector& other) noexcept {
    size_ = std::exchange(other.size_, 0);
    if (other.data_ == other.inline_) {
      for (int position = 0; position < size_; ++position) data_[position] = other.data_[position];
    } else {
      release();
      data_ = std::exchange(other.data_, other.inline_);
      capacity_ = std::exchange(other.capacity_, N);
    }
  }
  void release() {
    if (data_ != inline_) delete[] data_;
  }

  T* data_ = inline_;
  int size_ = 0;
  int capacity_ = N;
  T inline_[N];
};

}  // namespace jute
