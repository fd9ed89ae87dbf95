/// What the other bindings need for a GPU.
#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>
#include <memory>

#include "runtime/device/storage.h"

namespace jute::python {

/// Tells the loader where NVIDIA's wheels may be installed.
void note_package_folders();

/// jute's stream on `device`, as DLPack spells one.
std::uintptr_t stream_handle(Place device);

/// Orders the consumer's `stream`, which `__dlpack__` was given, after what jute has queued on `device`.
void hand_over(Place device, nanobind::handle stream);

/// `memory`, which is let go only when `device` has run all that was queued. Its owner may reuse it on any stream.
std::shared_ptr<void> held_until_idle(std::shared_ptr<void> memory, Place device);

}  // namespace jute::python
