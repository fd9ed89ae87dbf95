/// The name of a device: where memory lies, and where a Program runs.
#pragma once

#include <cstdint>

namespace jute {

enum class DeviceKind : std::uint8_t { cpu, cuda };

struct Place {
  DeviceKind kind = DeviceKind::cpu;
  /// Which of the devices of that kind, counted from 0.
  int ordinal = 0;

  bool operator==(const Place&) const = default;
};

inline constexpr Place kHost{};

/// Where Programs run, as the flags say. runtime/devices.h changes it.
Place current_place();

}  // namespace jute
