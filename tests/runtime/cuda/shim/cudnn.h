/// What the operations of the stand-in for cuDNN share.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <functional>
#include <map>
#include <vector>

#include "runtime/cuda/libraries/cudnn_api.h"
#include "tests/runtime/cuda/shim/library.h"

namespace shim::cudnn {

using namespace jute::cuda::dnn;
using Numbers = std::vector<std::int64_t>;

struct Descriptor {
  int kind;
  /// Each value in the low bytes of a number.
  std::map<int, Numbers> attributes = {};
  bool is_final = false, uses_tensor_cores = false;

  std::int64_t number(int name) const { return attributes.at(name).at(0); }
  const Descriptor& part(int name) const { return *std::bit_cast<const Descriptor*>(number(name)); }
};

inline Real real_of(std::int64_t dtype) {
  const Real half = dtype == kFloat16 ? Real::float16 : Real::bfloat16;
  return dtype == kFloat32 ? Real::float32 : (dtype == kFloat64 ? Real::float64 : half);
}

inline const void* address_of(const Descriptor& tensor, const Descriptor& binding) {
  const Numbers& ids = binding.attributes.at(kBindingIds);
  const auto place = std::ranges::find(ids, tensor.number(kTensorId)) - ids.begin();
  return std::bit_cast<const void*>(binding.attributes.at(kBindingAddresses).at(place));
}

/// Returns the work of an attention or its gradient, or nothing if cuDNN would get it wrong.
std::function<void()> attention_work(const Descriptor& operation, const Descriptor& binding);

}  // namespace shim::cudnn
