#include "bindings/glue/cuda.h"

#include <fmt/core.h>

#include <utility>

#include "bindings/glue/casters.h"
#include "runtime/cuda/device.h"
#include "runtime/devices.h"

namespace jute::python {

void note_package_folders() {
  static const nb::handle encode = imported("os", "fsencode");
  for (const nb::handle folder : nb::module_::import_("sys").attr("path")) {
    if (nb::isinstance<nb::str>(folder)) add_package_folder(nb::bytes(encode(folder)).c_str());
  }
}

std::uintptr_t stream_handle(Place device) {
  return reinterpret_cast<std::uintptr_t>(cuda::device(device.ordinal).stream());
}

void hand_over(Place device, nb::handle stream) {
  // DLPack's special values. Larger numbers are the driver's handles, including 2, the per-thread default stream.
  constexpr std::intptr_t kUnordered = -1, kDefaultStream = 1;
  std::intptr_t number = kDefaultStream;
  if (!stream.is_none() && (!nb::try_cast(stream, number) || number < kUnordered)) {
    throw ValueError(
        fmt::format("__dlpack__: stream is {}; expected a CUDA stream's handle, -1 or None", nb::repr(stream).c_str()));
  }
  if (number > kDefaultStream) cuda::device(device.ordinal).hand_over_to(reinterpret_cast<cuda::Stream>(number));
}

void as_if_on_stream(Place device, std::uintptr_t stream, const std::function<void()>& queue) {
  if (stream == 0) return queue();  // jute's stream is ordered with the default one.
  const cuda::Device& gpu = cuda::device(device.ordinal);
  const auto other = reinterpret_cast<cuda::Stream>(stream);
  gpu.take_over_from(other);
  try {
    queue();
  } catch (...) {
    gpu.hand_over_to(other);  // The caller may now free memory that part of the work uses.
    throw;
  }
  gpu.hand_over_to(other);
}

std::shared_ptr<void> held_until_idle(std::shared_ptr<void> memory, Place device) {
  void* data = memory.get();
  return {data, [memory = std::move(memory), &owner = device_at(device)](void*) mutable {
            owner.release_after_queued_work(std::move(memory));
          }};
}

}  // namespace jute::python
