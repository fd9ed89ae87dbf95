/// Convolution and its gradients through cuDNN's graph interface.
#include <algorithm>
#include <array>
#include <deque>
#include <exception>
#include <forward_list>
#include <initializer_list>
#include <iterator>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "jit/cuda/libraries.h"
#include "runtime/cuda/libraries/cudnn_api.h"
#include "runtime/cuda/libraries/method.h"

namespace jute::cuda {
namespace {

using namespace dnn;
using jit::ConvolutionProblem;
using Sizes = std::vector<std::int64_t>;

/// cuDNN's ids for image, weight and output, in the order of the argument words.
constexpr std::array<std::int64_t, 3> kIds{1, 2, 3};

/// The thousands of a status are its category.
bool means_unsupported(int status) { return status / 1000 == kNotSupported / 1000; }

struct Api {
#define JUTE_DECLARE(name, symbol, ...) LibraryEntry<means_unsupported, __VA_ARGS__> name{#symbol};
  JUTE_CUDNN(JUTE_DECLARE)
#undef JUTE_DECLARE
};

const Api& api() {
  static const Api loaded = [] {
    Api entries;
    const jit::NvidiaLibrary& library = jit::nvidia_library(jit::Nvidia::cudnn);
#define JUTE_BIND(name, symbol, ...) library.bind(entries.name.attempt, #symbol);
    JUTE_CUDNN(JUTE_BIND)
#undef JUTE_BIND
    return entries;
  }();
  return loaded;
}

Object handle_for(const Device& device) {
  static auto* const handles = new std::map<int, Object>;  // Never destroyed, like the devices.
  if (!handles->contains(device.ordinal())) {
    Object handle = nullptr;
    api().create(&handle);
    api().set_stream(handle, device.stream());
    handles->emplace(device.ordinal(), handle);
  }
  return handles->at(device.ordinal());
}

/// One attribute's values, which must outlive this struct.
struct Attribute {
  template <class T>
  Attribute(int name, int type, const T& value) : name(name), type(type), count(1), values(&value) {}
  Attribute(int name, int type, std::span<const std::int64_t> all)
      : name(name), type(type), count(std::ssize(all)), values(all.data()) {}

  int name, type;
  std::int64_t count;
  const void* values;
};

Attribute numbers(int name, std::span<const std::int64_t> values) { return {name, kInt64Type, values}; }

Descriptor blank(int kind) {
  Object made = nullptr;
  api().create_descriptor(kind, &made);
  return {made, api().destroy_descriptor.attempt};
}

Descriptor finished(int kind, std::initializer_list<Attribute> attributes) {
  Descriptor descriptor = blank(kind);
  for (const auto& [name, type, count, values] : attributes) api().set(descriptor.get(), name, type, count, values);
  api().finalize(descriptor.get());
  return descriptor;
}

/// Fills up to `room` values, and gives how many there are.
std::int64_t read(const Descriptor& descriptor, int name, int type, std::int64_t room, void* values) {
  std::int64_t count = 0;
  api().get(descriptor.get(), name, type, room, &count, values);
  return count;
}

int type_of(Dtype dtype) {
  if (is_half(dtype)) return dtype == Dtype::float16 ? kFloat16 : kBfloat16;
  return dtype == Dtype::float32 ? kFloat32 : kFloat64;
}

/// cuDNN wants two or three spatial axes, so one alone gets `neutral` before it.
Sizes spatial(const ConvolutionProblem& layer, const ConvolutionProblem::Sizes& sizes, std::int64_t neutral) {
  Sizes result(layer.axes == 1 ? 1 : 0, neutral);
  result.insert(result.end(), sizes.begin(), sizes.begin() + layer.axes);
  return result;
}

/// cuDNN names the channels second, wherever they lie, and finds the groups from the weight's.
Descriptor tensor(std::int64_t id, Dtype dtype, std::int64_t outer, std::int64_t channels, Sizes sizes,
                  std::int64_t alignment) {
  sizes.insert(sizes.begin(), {outer, channels});
  Sizes strides(sizes.size(), 1);
  std::int64_t inside = channels;
  for (std::size_t axis = sizes.size() - 1; axis >= 2; --axis)
    strides[axis] = std::exchange(inside, inside * sizes[axis]);
  strides[0] = inside;
  return finished(kTensor, {{kTensorId, kInt64Type, id},
                            {kTensorDtype, kDtypeType, type_of(dtype)},
                            {kTensorAlignment, kInt64Type, alignment},
                            numbers(kTensorSizes, sizes),
                            numbers(kTensorStrides, strides)});
}

/// The names of one operation's descriptor and attributes.
struct Direction {
  int operation, alpha, beta, window, image, weight, output;
};

Direction direction_of(Kind kind) {
  switch (kind) {
    case Kind::convolution:
      return {kForward, kForwardAlpha, kForwardBeta, kForwardWindow, kForwardImage, kForwardWeight, kForwardOutput};
    case Kind::convolution_image_gradient:
      return {kToImage, kToImageAlpha, kToImageBeta, kToImageWindow, kToImageImage, kToImageWeight, kToImageOutput};
    default:
      return {kToWeight,      kToWeightAlpha,  kToWeightBeta,  kToWeightWindow,
              kToWeightImage, kToWeightWeight, kToWeightOutput};
  }
}

/// Whether an engine keeps the precision that the problem asks for. For float32, tensor cores mean TF32.
bool is_precise_enough(const Descriptor& configuration, const jit::LibraryProblem& problem) {
  const Descriptor engine = blank(kEngine);
  Object filled = engine.get();
  read(configuration, kConfigurationEngine, kDescriptorType, 1, &filled);
  std::array<int, 32> notes{};
  const std::int64_t count = read(engine, kEngineNotes, kNoteType, notes.size(), notes.data());
  const bool forbids_tf32 = problem.dtype == Dtype::float32 && !problem.allows_tf32;
  return std::none_of(notes.begin(), notes.begin() + std::min(count, std::ssize(notes)), [&](int note) {
    return note == kNarrowsSums || (note == kNarrowsInputs && !is_half(problem.dtype)) ||
           (note == kUsesTensorCores && forbids_tf32);
  });
}

template <class T>
T take_front(std::deque<T>& items) {
  T front = std::move(items.front());
  items.pop_front();
  return front;
}

class Convolver final : public LibraryRoutine {
 public:
  Convolver(Device& device, const jit::LibraryProblem& problem, Conditions conditions)
      : handle_(handle_for(device)), problem_(problem), most_workspace_bytes_(conditions.most_workspace_bytes) {
    graph_ = keep(finished(kGraph, {{kGraphOperations, kDescriptorType, describe(problem, conditions.alignment)},
                                    {kGraphHandle, kHandleType, handle_}}));
    most_workspace_bytes_ = adopt_next_engine();
  }

  std::size_t workspace_bytes() const override { return most_workspace_bytes_; }

  /// An engine that fails is replaced by the next that needs no more workspace.
  bool launch(std::span<const std::int64_t> words, void* workspace) override {
    const Descriptor binding = finished(kBinding, {numbers(kBindingIds, kIds),
                                                   {kBindingAddresses, kAddressType, words},
                                                   {kBindingWorkspace, kAddressType, workspace}});
    for (;;) {
      if (plan_ == nullptr) adopt_next_engine();
      try {
        api().execute(handle_, plan_, binding.get());
        return true;
      } catch (const Refusal&) {
        plan_ = nullptr;
        last_failure_ = std::current_exception();
      }
    }
  }

 private:
  /// Sets `plan_` from the first candidate left that works, and returns the workspace that it needs. A heuristic's
  /// query may fail, and it may name an engine that then refuses the problem.
  std::size_t adopt_next_engine() {
    while (!candidates_.empty() || !heuristics_.empty()) {
      try {
        if (candidates_.empty()) {
          search(take_front(heuristics_));
        } else if (const std::optional<std::size_t> bytes = adopt(take_front(candidates_))) {
          return *bytes;
        }
      } catch (const Declined&) {  // NOLINT(bugprone-empty-catch): the next candidate may take the problem.
      } catch (const Refusal&) {
        last_failure_ = std::current_exception();
      }
    }
    if (last_failure_) std::rethrow_exception(last_failure_);
    throw Declined("no engine");
  }

  Object keep(Descriptor descriptor) { return kept_.emplace_front(std::move(descriptor)).get(); }

  Object describe(const jit::LibraryProblem& problem, int alignment) {
    const auto& layer = std::get<ConvolutionProblem>(problem.work);
    const auto describe_tensor = [&](int position, std::int64_t outer, std::int64_t channels, const auto& sizes) {
      return keep(tensor(kIds[position], problem.dtype, outer, channels, spatial(layer, sizes, 1), alignment));
    };
    Object image = describe_tensor(0, layer.images, layer.channels, layer.image);
    Object weight = describe_tensor(1, layer.output_channels, layer.channels / layer.groups, layer.kernel);
    Object output = describe_tensor(2, layer.images, layer.output_channels, layer.output);

    const bool is_double = problem.dtype == Dtype::float64;
    const Sizes padding = spatial(layer, layer.padding, 0);
    Object window = keep(finished(kWindow, {{kWindowSumDtype, kDtypeType, is_double ? kFloat64 : kFloat32},
                                            {kWindowMode, kModeType, kCrossCorrelation},
                                            {kWindowAxes, kInt64Type, std::ssize(padding)},
                                            numbers(kWindowPaddingBefore, padding),
                                            numbers(kWindowPaddingAfter, padding),
                                            numbers(kWindowDilations, spatial(layer, layer.dilation, 1)),
                                            numbers(kWindowStrides, spatial(layer, layer.stride, 1))}));
    const Direction names = direction_of(layer.kind);
    const auto operation = [&](int type, auto one) {
      return keep(finished(names.operation, {{names.image, kDescriptorType, image},
                                             {names.weight, kDescriptorType, weight},
                                             {names.output, kDescriptorType, output},
                                             {names.window, kDescriptorType, window},
                                             {names.alpha, type, one},
                                             {names.beta, type, decltype(one){0}}}));
    };
    return is_double ? operation(kDoubleType, 1.0) : operation(kFloatType, 1.0F);
  }

  /// Adds the configurations that `heuristic` advises to the candidates.
  void search(int heuristic) {
    keep(finished(kSearch, {{kSearchGraph, kDescriptorType, graph_}, {kSearchHeuristic, kHeuristicType, heuristic}}));
    std::vector<Object> objects(read(kept_.front(), kSearchResults, kDescriptorType, 0, nullptr));
    if (objects.empty()) return;
    std::vector<Descriptor> found;
    for (Object& object : objects) object = found.emplace_back(blank(kConfiguration)).get();
    const std::int64_t count =
        read(kept_.front(), kSearchResults, kDescriptorType, std::ssize(objects), objects.data());
    std::move(found.begin(), found.begin() + std::min(count, std::ssize(found)), std::back_inserter(candidates_));
  }

  /// Makes `configuration` the one in use and returns its workspace, unless it is too imprecise or needs too much.
  std::optional<std::size_t> adopt(Descriptor configuration) {
    if (!is_precise_enough(configuration, problem_)) return std::nullopt;
    Descriptor plan = finished(
        kPlan, {{kPlanConfiguration, kDescriptorType, configuration.get()}, {kPlanHandle, kHandleType, handle_}});
    std::int64_t bytes = 0;
    read(plan, kPlanWorkspaceBytes, kInt64Type, 1, &bytes);
    if (std::cmp_greater(bytes, most_workspace_bytes_)) return std::nullopt;
    keep(std::move(configuration));
    plan_ = keep(std::move(plan));
    return bytes;
  }

  Object handle_;
  jit::LibraryProblem problem_;
  std::size_t most_workspace_bytes_;
  /// Every descriptor that a plan may refer to. The latest is first, and is destroyed first.
  std::forward_list<Descriptor> kept_;
  Object graph_ = nullptr, plan_ = nullptr;
  /// What has not been tried yet, the most promising first.
  std::deque<int> heuristics_{kQuickHeuristic, kFallbackHeuristic};
  std::deque<Descriptor> candidates_;
  std::exception_ptr last_failure_;
};

}  // namespace

std::unique_ptr<LibraryRoutine> choose_convolution(Device& device, const jit::LibraryProblem& problem,
                                                   Conditions conditions) {
  return std::make_unique<Convolver>(device, problem, conditions);
}

}  // namespace jute::cuda
