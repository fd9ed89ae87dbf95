/// The switches that users set.
#pragma once

namespace jute {

/// Switches of the whole process. The Python package reads their first values from the environment.
struct Flags {
  /// If off, every operator runs at its call.
  bool lazy_execution = true;
  /// Every operator gets a kernel of its own.
  bool no_fuse = false;
  /// A kernel that is in no cache is an error.
  bool forbid_compile = false;
  /// Each new plan is printed to stderr: its Program, kernels, loops and source.
  bool dump_stages = false;
  /// Every operator runs at its call, and the first that makes a NaN throws.
  bool check_nan = false;
  /// Schedules CPU kernels for vectors of 4, 8 or 16 lanes, however wide the registers are. 0 is the machine's width.
  int vector_lanes = 0;
  /// Programs run on the GPU `device_id`. Set these two through runtime/devices.h, which checks them.
  bool use_cuda = false;
  int device_id = 0;
  /// float32 matmuls and convolutions on a GPU may round their operands to TF32.
  bool use_tensorcore = false;
};

inline Flags& flags() {
  static constinit Flags current;
  return current;
}

/// While it is set, this thread records no history, and its new Vars are stopped.
inline bool& no_grad() {
  static constinit thread_local bool set = false;
  return set;
}

}  // namespace jute
