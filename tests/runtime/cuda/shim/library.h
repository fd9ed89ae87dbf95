/// What the stand-ins for cuBLASLt and cuDNN share. They follow NVIDIA's documentation, and compute the plain way.
///
/// jute finds them only in a folder that links their names to the shim. With JUTE_SHIM_DECLINE=1 they have no algorithm
/// for anything, and JUTE_SHIM_TRACE names a file that gets a line for each call of interest.
#pragma once

#include <fmt/core.h>

#include <bit>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <functional>
#include <utility>

#include "runtime/cuda/driver_api.h"
#include "tests/runtime/cuda/shim/memory.h"

namespace shim {

/// Any status but 0 is a failure.
inline constexpr int kRefused = 7;
inline constexpr std::size_t kLibraryWorkspaceBytes = 1024;

template <class... Values>
void trace(fmt::format_string<Values...> line, Values&&... values) {
  if (const char* path = std::getenv("JUTE_SHIM_TRACE")) {
    std::ofstream(path, std::ios::app) << fmt::format(line, std::forward<Values>(values)...) << '\n';
  }
}

inline bool is_aligned(const void* address, std::uint64_t bytes) {
  return std::bit_cast<std::uint64_t>(address) % bytes == 0;
}

/// Queues `work`, which can touch the device's memory, and returns the driver's result.
int enqueue_work(jute::cuda::Stream stream, std::function<void()> work);

/// The time that events tell. Only the libraries' work moves it on.
inline float clock_milliseconds = 0;

enum class Real : std::uint8_t { float16, bfloat16, float32, float64 };

struct Tensor {
  const void* data;
  Real type;
  /// Whether reading drops the bits that TF32 lacks.
  bool is_tf32 = false;

  double get(std::int64_t place) const {
    switch (type) {
      case Real::float16: return static_cast<double>(element<_Float16>(place));
      case Real::bfloat16: return std::bit_cast<float>(std::uint32_t{element<std::uint16_t>(place)} << 16);
      case Real::float32: return std::bit_cast<float>(element<std::uint32_t>(place) & (is_tf32 ? ~0x1FFFU : ~0U));
      default: return element<double>(place);
    }
  }

  void set(std::int64_t place, double value) const {
    const auto single = static_cast<float>(value);
    switch (type) {
      case Real::float16: element<_Float16>(place) = static_cast<_Float16>(single); break;
      case Real::bfloat16: element<std::uint16_t>(place) = (std::bit_cast<std::uint32_t>(single) + 0x8000) >> 16; break;
      case Real::float32: element<float>(place) = single; break;
      default: element<double>(place) = value;
    }
  }

  template <class T>
  T& element(std::int64_t place) const {
    return static_cast<T*>(const_cast<void*>(data))[place];
  }
};

}  // namespace shim
