#include "runtime/device/storage.h"

#include <utility>

#include "jit/ir/error.h"
#include "runtime/device/device.h"
#include "runtime/device/packed_weights.h"
#include "runtime/process/bytes.h"
#include "runtime/process/embedder.h"

namespace jute {
namespace {

void* allocate(Device& device, std::size_t bytes) {
  try {
    return device.allocate(bytes);
  } catch (const MemoryError&) {
    if (!drop_packed_weights()) throw;
    return device.allocate(bytes);
  }
}

}  // namespace

Storage::Storage(std::size_t bytes, Place place)
    : device_(&device_at(place)), data_(allocate(*device_, bytes)), bytes_(bytes) {}

Storage::Storage(std::shared_ptr<void> borrowed, std::size_t bytes, Place place, Borrowing terms)
    : device_(&device_at(place)),
      data_(borrowed.get()),
      bytes_(bytes),
      owner_(std::move(borrowed)),
      terms_(terms),
      loans_(terms == Borrowing::shared || terms == Borrowing::read_only ? 1 : 0) {}

Storage::~Storage() {
  if (!is_borrowed()) device_->deallocate(data_, bytes_);
}

Place Storage::place() const { return device_->place(); }

void Storage::copy_to(void* target, Place place) const {
  if (bytes_ == 0) return;
  const Place own = device_->place();
  if (own == place) return device_->copy(target, data_, bytes_);
  if (own != kHost && place != kHost) return copy_at(kHost)->copy_to(target, place);
  const Waiting waiting;
  place == kHost ? device_->download(target, data_, bytes_) : device_at(place).upload(target, data_, bytes_);
}

std::shared_ptr<Storage> Storage::copy_at(Place place) const {
  auto copy = std::make_shared<Storage>(bytes_, place);
  copy_to(copy->data_, place);
  return copy;
}

std::shared_ptr<Storage> Storage::frozen_copy() {
  // Since it was taken, the last copy may have been moved, lent or overwritten.
  std::shared_ptr<Storage> copy = last_frozen_copy_.lock();
  const bool is_current = copy && place() == kHost && copy->place() == kHost && !copy->is_exposed() &&
                          equal_bytes(copy->data_, data_, bytes_);
  if (!is_current) last_frozen_copy_ = copy = copy_at(place());
  return copy;
}

std::shared_ptr<Storage> brought_to(Place place, const std::shared_ptr<Storage>& storage) {
  if (storage->place() == place) return storage;
  // Asked before the copy, during which a borrower may still write and then let go.
  // Constant memory may be left behind, or a GPU would fetch a mapped weight again for each Program.
  const bool must_stay =
      storage->is_exposed() || (storage->is_borrowed() && !storage->is_constant()) || storage->pins_ > 0;
  std::shared_ptr<Storage> copy = storage->copy_at(place);
  if (must_stay) return copy;
  storage->packed_forms.reset();
  std::swap(storage->data_, copy->data_);
  std::swap(storage->device_, copy->device_);
  std::swap(storage->owner_, copy->owner_);
  std::swap(storage->terms_, copy->terms_);
  return storage;
}

std::shared_ptr<const void> pin(std::shared_ptr<Storage> storage) {
  storage->begin_pin();
  const void* data = storage->data();
  return {data, [storage = std::move(storage)](const void*) { storage->end_pin(); }};
}

}  // namespace jute
