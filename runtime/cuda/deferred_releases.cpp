#include "runtime/cuda/deferred_releases.h"

#include <utility>
#include <vector>

#include "runtime/cuda/device.h"

namespace jute::cuda {

void DeferredReleases::add(std::shared_ptr<void> memory) {
  const DeviceScope scope(device_);
  Event unused = nullptr;
  driver().create_event(&unused, kUntimedEvent);
  const std::scoped_lock lock(mutex_);
  driver().record_event(unused, device_.stream());
  held_.push_back({unused, std::move(memory)});
}

void DeferredReleases::release_finished() {
  std::vector<std::shared_ptr<void>> finished;  // Destroyed after the lock.
  const std::scoped_lock lock(mutex_);
  if (held_.empty()) return;
  const DeviceScope scope(device_);
  // An error means that the GPU runs nothing more, so that ends the wait too.
  while (!held_.empty() && driver().query_event.attempt(held_.front().unused) != kNotReady) {
    driver().destroy_event.attempt(held_.front().unused);
    finished.push_back(std::move(held_.front().memory));
    held_.pop_front();
  }
}

}  // namespace jute::cuda
