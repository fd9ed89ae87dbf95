/// jute's own declarations of what it uses of the CUDA driver, so that it builds with no toolkit. They need driver 12.0
/// or newer. A test compares them with cuda.h.
#pragma once

#include <cstddef>

// The names of cuda.h, so that handles pass between the two.
struct CUctx_st;
struct CUevent_st;
struct CUfunc_st;
struct CUgraph_st;
struct CUgraphExec_st;
struct CUgraphNode_st;
struct CUmod_st;
struct CUstream_st;

namespace jute::cuda {

using Context = CUctx_st*;
using Event = CUevent_st*;
using Function = CUfunc_st*;
using Graph = CUgraph_st*;
using GraphExec = CUgraphExec_st*;
using GraphNode = CUgraphNode_st*;
using Module = CUmod_st*;
using Stream = CUstream_st*;

/// Rows of (our name, cuda.h's name, value).
#define JUTE_CUDA_CONSTANTS(X)                                                   \
  X(kSuccess, CUDA_SUCCESS, 0)                                                   \
  X(kOutOfMemory, CUDA_ERROR_OUT_OF_MEMORY, 2)                                   \
  X(kInvalidImage, CUDA_ERROR_INVALID_IMAGE, 200)                                \
  X(kNoBinaryForGpu, CUDA_ERROR_NO_BINARY_FOR_GPU, 209)                          \
  X(kInvalidSource, CUDA_ERROR_INVALID_SOURCE, 300)                              \
  X(kUncorrectableMemory, CUDA_ERROR_ECC_UNCORRECTABLE, 214)                     \
  X(kIllegalAddress, CUDA_ERROR_ILLEGAL_ADDRESS, 700)                            \
  X(kLaunchTimeout, CUDA_ERROR_LAUNCH_TIMEOUT, 702)                              \
  X(kAssertionFailed, CUDA_ERROR_ASSERT, 710)                                    \
  X(kStackError, CUDA_ERROR_HARDWARE_STACK_ERROR, 714)                           \
  X(kIllegalInstruction, CUDA_ERROR_ILLEGAL_INSTRUCTION, 715)                    \
  X(kMisalignedAddress, CUDA_ERROR_MISALIGNED_ADDRESS, 716)                      \
  X(kInvalidAddressSpace, CUDA_ERROR_INVALID_ADDRESS_SPACE, 717)                 \
  X(kInvalidProgramCounter, CUDA_ERROR_INVALID_PC, 718)                          \
  X(kLaunchFailed, CUDA_ERROR_LAUNCH_FAILED, 719)                                \
  X(kNotReady, CUDA_ERROR_NOT_READY, 600)                                        \
  X(kMultiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)              \
  X(kMajorVersion, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)             \
  X(kMinorVersion, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)             \
  X(kMostSharedBytes, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 97) \
  X(kDynamicSharedLimit, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8)     \
  X(kStaticSharedBytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, 1)                  \
  X(kBlockingStream, CU_STREAM_DEFAULT, 0)                                       \
  X(kNonBlockingStream, CU_STREAM_NON_BLOCKING, 1)                               \
  X(kRelaxedCapture, CU_STREAM_CAPTURE_MODE_RELAXED, 2)                          \
  X(kTimedEvent, CU_EVENT_DEFAULT, 0)                                            \
  X(kUntimedEvent, CU_EVENT_DISABLE_TIMING, 2)                                   \
  X(kPortableHostMemory, CU_MEMHOSTALLOC_PORTABLE, 1)                            \
  X(kMappedHostMemory, CU_MEMHOSTALLOC_DEVICEMAP, 2)

#define JUTE_DEFINE(name, original, value) inline constexpr int name = value;
JUTE_CUDA_CONSTANTS(JUTE_DEFINE)
#undef JUTE_DEFINE

struct Dim3 {
  unsigned x = 1, y = 1, z = 1;
};

/// CUDA_KERNEL_NODE_PARAMS.
struct KernelLaunch {
  Function function = nullptr;
  Dim3 grid, block;
  /// Of dynamic shared memory.
  unsigned shared_bytes = 0;
  /// The address of each parameter's value. The values are copied at the call.
  void** parameters = nullptr;
  void** extra = nullptr;
  void* kernel = nullptr;
  Context context = nullptr;
};

/// Rows of (our name, the library's symbol, parameters...). Each returns a CUresult. An address on the device is a
/// pointer here and an integer in cuda.h, which every 64-bit ABI passes alike.
#define JUTE_CUDA_DRIVER(X)                                                                                          \
  X(init, cuInit, unsigned)                                                                                          \
  X(version, cuDriverGetVersion, int*)                                                                               \
  X(error_name, cuGetErrorName, int, const char**)                                                                   \
  X(error_text, cuGetErrorString, int, const char**)                                                                 \
  X(device_count, cuDeviceGetCount, int*)                                                                            \
  X(device_at, cuDeviceGet, int*, int)                                                                               \
  X(device_name, cuDeviceGetName, char*, int, int)                                                                   \
  X(device_attribute, cuDeviceGetAttribute, int*, int, int)                                                          \
  X(retain_context, cuDevicePrimaryCtxRetain, Context*, int)                                                         \
  X(push_context, cuCtxPushCurrent_v2, Context)                                                                      \
  X(pop_context, cuCtxPopCurrent_v2, Context*)                                                                       \
  X(memory_info, cuMemGetInfo_v2, std::size_t*, std::size_t*)                                                        \
  X(allocate, cuMemAlloc_v2, void**, std::size_t)                                                                    \
  X(deallocate, cuMemFree_v2, void*)                                                                                 \
  X(allocate_pinned, cuMemHostAlloc, void**, std::size_t, unsigned)                                                  \
  X(upload, cuMemcpyHtoDAsync_v2, void*, const void*, std::size_t, Stream)                                           \
  X(download, cuMemcpyDtoHAsync_v2, void*, const void*, std::size_t, Stream)                                         \
  X(copy, cuMemcpyDtoDAsync_v2, void*, const void*, std::size_t, Stream)                                             \
  X(fill, cuMemsetD8Async, void*, unsigned char, std::size_t, Stream)                                                \
  X(create_stream, cuStreamCreate, Stream*, unsigned)                                                                \
  X(wait_for_stream, cuStreamSynchronize, Stream)                                                                    \
  X(order_after, cuStreamWaitEvent, Stream, Event, unsigned)                                                         \
  X(begin_capture, cuStreamBeginCapture_v2, Stream, int)                                                             \
  X(end_capture, cuStreamEndCapture, Stream, Graph*)                                                                 \
  X(create_event, cuEventCreate, Event*, unsigned)                                                                   \
  X(record_event, cuEventRecord, Event, Stream)                                                                      \
  X(query_event, cuEventQuery, Event)                                                                                \
  X(wait_for_event, cuEventSynchronize, Event)                                                                       \
  X(time_between, cuEventElapsedTime, float*, Event, Event)                                                          \
  X(destroy_event, cuEventDestroy_v2, Event)                                                                         \
  X(load_module, cuModuleLoadData, Module*, const void*)                                                             \
  X(find_function, cuModuleGetFunction, Function*, Module, const char*)                                              \
  X(function_attribute, cuFuncGetAttribute, int*, int, Function)                                                     \
  X(set_function_attribute, cuFuncSetAttribute, Function, int, int)                                                  \
  X(launch, cuLaunchKernel, Function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Stream,  \
    void**, void**)                                                                                                  \
  X(create_graph, cuGraphCreate, Graph*, unsigned)                                                                   \
  X(add_kernel_node, cuGraphAddKernelNode_v2, GraphNode*, Graph, const GraphNode*, std::size_t, const KernelLaunch*) \
  X(add_child_node, cuGraphAddChildGraphNode, GraphNode*, Graph, const GraphNode*, std::size_t, Graph)               \
  X(instantiate_graph, cuGraphInstantiateWithFlags, GraphExec*, Graph, unsigned long long)                           \
  X(patch_kernel_node, cuGraphExecKernelNodeSetParams_v2, GraphExec, GraphNode, const KernelLaunch*)                 \
  X(patch_child_node, cuGraphExecChildGraphNodeSetParams, GraphExec, GraphNode, Graph)                               \
  X(launch_graph, cuGraphLaunch, GraphExec, Stream)                                                                  \
  X(destroy_graph_exec, cuGraphExecDestroy, GraphExec)                                                               \
  X(destroy_graph, cuGraphDestroy, Graph)

}  // namespace jute::cuda
