/// `jt.flags`, and the number of GPUs that `flags.device_id` chooses among.
#include "runtime/process/flags.h"

#include <fmt/core.h>

#include "bindings/glue/api.h"
#include "bindings/glue/cuda.h"
#include "bindings/jittor_rules/mixed_precision.h"
#include "runtime/devices.h"
#include "runtime/graph/gradient.h"

namespace jute::python {
namespace {

struct FlagsObject {};

/// Binds a bool flag, which Python sees as 0 or 1.
void bind_switch(nb::class_<FlagsObject>& type, const char* name, bool& (*value_of)(), const char* doc) {
  type.def_prop_rw(
      name, [value_of](const FlagsObject& /*self*/) { return static_cast<int>(value_of()); },
      [value_of](FlagsObject& /*self*/, int value) { value_of() = value != 0; }, doc);
}

void bind_device_count(Api& api) {
  api.module.def("get_device_count", device_count,
                 "The number of GPUs that this process sees, or 0 without a driver. Asking starts the driver, as "
                 "`has_cuda` does, and a child that is forked later cannot use CUDA.");
  api.publish("get_device_count");
  api.module.def("_device_architectures", device_architectures);
}

}  // namespace

void bind_flags(Api& api) {
  nb::class_<FlagsObject> type(api.module, "Flags", "The switches of the process. An unknown name is refused.");
  bind_switch(type, "no_grad", no_grad, "This thread records no history, and its new Vars are stopped.");
  bind_switch(
      type, "lazy_execution", []() -> bool& { return flags().lazy_execution; },
      "At 0, every operator runs at its call.");
  bind_switch(type, "no_fuse", []() -> bool& { return flags().no_fuse; }, "Every operator gets a kernel of its own.");
  bind_switch(
      type, "forbid_compile", []() -> bool& { return flags().forbid_compile; },
      "A kernel that is in no cache is an error.");
  bind_switch(
      type, "dump_stages", []() -> bool& { return flags().dump_stages; },
      "Each new plan is printed to stderr, from Program to source.");
  bind_switch(
      type, "check_nan", []() -> bool& { return flags().check_nan; },
      "Every operator runs at its call, and the first that makes a NaN raises FloatingPointError.");
  bind_switch(
      type, "auto_convert_64_to_32", []() -> bool& { return globals().narrow_arrays; },
      "At 0, `jt.array` keeps an ndarray's 64-bit dtype.");
  bind_switch(type, "log_silent", []() -> bool& { return globals().log_silent; }, "jute gives no warnings.");
  type.def_prop_rw(
      "vector_lanes", [](const FlagsObject& /*self*/) { return flags().vector_lanes; },
      [](FlagsObject& /*self*/, int lanes) {
        if (lanes != 0 && lanes != 4 && lanes != 8 && lanes != 16) {
          throw ValueError(fmt::format("vector_lanes is {}; expected 4, 8, 16, or 0 for the machine's own", lanes));
        }
        flags().vector_lanes = lanes;
      },
      "4, 8 or 16 runs the schedule of that width on any machine. 0 is the machine's own.");
  type.def_prop_rw(
      "use_cuda", [](const FlagsObject& /*self*/) { return static_cast<int>(flags().use_cuda); },
      [](FlagsObject& /*self*/, int wanted) {
        if (wanted != 0) note_package_folders();
        set_use_cuda(wanted != 0);
      },
      "Programs run on the GPU. Without one, setting it raises and says what is missing.");
  type.def_prop_rw(
      "device_id", [](const FlagsObject& /*self*/) { return flags().device_id; },
      [](FlagsObject& /*self*/, int device_id) { set_device_id(device_id); }, "Which GPU `use_cuda` means, from 0.");
  bind_switch(
      type, "use_tensorcore", []() -> bool& { return flags().use_tensorcore; },
      "float32 matmuls, convolutions and attention on a GPU may round their operands to TF32.");
  type.def_prop_rw(
      "amp_reg", [](const FlagsObject& /*self*/) { return jittor::mixed_precision(); },
      [](FlagsObject& /*self*/, int bits) {
        if (bits < 0 || bits > 63) throw ValueError(fmt::format("amp_reg is {}; expected 0 to 63", bits));
        jittor::mixed_precision() = bits;
      },
      "Mixed precision, as bits. 1: float results are float32. 2: they have 16 bits. 4: reductions obey too. 8: so do "
      "`exp` and `**`. 16: so do `array` and random Vars.");
  api.module.attr("flags") = FlagsObject{};
  api.publish("flags");
  bind_device_count(api);
}

}  // namespace jute::python
