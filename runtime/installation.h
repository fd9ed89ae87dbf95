#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace jute {

/// What jute finds on this machine, for a report.
struct Installation {
  /// What kernels are made for, and the best that the machine runs.
  std::string cpu_target, host_target;
  int threads;
  std::filesystem::path cache_folder;
  /// "NVIDIA H100 (sm_90)".
  std::vector<std::string> gpus;
  /// Why each of NVIDIA's libraries is missing, or nothing if it is there.
  std::map<std::string, std::string> library_problems;
};

/// It starts the driver, and loads the libraries.
Installation inspect_installation();

}  // namespace jute
