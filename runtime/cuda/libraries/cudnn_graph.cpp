#include "runtime/cuda/libraries/cudnn_graph.h"

#include <algorithm>
#include <array>
#include <exception>
#include <iterator>
#include <map>
#include <utility>

#include "jit/cuda/libraries.h"

namespace jute::cuda::dnn {
namespace {

constexpr std::int64_t kMostWorkspaceBytes = std::int64_t{512} << 20;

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
    handles->emplace(device.ordinal(), handle);
  }
  return handles->at(device.ordinal());
}

Descriptor blank(int kind) {
  Object made = nullptr;
  api().create_descriptor(kind, &made);
  return {made, api().destroy_descriptor.attempt};
}

/// Fills up to `room` values, and gives how many there are.
std::int64_t read(const Descriptor& descriptor, int name, int type, std::int64_t room, void* values) {
  std::int64_t count = 0;
  api().get(descriptor.get(), name, type, room, &count, values);
  return count;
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

}  // namespace

Descriptor finished(int kind, const std::vector<Attribute>& attributes) {
  Descriptor descriptor = blank(kind);
  for (const auto& [name, type, count, values] : attributes) api().set(descriptor.get(), name, type, count, values);
  api().finalize(descriptor.get());
  return descriptor;
}

int type_of(Dtype dtype) {
  if (is_half(dtype)) return dtype == Dtype::float16 ? kFloat16 : kBfloat16;
  return dtype == Dtype::float32 ? kFloat32 : kFloat64;
}

GraphRoutine::GraphRoutine(const Device& device, const jit::LibraryProblem& problem)
    : handle_(handle_for(device)), problem_(problem) {
  api().set_stream(handle_, device.stream());
}

int GraphRoutine::library_version() const { return version_from(api().get_property); }

/// A heuristic's query may fail, and it may name an engine that then refuses the problem.
std::size_t GraphRoutine::prepare_next() {
  std::exception_ptr last_failure;
  while (!candidates_.empty() || !heuristics_.empty()) {
    try {
      if (candidates_.empty()) {
        search(take_front(heuristics_));
      } else if (const std::optional<std::size_t> bytes = adopt(take_front(candidates_))) {
        return *bytes;
      }
    } catch (const Declined&) {  // NOLINT(bugprone-empty-catch): the next candidate may take the problem.
    } catch (const Refusal&) {
      last_failure = std::current_exception();
    }
  }
  if (last_failure) std::rethrow_exception(last_failure);
  throw Declined("no engine");
}

Object GraphRoutine::keep(Descriptor descriptor) { return kept_.emplace_front(std::move(descriptor)).get(); }

void GraphRoutine::set_operation(Object operation) {
  graph_ =
      keep(finished(kGraph, {{kGraphOperations, kDescriptorType, operation}, {kGraphHandle, kHandleType, handle_}}));
}

void GraphRoutine::execute(std::size_t rank, std::span<const std::int64_t> ids, std::span<const std::int64_t> addresses,
                           void* workspace, Stream stream) const {
  const Descriptor binding = finished(kBinding, {numbers(kBindingIds, ids),
                                                 {kBindingAddresses, kAddressType, addresses},
                                                 {kBindingWorkspace, kAddressType, workspace}});
  api().set_stream(handle_, stream);
  api().execute(handle_, plans_[rank], binding.get());
}

/// Adds the configurations that `heuristic` advises to the candidates.
void GraphRoutine::search(int heuristic) {
  keep(finished(kSearch, {{kSearchGraph, kDescriptorType, graph_}, {kSearchHeuristic, kHeuristicType, heuristic}}));
  std::vector<Object> objects(read(kept_.front(), kSearchResults, kDescriptorType, 0, nullptr));
  if (objects.empty()) return;
  std::vector<Descriptor> found;
  for (Object& object : objects) object = found.emplace_back(blank(kConfiguration)).get();
  const std::int64_t count = read(kept_.front(), kSearchResults, kDescriptorType, std::ssize(objects), objects.data());
  std::move(found.begin(), found.begin() + std::min(count, std::ssize(found)), std::back_inserter(candidates_));
}

/// Gives `configuration` the next rank and returns its workspace, unless it is too imprecise or needs too much.
std::optional<std::size_t> GraphRoutine::adopt(Descriptor configuration) {
  if (!is_precise_enough(configuration, problem_)) return std::nullopt;
  Descriptor plan = finished(
      kPlan, {{kPlanConfiguration, kDescriptorType, configuration.get()}, {kPlanHandle, kHandleType, handle_}});
  std::int64_t bytes = 0;
  read(plan, kPlanWorkspaceBytes, kInt64Type, 1, &bytes);
  if (bytes > kMostWorkspaceBytes) return std::nullopt;
  keep(std::move(configuration));
  plans_.push_back(keep(std::move(plan)));
  return bytes;
}

}  // namespace jute::cuda::dnn
