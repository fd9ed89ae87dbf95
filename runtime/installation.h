/// What `python -m jute` reports about this machine.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace jute {

/// What jute finds on this machine, for a report.
struct Installation {
  /// The instruction set that kernels are made for, and the best one that the machine runs.
  std::string cpu_target, host_target;
  int threads;
  std::filesystem::path cache_folder;
  /// "NVIDIA H100 (sm_90)".
  std::vector<std::string> gpus;
  /// Why each of NVIDIA's libraries is missing, or "" if it is there.
  std::map<std::string, std::string> library_problems;
};

/// Looks at the machine. This starts the GPU's driver, and loads NVIDIA's libraries.
Installation inspect_installation();

}  // namespace jute
