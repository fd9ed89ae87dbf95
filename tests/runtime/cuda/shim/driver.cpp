/// A stand-in for the CUDA driver. It runs nothing until something waits, so a missing wait shows as a wrong value.
#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "runtime/cuda/driver_api.h"
#include "tests/runtime/cuda/shim/accesses.h"
#include "tests/runtime/cuda/shim/library.h"
#include "tests/runtime/cuda/shim/memory.h"
#include "tests/runtime/cuda/shim/refusal.h"

namespace shim {

struct Queue {
  std::deque<std::function<void()>> work;
  std::uint64_t queued = 0, done = 0;
};

}  // namespace shim

struct CUctx_st {
  int device;
  /// Of the default stream, and of every stream that is ordered with it.
  shim::Queue queue;
  /// A kernel's fault is given once, by the next wait, so that one bad kernel does not fail all later tests.
  std::optional<shim::Refusal> fault;
};
struct CUstream_st {
  CUctx_st* context;
  shim::Queue* queue;
  /// Where work goes in place of the queue, during a capture.
  CUgraph_st* capture = nullptr;
};
struct CUevent_st {
  CUctx_st* context;
  shim::Queue* queue = nullptr;
  std::uint64_t place = 0;
  /// Null unless the event is timed.
  std::shared_ptr<float> milliseconds = nullptr;
};
struct CUmod_st {
  CUctx_st* context;
  shim::LoadedCubin cubin;
};
struct CUfunc_st {
  CUmod_st* module;
  const shim::Kernel* kernel;
  std::size_t static_shared_bytes, dynamic_shared_limit;
};
struct CUgraphNode_st {
  /// A kernel, or the work of a child graph.
  std::vector<std::function<void()>> work;
  std::vector<CUgraphNode_st*> dependencies;
};
struct CUgraph_st {
  std::deque<CUgraphNode_st> nodes;
};
struct CUgraphExec_st {
  CUctx_st* context;
  /// In the order of running.
  std::vector<std::pair<const CUgraphNode_st*, std::vector<std::function<void()>>>> launches;
};

namespace shim {
namespace {

using namespace jute::cuda;

constexpr std::size_t kPlainSharedBytes = std::size_t{48} << 10;
/// A real queue is bounded too, and a launch then waits.
constexpr std::size_t kLongestQueue = 1024;

constinit std::mutex mutex;
constinit std::array<Context, kMostDevices> contexts{};
/// What jute_shim_count tells.
constinit std::int64_t plain_launches = 0, launches_in_graphs = 0, patches = 0, captures = 0;
thread_local std::vector<Context> context_stack;
thread_local std::string last_reason;

int guarded(auto body) {
  const std::scoped_lock lock(mutex);
  try {
    body();
  } catch (const Refusal& refusal) {
    last_reason = refusal.what();
    return static_cast<int>(refusal.code);
  }
  return kSuccess;
}

void require_no_planted_fault(std::string_view function) {
  const int status = planted_status(function);
  require(status == 0, static_cast<Code>(status), "JUTE_SHIM_FAIL says so");
}

int device_total() { return static_cast<int>(setting("JUTE_SHIM_DEVICES", 2)); }
int device_sm() { return static_cast<int>(setting("JUTE_SHIM_SM", 90)); }

Context current() {
  require(!context_stack.empty(), Code::kInvalidContext, "this thread has no current context");
  return context_stack.back();
}

void require_current(Context owner) {
  require(owner == current(), Code::kInvalidHandle, "the handle belongs to another context than the current one");
}

bool is_default(Stream stream) { return reinterpret_cast<std::uintptr_t>(stream) <= 2; }

Queue& queue_of(Stream stream) {
  if (is_default(stream)) return current()->queue;
  require_current(stream->context);
  return *stream->queue;
}

void run_until(Queue& queue, std::uint64_t place) {
  if (queue.done >= place) return;
  if (setting("JUTE_SHIM_IDLE", 0) != 0) {
    for (; queue.done < place; ++queue.done) queue.work.pop_front();
    return;
  }
  const OpenMemory open;
  while (queue.done < place) {
    const std::function<void()> work = std::move(queue.work.front());
    queue.work.pop_front();
    try {
      work();
    } catch (const Refusal& fault) {
      if (!current()->fault) current()->fault = fault;
    }
    ++queue.done;
  }
}

void wait_until(Queue& queue, std::uint64_t place) {
  run_until(queue, place);
  if (const std::optional<Refusal> fault = std::exchange(current()->fault, std::nullopt)) throw Refusal(*fault);
}

void enqueue(Stream stream, std::function<void()> work) {
  Queue& queue = queue_of(stream);
  if (!is_default(stream) && stream->capture != nullptr)
    return stream->capture->nodes.push_back({{std::move(work)}, {}});
  queue.work.push_back(std::move(work));
  ++queue.queued;
  if (queue.work.size() > kLongestQueue) run_until(queue, queue.done + kLongestQueue / 2);
}

void launch_on(Stream stream, std::function<void()> work) {
  if (is_default(stream) || stream->capture == nullptr) ++plain_launches;
  enqueue(stream, std::move(work));
}

void require_live(int device, const void* address, std::size_t bytes) {
  require(bytes > 0 && is_live(device, address, bytes), Code::kInvalidValue, "a copy leaves the device's block");
}

/// Checks the device's side now, and again when it runs.
void enqueue_on(Stream stream, const void* address, std::size_t bytes, std::function<void()> work) {
  const int device = current()->device;
  require_live(device, address, bytes);
  enqueue(stream, [=, work = std::move(work)] {
    require_live(device, address, bytes);
    work();
  });
}

Launch checked_launch(const KernelLaunch& asked) {
  const auto& [function, grid, block, shared_bytes, values, extra, handle, context] = asked;
  require(function != nullptr && extra == nullptr, Code::kInvalidValue, "a launch needs a function, and has no extras");
  require_current(function->module->context);
  const Kernel& kernel = *function->kernel;
  require(std::min({grid.x, grid.y, grid.z, block.x, block.y, block.z}) > 0, Code::kInvalidValue, "an empty launch");
  require(grid.x < 1U << 31 && std::max(grid.y, grid.z) < 1U << 16, Code::kInvalidValue, "the grid is too large");
  require(block.z <= 64 &&
              std::uint64_t{block.x} * block.y * block.z <= std::min<unsigned>(kernel.most_threads, kMostThreads),
          Code::kInvalidValue, "the block is too large for the device, or for the kernel's launch bounds");
  require(shared_bytes <= function->dynamic_shared_limit, Code::kInvalidValue,
          "more shared memory than the kernel may have");

  Launch launch{&function->module->cubin, &kernel, current()->device, grid, block, shared_bytes, {}};
  std::size_t total = 0;
  for (int place = 0; place < kernel.parameter_count; ++place) {
    const std::size_t bytes = kernel.parameter_bytes[place], at = launch.parameters.size();
    launch.parameters.resize(at + (bytes + sizeof(std::max_align_t) - 1) / sizeof(std::max_align_t));
    std::memcpy(&launch.parameters[at], values[place], bytes);
    total += bytes;
  }
  require(total <= 4096, Code::kInvalidValue, "the parameters take more than 4 KB");
  return launch;
}

std::function<void()> work_of(const KernelLaunch& asked) {
  return [launch = checked_launch(asked)]() mutable { run(launch); };
}

/// A graph that was captured has one piece of work in each node, in order.
std::vector<std::function<void()>> work_of(const CUgraph_st& captured) {
  std::vector<std::function<void()>> work;
  work.reserve(captured.nodes.size());
  for (const CUgraphNode_st& node : captured.nodes) work.push_back(node.work.at(0));
  return work;
}

void patch(CUgraphExec_st& instance, GraphNode node, std::vector<std::function<void()>> work) {
  const auto found = std::ranges::find(instance.launches, node, [](const auto& entry) { return entry.first; });
  require(found != instance.launches.end(), Code::kInvalidValue, "the node is of another graph");
  require(found->second.size() == work.size(), Code::kInvalidValue, "the child graph has other nodes");
  found->second = std::move(work);
  ++patches;
}

int attribute_of(int attribute) {
  switch (attribute) {
    case kMultiprocessors: return 132;
    case kMajorVersion: return device_sm() / 10;
    case kMinorVersion: return device_sm() % 10;
    case kMostSharedBytes: return device_sm() == 90 ? kSharedMemoryBytes : 99 << 10;
    default: throw Refusal(Code::kInvalidValue, "the shim does not know that attribute");
  }
}

}  // namespace

int enqueue_work(Stream stream, std::function<void()> work) {
  return guarded([&] { launch_on(stream, std::move(work)); });
}

#pragma GCC visibility push(default)
extern "C" {

// A definition that differs from what jute declares does not compile.
#define JUTE_DECLARE(name, symbol, ...) int symbol(__VA_ARGS__);
JUTE_CUDA_DRIVER(JUTE_DECLARE)

/// Returns one of the shim's running counts. A launch is a kernel, a library's call, or a copy within the device.
std::int64_t jute_shim_count(const char* name) {
  const std::scoped_lock lock(mutex);
  const std::map<std::string_view, std::int64_t> counts{{"plain_launches", plain_launches},
                                                        {"launches_in_graphs", launches_in_graphs},
                                                        {"patches", patches},
                                                        {"captures", captures}};
  return counts.at(name);
}

int cuInit(unsigned /*flags*/) {
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  return guarded(
      [&] { require(visible == nullptr || *visible != '\0', Code::kNoDevice, "no CUDA-capable device is detected"); });
}

int cuDriverGetVersion(int* version) {
  return guarded([&] { *version = static_cast<int>(setting("JUTE_SHIM_VERSION", 13000)); });
}

int cuGetErrorName(int /*result*/, const char** name) {
  return guarded([&] { *name = "on the shim"; });
}

int cuGetErrorString(int /*result*/, const char** text) {
  return guarded([&] { *text = last_reason.c_str(); });
}

int cuDeviceGetCount(int* count) {
  return guarded([&] { *count = device_total(); });
}

int cuDeviceGet(int* device, int ordinal) {
  *device = ordinal;
  return guarded(
      [&] { require(ordinal >= 0 && ordinal < device_total(), Code::kInvalidValue, "there is no such device"); });
}

int cuDeviceGetName(char* name, int size, int /*device*/) {
  return guarded([&] { std::snprintf(name, size, "jute's shim"); });
}

int cuDeviceGetAttribute(int* value, int attribute, int /*device*/) {
  return guarded([&] { *value = attribute_of(attribute); });
}

int cuDevicePrimaryCtxRetain(Context* context, int device) {
  return guarded([&] {
    if (contexts.at(device) == nullptr) contexts[device] = new CUctx_st{device};
    *context = contexts[device];
  });
}

int cuCtxPushCurrent_v2(Context context) {
  return guarded([&] { context_stack.push_back(context); });
}

int cuCtxPopCurrent_v2(Context* context) {
  return guarded([&] {
    *context = current();
    context_stack.pop_back();
  });
}

int cuMemGetInfo_v2(std::size_t* free, std::size_t* total) {
  *total = memory_size();
  return guarded([&] { *free = memory_size() - memory_in_use(current()->device); });
}

int cuMemAlloc_v2(void** block, std::size_t bytes) {
  return guarded([&] { *block = allocate(current()->device, bytes); });
}

int cuMemFree_v2(void* block) {
  return guarded([&] {
    require_live(current()->device, block, 1);
    deallocate(block);
  });
}

int cuMemHostAlloc(void** block, std::size_t bytes, unsigned /*flags*/) {
  return guarded([&] {
    current();
    *block = allocate_pinned(bytes);
  });
}

int cuMemcpyHtoDAsync_v2(void* to, const void* from, std::size_t bytes, Stream stream) {
  return guarded([&] {
    if (is_pinned(from, bytes)) return enqueue_on(stream, to, bytes, [=] { std::memcpy(to, from, bytes); });
    const std::string staged(static_cast<const char*>(from), bytes);
    enqueue_on(stream, to, bytes, [=] { std::memcpy(to, staged.data(), bytes); });
  });
}

int cuMemcpyDtoHAsync_v2(void* to, const void* from, std::size_t bytes, Stream stream) {
  return guarded([&] {
    require(!is_device_address(to), Code::kInvalidValue, "the target is not the host's");
    enqueue_on(stream, from, bytes, [=] { std::memcpy(to, from, bytes); });
    if (!is_pinned(to, bytes)) wait_until(queue_of(stream), queue_of(stream).queued);
  });
}

int cuMemcpyDtoDAsync_v2(void* to, const void* from, std::size_t bytes, Stream stream) {
  return guarded([&] {
    require_live(current()->device, from, bytes);
    require_live(current()->device, to, bytes);
    launch_on(stream, [=, device = current()->device] {
      require_live(device, to, bytes);
      std::memcpy(to, from, bytes);
    });
  });
}

int cuMemsetD8Async(void* block, unsigned char byte, std::size_t bytes, Stream stream) {
  return guarded([&] { enqueue_on(stream, block, bytes, [=] { std::memset(block, byte, bytes); }); });
}

int cuStreamCreate(Stream* stream, unsigned flags) {
  return guarded(
      [&] { *stream = new CUstream_st{current(), flags == kBlockingStream ? &current()->queue : new Queue}; });
}

int cuStreamSynchronize(Stream stream) {
  return guarded([&] { wait_until(queue_of(stream), queue_of(stream).queued); });
}

int cuStreamWaitEvent(Stream stream, Event event, unsigned /*flags*/) {
  return guarded([&] {
    if (event->queue != nullptr) enqueue(stream, [awaited = *event] { run_until(*awaited.queue, awaited.place); });
  });
}

int cuStreamBeginCapture_v2(Stream stream, int mode) {
  return guarded([&] {
    require_no_planted_fault("cuStreamBeginCapture");
    // Other code in the process may use the default stream, or allocate, at any time.
    require(&queue_of(stream) != &current()->queue && mode == kRelaxedCapture, Code::kInvalidValue,
            "this capture could break others' work");
    require(stream->capture == nullptr, Code::kInvalidValue, "the stream is being captured already");
    stream->capture = new CUgraph_st;
    ++captures;
  });
}

int cuStreamEndCapture(Stream stream, Graph* graph) {
  return guarded([&] {
    *graph = std::exchange(stream->capture, nullptr);
    require(*graph != nullptr, Code::kInvalidValue, "the stream is not being captured");
  });
}

int cuEventCreate(Event* event, unsigned flags) {
  return guarded([&] {
    *event = new CUevent_st{current()};
    if (flags == kTimedEvent) (*event)->milliseconds = std::make_shared<float>();
  });
}

int cuEventRecord(Event event, Stream stream) {
  return guarded([&] {
    require_current(event->context);
    if (event->milliseconds) enqueue(stream, [time = event->milliseconds] { *time = clock_milliseconds; });
    event->queue = &queue_of(stream);
    event->place = event->queue->queued;
  });
}

int cuEventQuery(Event event) {
  return guarded(
      [&] { require(event->queue == nullptr || event->queue->done >= event->place, Code::kNotReady, "not ready"); });
}

int cuEventSynchronize(Event event) {
  return guarded([&] {
    if (event->queue != nullptr) wait_until(*event->queue, event->place);
  });
}

int cuEventElapsedTime(float* milliseconds, Event start, Event end) {
  return guarded([&] {
    require(start->milliseconds && end->milliseconds, Code::kInvalidHandle, "the event is not timed");
    require(end->queue != nullptr && end->queue->done >= end->place, Code::kNotReady, "not ready");
    *milliseconds = *end->milliseconds - *start->milliseconds;
  });
}

int cuEventDestroy_v2(Event event) {
  return guarded([&] { delete event; });
}

int cuModuleLoadData(Module* module, const void* image) {
  return guarded([&] {
    require_no_planted_fault("cuModuleLoadData");
    LoadedCubin cubin = load_cubin(image);
    require(cubin.sm / 10 == device_sm() / 10 && cubin.sm <= device_sm(), Code::kNoBinary,
            "a cubin for another architecture");
    *module = new CUmod_st{current(), std::move(cubin)};
  });
}

int cuModuleGetFunction(Function* function, Module module, const char* name) {
  return guarded([&] {
    require_no_planted_fault("cuModuleGetFunction");
    require_current(module->context);
    const ModuleTable& table = *module->cubin.table;
    const Kernel* const* kernel = table.kernels;
    while (*kernel != nullptr && std::strcmp((*kernel)->name, name) != 0) ++kernel;
    require(*kernel != nullptr, Code::kNotFound, "the module has no such kernel");
    const std::size_t shared_bytes = table.shared_end - table.shared_begin;
    require(shared_bytes <= kPlainSharedBytes, Code::kNoBinary, "more than 48 KB of static shared memory");
    *function = new CUfunc_st{module, *kernel, shared_bytes, kPlainSharedBytes - shared_bytes};
  });
}

int cuFuncGetAttribute(int* value, int attribute, Function function) {
  *value = static_cast<int>(function->static_shared_bytes);
  return guarded(
      [&] { require(attribute == kStaticSharedBytes, Code::kInvalidValue, "the shim does not know that attribute"); });
}

int cuFuncSetAttribute(Function function, int attribute, int value) {
  return guarded([&] {
    const std::size_t most = attribute_of(kMostSharedBytes);
    require(attribute == kDynamicSharedLimit && function->static_shared_bytes + value <= most, Code::kInvalidValue,
            "more shared memory than the device has");
    function->dynamic_shared_limit = value;
  });
}

int cuLaunchKernel(Function function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                   unsigned block_y, unsigned block_z, unsigned shared_bytes, Stream stream, void** values,
                   void** extra) {
  const KernelLaunch launch{function, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes, values,
                            extra};
  return guarded([&] { launch_on(stream, work_of(launch)); });
}

int cuGraphCreate(Graph* graph, unsigned /*flags*/) {
  return guarded([&] { *graph = new CUgraph_st; });
}

int cuGraphAddKernelNode_v2(GraphNode* node, Graph graph, const GraphNode* dependencies, std::size_t count,
                            const KernelLaunch* launch) {
  return guarded([&] {
    *node = &graph->nodes.emplace_back(CUgraphNode_st{{work_of(*launch)}, {dependencies, dependencies + count}});
  });
}

int cuGraphAddChildGraphNode(GraphNode* node, Graph graph, const GraphNode* dependencies, std::size_t count,
                             Graph child) {
  return guarded([&] {
    *node = &graph->nodes.emplace_back(CUgraphNode_st{work_of(*child), {dependencies, dependencies + count}});
  });
}

int cuGraphInstantiateWithFlags(GraphExec* instance, Graph graph, unsigned long long /*flags*/) {
  return guarded([&] {
    *instance = new CUgraphExec_st{current()};
    auto& launches = (*instance)->launches;
    // The latest node runs as early as it may, so that a missing dependency shows.
    const std::function<void(const CUgraphNode_st*)> schedule = [&](const CUgraphNode_st* node) {
      if (std::ranges::count(launches, node, [](const auto& entry) { return entry.first; }) > 0) return;
      std::ranges::for_each(node->dependencies, schedule);
      launches.emplace_back(node, node->work);
    };
    std::for_each(graph->nodes.rbegin(), graph->nodes.rend(), [&](const CUgraphNode_st& node) { schedule(&node); });
  });
}

int cuGraphExecKernelNodeSetParams_v2(GraphExec instance, GraphNode node, const KernelLaunch* launch) {
  return guarded([&] { patch(*instance, node, {work_of(*launch)}); });
}

int cuGraphExecChildGraphNodeSetParams(GraphExec instance, GraphNode node, Graph child) {
  return guarded([&] {
    require_no_planted_fault("cuGraphExecChildGraphNodeSetParams");
    patch(*instance, node, work_of(*child));
  });
}

int cuGraphLaunch(GraphExec instance, Stream stream) {
  return guarded([&] {
    require_current(instance->context);
    launches_in_graphs += std::ssize(instance->launches);
    for (const auto& [node, work] : instance->launches) {
      for (const auto& piece : work) enqueue(stream, piece);
    }
  });
}

int cuGraphExecDestroy(GraphExec instance) {
  return guarded([&] { delete instance; });
}

int cuGraphDestroy(Graph graph) {
  return guarded([&] { delete graph; });
}
}
#pragma GCC visibility pop

}  // namespace shim
