/// A stand-in for cuDNN's graph interface, and its convolutions. It offers an engine that rounds to TF32, then an exact
/// one.
#include "tests/runtime/cuda/shim/cudnn.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <span>
#include <vector>

#include "tests/runtime/cuda/shim/refusal.h"

namespace shim {
namespace {

using namespace cudnn;
using jute::cuda::Stream;

struct Handle {
  Stream stream = nullptr;
};

Descriptor& described(Object object) { return *static_cast<Descriptor*>(object); }

std::size_t bytes_of(int type) {
  if (type == kBoolType) return 1;
  return type == kPointwiseType || type == kDtypeType || type == kFloatType || type == kModeType ||
                 type == kHeuristicType
             ? 4
             : 8;
}

/// Its axes are the outer one, the channels and the spatial ones.
struct Bound {
  Tensor tensor;
  Numbers sizes, strides;

  std::int64_t places() const {
    std::int64_t count = 1;
    for (const std::int64_t size : std::span(sizes).subspan(2)) count *= size;
    return count;
  }
};

/// The forward convolution is a sum of image * weight * output over these places, and each kind is its derivative.
void convolve(std::array<Bound, 3> bound, std::size_t result, const std::map<int, Numbers>& window) {
  const auto& [image, weight, output] = bound;
  const std::int64_t group_outputs = output.sizes[1] / (image.sizes[1] / weight.sizes[1]);
  std::map<std::int64_t, double> sums;
  for (std::int64_t n = 0; n < bound[result].sizes[0] * bound[result].strides[0]; ++n) sums[n] = 0;
  for (std::int64_t pair = 0; pair < output.sizes[0] * output.places() * weight.places(); ++pair) {
    std::array<std::int64_t, 3> start{};
    std::int64_t rest = pair;
    bool is_inside = true;
    for (std::size_t axis = 2; axis < image.sizes.size(); ++axis) {
      const std::int64_t tap = rest % weight.sizes[axis], pixel = rest / weight.sizes[axis] % output.sizes[axis];
      rest /= weight.sizes[axis] * output.sizes[axis];
      const std::int64_t place = (pixel * window.at(kWindowStrides)[axis - 2]) +
                                 (tap * window.at(kWindowDilations)[axis - 2]) -
                                 window.at(kWindowPaddingBefore)[axis - 2];
      is_inside &= place >= 0 && place < image.sizes[axis];
      start = {start[0] + (place * image.strides[axis]), start[1] + (tap * weight.strides[axis]),
               start[2] + (pixel * output.strides[axis])};
    }
    for (std::int64_t link = 0; is_inside && link < weight.sizes[0] * weight.sizes[1]; ++link) {
      const std::int64_t to = link / weight.sizes[1], from = link % weight.sizes[1];
      const std::int64_t channel = (to / group_outputs * weight.sizes[1]) + from;
      const std::array at{start[0] + (rest * image.strides[0]) + (channel * image.strides[1]),
                          start[1] + (to * weight.strides[0]) + (from * weight.strides[1]),
                          start[2] + (rest * output.strides[0]) + (to * output.strides[1])};
      const std::size_t one = (result + 1) % 3, other = (result + 2) % 3;
      sums[at[result]] += bound[one].tensor.get(at[one]) * bound[other].tensor.get(at[other]);
    }
  }
  for (const auto& [place, sum] : sums) bound[result].tensor.set(place, sum);
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

#define JUTE_DECLARE(name, symbol, ...) int symbol(__VA_ARGS__);
JUTE_CUDNN(JUTE_DECLARE)

int cudnnGetProperty(int property, int* value) {
  *value = std::array{9, static_cast<int>(setting("JUTE_SHIM_CUDNN_MINOR", 28)), 0}.at(property);
  return 0;
}

int cudnnCreate(Object* handle) {
  if (const int status = planted_status(__func__)) return status;
  *handle = new Handle;
  return 0;
}

int cudnnSetStream(Object handle, Stream stream) {
  static_cast<Handle*>(handle)->stream = stream;
  return 0;
}

int cudnnBackendCreateDescriptor(int kind, Object* descriptor) {
  *descriptor = new Descriptor{kind};
  trace("create {} {}", std::bit_cast<std::int64_t>(*descriptor), kind);
  return 0;
}

int cudnnBackendSetAttribute(Object descriptor, int name, int type, std::int64_t count, const void* values) {
  if (described(descriptor).is_final) return kRefused;
  Numbers& numbers = described(descriptor).attributes[name] = Numbers(count);
  for (std::int64_t i = 0; i < count; ++i) {
    std::memcpy(&numbers[i], static_cast<const char*>(values) + (i * bytes_of(type)), bytes_of(type));
  }
  trace("set {} {} {} {}", std::bit_cast<std::int64_t>(descriptor), name, type, fmt::join(numbers, " "));
  return 0;
}

int cudnnBackendFinalize(Object descriptor) {
  trace("finalize {}", std::bit_cast<std::int64_t>(descriptor));
  if (const int status = described(descriptor).kind == kSearch ? planted_status("heuristic") : 0) return status;
  described(descriptor).is_final = true;
  return 0;
}

int cudnnBackendGetAttribute(Object descriptor, int name, int /*type*/, std::int64_t room, std::int64_t* count,
                             void* values) {
  const Descriptor& asked = described(descriptor);
  if (!asked.is_final) return kRefused;
  const auto fill = [&](std::int64_t place, bool uses_tensor_cores) {
    Descriptor& filled = described(static_cast<Object*>(values)[place]);
    filled = {filled.kind, asked.attributes, true, uses_tensor_cores};
  };
  *count = 1;
  switch (name) {
    case kSearchResults:
      *count = setting("JUTE_SHIM_DECLINE", 0) != 0 ? 0 : 2;
      for (std::int64_t place = 0; place < std::min(room, *count); ++place) fill(place, place == 0);
      return 0;
    case kConfigurationEngine: fill(0, asked.uses_tensor_cores); return 0;
    case kEngineNotes:
      *count = asked.uses_tensor_cores ? 1 : 0;
      *static_cast<int*>(values) = kUsesTensorCores;
      return 0;
    case kPlanWorkspaceBytes: *static_cast<std::int64_t*>(values) = kLibraryWorkspaceBytes; return 0;
    default: return kRefused;
  }
}

int cudnnBackendDestroyDescriptor(Object descriptor) {
  delete &described(descriptor);
  return 0;
}

int cudnnBackendExecute(Object handle, Object plan, Object bindings) {
  if (const int status = planted_status(__func__)) return status;
  const Descriptor& binding = described(bindings);
  const Descriptor& configuration = described(plan).part(kPlanConfiguration);
  const Descriptor& operation = configuration.part(kSearchGraph).part(kGraphOperations);
  Stream stream = static_cast<Handle*>(handle)->stream;
  if (!is_live(0, std::bit_cast<void*>(binding.number(kBindingWorkspace)), kLibraryWorkspaceBytes)) return kRefused;
  if (operation.kind == kAttention || operation.kind == kAttentionBack) {
    std::function<void()> work = attention_work(operation, binding);
    return work ? enqueue_work(stream, std::move(work)) : kRefused;
  }

  const std::size_t result = operation.kind == kToImage ? 0 : (operation.kind == kToWeight ? 1 : 2);
  constexpr int kNames[3][4] = {{kToImageImage, kToImageWeight, kToImageOutput, kToImageWindow},
                                {kToWeightImage, kToWeightWeight, kToWeightOutput, kToWeightWindow},
                                {kForwardImage, kForwardWeight, kForwardOutput, kForwardWindow}};
  std::array<Bound, 3> bound;
  for (std::size_t position = 0; position < 3; ++position) {
    const Descriptor& tensor = operation.part(kNames[result][position]);
    const void* data = address_of(tensor, binding);
    if (!is_aligned(data, tensor.number(kTensorAlignment))) return kRefused;
    bound[position] = {{data, real_of(tensor.number(kTensorDtype)), configuration.uses_tensor_cores},
                       tensor.attributes.at(kTensorSizes),
                       tensor.attributes.at(kTensorStrides)};
  }
  trace("convolve{}", configuration.uses_tensor_cores && bound[0].tensor.type == Real::float32 ? " tf32" : "");
  return enqueue_work(stream,
                      [=, window = operation.part(kNames[result][3]).attributes] { convolve(bound, result, window); });
}
}
#pragma GCC visibility pop

}  // namespace shim
