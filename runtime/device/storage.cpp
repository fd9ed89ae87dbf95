#include "runtime/device/storage.h"

#include <cstring>

#include "runtime/cuda/device.h"
#include "runtime/process/embedder.h"

namespace jute {

void* Storage::allocate_on(Place device, std::size_t bytes) { return cuda::device(device).allocate(bytes); }

void Storage::deallocate_on_device() {
  if (!cuda::lost_to_fork()) cuda::device(place_).deallocate(data_, bytes_);
}

void Storage::copy_to(void* target, Place place) const {
  if (bytes_ == 0) return;
  if (place_ == kHost && place == kHost) {
    std::memmove(target, data_, bytes_);
  } else if (place_ == place) {
    cuda::device(place).copy(target, data_, bytes_);
  } else if (place_ != kHost && place != kHost) {
    copy_at(kHost)->copy_to(target, place);
  } else {
    const Waiting waiting;
    place == kHost ? cuda::device(place_).download(target, data_, bytes_)
                   : cuda::device(place).upload(target, data_, bytes_);
  }
}

std::shared_ptr<Storage> Storage::copy_at(Place place) const {
  auto copy = std::make_shared<Storage>(bytes_, place);
  copy_to(copy->data_, place);
  return copy;
}

std::shared_ptr<Storage> Storage::snapshot() {
  // Since it was taken, the last copy may have been moved, lent or overwritten.
  std::shared_ptr<Storage> copy = last_snapshot_.lock();
  const bool is_current = copy && place_ == kHost && copy->place_ == kHost && !copy->is_exposed() &&
                          std::memcmp(copy->data_, data_, bytes_) == 0;
  if (!is_current) last_snapshot_ = copy = copy_at(place_);
  return copy;
}

std::shared_ptr<Storage> brought_to(Place place, const std::shared_ptr<Storage>& storage) {
  if (storage->place_ == place) return storage;
  // Asked before the copy, during which a borrower may still write and then let go.
  const bool must_stay = storage->is_exposed() || storage->is_borrowed() || storage->pins_ > 0;
  std::shared_ptr<Storage> copy = storage->copy_at(place);
  if (must_stay) return copy;
  std::swap(storage->data_, copy->data_);
  std::swap(storage->place_, copy->place_);
  return storage;
}

std::shared_ptr<const void> pin(std::shared_ptr<Storage> storage) {
  ++storage->pins_;
  const void* data = storage->data_;
  return {data, [storage = std::move(storage)](const void*) { --storage->pins_; }};
}

}  // namespace jute
