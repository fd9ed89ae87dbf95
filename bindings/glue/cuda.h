/// Finds NVIDIA's libraries, and orders the work on GPU memory that jute shares with another library.
#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>
#include <functional>
#include <memory>

#include "runtime/device/storage.h"

namespace jute::python {

/// Tells the runtime to look for NVIDIA's libraries in the folders of `sys.path`, where their wheels are installed.
void note_package_folders();

/// Returns jute's stream on `device`, as the integer that DLPack expects.
std::uintptr_t stream_handle(Place device);

/// Makes `stream`, which a consumer passed to `__dlpack__`, wait for all that jute has queued on `device`.
void hand_over(Place device, nanobind::handle stream);

/// Calls `queue`, and orders what it queues on `device` as if that were on `stream`, a handle of the driver's.
void as_if_on_stream(Place device, std::uintptr_t stream, const std::function<void()>& queue);

/// Wraps `memory` so that its release waits until `device` is idle. The memory's owner may then reuse it on any stream.
std::shared_ptr<void> held_until_idle(std::shared_ptr<void> memory, Place device);

}  // namespace jute::python
