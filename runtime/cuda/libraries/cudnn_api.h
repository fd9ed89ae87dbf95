/// jute's own declarations of what it uses of cuDNN 9's graph interface. A test compares them with cudnn.h.
#pragma once

#include <cstdint>

#include "runtime/cuda/driver_api.h"

namespace jute::cuda::dnn {

/// Rows of (our name, the header's name, value).
#define JUTE_CUDNN_CONSTANTS(X)                                                         \
  X(kNotSupported, CUDNN_STATUS_NOT_SUPPORTED, 3000)                                    \
  X(kFloat32, CUDNN_DATA_FLOAT, 0)                                                      \
  X(kFloat64, CUDNN_DATA_DOUBLE, 1)                                                     \
  X(kFloat16, CUDNN_DATA_HALF, 2)                                                       \
  X(kBfloat16, CUDNN_DATA_BFLOAT16, 9)                                                  \
  X(kCrossCorrelation, CUDNN_CROSS_CORRELATION, 1)                                      \
  X(kGreaterOrEqual, CUDNN_POINTWISE_CMP_GE, 303)                                       \
  X(kQuickHeuristic, CUDNN_HEUR_MODE_A, 3)                                              \
  X(kFallbackHeuristic, CUDNN_HEUR_MODE_FALLBACK, 2)                                    \
  X(kUsesTensorCores, CUDNN_NUMERICAL_NOTE_TENSOR_CORE, 0)                              \
  X(kNarrowsInputs, CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS, 1)                        \
  X(kNarrowsSums, CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION, 2)                  \
  X(kHandleType, CUDNN_TYPE_HANDLE, 0)                                                  \
  X(kDtypeType, CUDNN_TYPE_DATA_TYPE, 1)                                                \
  X(kBoolType, CUDNN_TYPE_BOOLEAN, 2)                                                   \
  X(kInt64Type, CUDNN_TYPE_INT64, 3)                                                    \
  X(kFloatType, CUDNN_TYPE_FLOAT, 4)                                                    \
  X(kDoubleType, CUDNN_TYPE_DOUBLE, 5)                                                  \
  X(kAddressType, CUDNN_TYPE_VOID_PTR, 6)                                               \
  X(kModeType, CUDNN_TYPE_CONVOLUTION_MODE, 7)                                          \
  X(kHeuristicType, CUDNN_TYPE_HEUR_MODE, 8)                                            \
  X(kNoteType, CUDNN_TYPE_NUMERICAL_NOTE, 11)                                           \
  X(kPointwiseType, CUDNN_TYPE_POINTWISE_MODE, 14)                                      \
  X(kDescriptorType, CUDNN_TYPE_BACKEND_DESCRIPTOR, 15)                                 \
  X(kTensor, CUDNN_BACKEND_TENSOR_DESCRIPTOR, 17)                                       \
  X(kTensorAlignment, CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, 900)                            \
  X(kTensorDtype, CUDNN_ATTR_TENSOR_DATA_TYPE, 901)                                     \
  X(kTensorSizes, CUDNN_ATTR_TENSOR_DIMENSIONS, 902)                                    \
  X(kTensorStrides, CUDNN_ATTR_TENSOR_STRIDES, 903)                                     \
  X(kTensorId, CUDNN_ATTR_TENSOR_UNIQUE_ID, 906)                                        \
  X(kTensorIsVirtual, CUDNN_ATTR_TENSOR_IS_VIRTUAL, 907)                                \
  X(kTensorIsByValue, CUDNN_ATTR_TENSOR_IS_BY_VALUE, 908)                               \
  X(kWindow, CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR, 1)                                   \
  X(kWindowSumDtype, CUDNN_ATTR_CONVOLUTION_COMP_TYPE, 100)                             \
  X(kWindowMode, CUDNN_ATTR_CONVOLUTION_CONV_MODE, 101)                                 \
  X(kWindowDilations, CUDNN_ATTR_CONVOLUTION_DILATIONS, 102)                            \
  X(kWindowStrides, CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, 103)                         \
  X(kWindowPaddingAfter, CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, 104)                     \
  X(kWindowPaddingBefore, CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, 105)                     \
  X(kWindowAxes, CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, 106)                              \
  X(kForward, CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR, 10)               \
  X(kForwardAlpha, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, 700)                 \
  X(kForwardBeta, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA, 701)                   \
  X(kForwardWindow, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, 702)            \
  X(kForwardImage, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, 704)                     \
  X(kForwardWeight, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, 703)                    \
  X(kForwardOutput, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, 705)                    \
  X(kToImage, CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR, 12)         \
  X(kToImageAlpha, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA, 706)                \
  X(kToImageBeta, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA, 707)                  \
  X(kToImageWindow, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC, 708)           \
  X(kToImageImage, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX, 710)                   \
  X(kToImageWeight, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W, 709)                   \
  X(kToImageOutput, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY, 711)                  \
  X(kToWeight, CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR, 11)      \
  X(kToWeightAlpha, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA, 712)             \
  X(kToWeightBeta, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA, 713)               \
  X(kToWeightWindow, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC, 714)        \
  X(kToWeightImage, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X, 716)                 \
  X(kToWeightWeight, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW, 715)               \
  X(kToWeightOutput, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY, 717)               \
  X(kAttention, CUDNN_BACKEND_OPERATION_SDPA_FWD_DESCRIPTOR, 41)                        \
  X(kAttentionQuery, CUDNN_ATTR_OPERATION_SDPA_FWD_QDESC, 2800)                         \
  X(kAttentionKey, CUDNN_ATTR_OPERATION_SDPA_FWD_KDESC, 2801)                           \
  X(kAttentionValue, CUDNN_ATTR_OPERATION_SDPA_FWD_VDESC, 2802)                         \
  X(kAttentionOutput, CUDNN_ATTR_OPERATION_SDPA_FWD_ODESC, 2803)                        \
  X(kAttentionScale, CUDNN_ATTR_OPERATION_SDPA_FWD_SCALEDESC, 2805)                     \
  X(kAttentionMask, CUDNN_ATTR_OPERATION_SDPA_FWD_SUBGRAPH, 2811)                       \
  X(kAttentionMaskInput, CUDNN_ATTR_OPERATION_SDPA_FWD_SUBGRAPH_INPUT_UID, 2812)        \
  X(kAttentionMaskOutput, CUDNN_ATTR_OPERATION_SDPA_FWD_SUBGRAPH_OUTPUT_UID, 2813)      \
  X(kAttentionSoftmax, CUDNN_ATTR_OPERATION_SDPA_FWD_SOFTMAX_DESC, 2814)                \
  X(kAttentionBack, CUDNN_BACKEND_OPERATION_SDPA_BWD_DESCRIPTOR, 43)                    \
  X(kAttentionBackQuery, CUDNN_ATTR_OPERATION_SDPA_BWD_QDESC, 2851)                     \
  X(kAttentionBackKey, CUDNN_ATTR_OPERATION_SDPA_BWD_KDESC, 2852)                       \
  X(kAttentionBackValue, CUDNN_ATTR_OPERATION_SDPA_BWD_VDESC, 2853)                     \
  X(kAttentionBackOutput, CUDNN_ATTR_OPERATION_SDPA_BWD_ODESC, 2854)                    \
  X(kAttentionBackStatistics, CUDNN_ATTR_OPERATION_SDPA_BWD_STATSDESC, 2855)            \
  X(kAttentionBackScale, CUDNN_ATTR_OPERATION_SDPA_BWD_SCALEDESC, 2856)                 \
  X(kAttentionBackToQuery, CUDNN_ATTR_OPERATION_SDPA_BWD_DQDESC, 2859)                  \
  X(kAttentionBackToKey, CUDNN_ATTR_OPERATION_SDPA_BWD_DKDESC, 2860)                    \
  X(kAttentionBackToValue, CUDNN_ATTR_OPERATION_SDPA_BWD_DVDESC, 2861)                  \
  X(kAttentionBackUpstream, CUDNN_ATTR_OPERATION_SDPA_BWD_DODDESC, 2862)                \
  X(kAttentionBackMask, CUDNN_ATTR_OPERATION_SDPA_BWD_SUBGRAPH, 2867)                   \
  X(kAttentionBackMaskInput, CUDNN_ATTR_OPERATION_SDPA_BWD_SUBGRAPH_INPUT_UID, 2868)    \
  X(kAttentionBackMaskOutput, CUDNN_ATTR_OPERATION_SDPA_BWD_SUBGRAPH_OUTPUT_UID, 2869)  \
  X(kBandMask, CUDNN_BACKEND_OPERATION_DIAGONAL_BAND_MASK_DESCRIPTOR, 44)               \
  X(kBandMaskInput, CUDNN_ATTR_OPERATION_DIAGONAL_BAND_MASK_XDESC, 3000)                \
  X(kBandMaskFill, CUDNN_ATTR_OPERATION_DIAGONAL_BAND_MASK_BDESC, 3005)                 \
  X(kBandMaskOutput, CUDNN_ATTR_OPERATION_DIAGONAL_BAND_MASK_YDESC, 3006)               \
  X(kBandMaskComparison, CUDNN_ATTR_OPERATION_DIAGONAL_BAND_MASK_COMPARISON_MODE, 3007) \
  X(kSoftmax, CUDNN_BACKEND_OPERATION_SOFTMAX_DESCRIPTOR, 45)                           \
  X(kSoftmaxInput, CUDNN_ATTR_OPERATION_SOFTMAX_XDESC, 3100)                            \
  X(kSoftmaxOutput, CUDNN_ATTR_OPERATION_SOFTMAX_YDESC, 3101)                           \
  X(kSoftmaxStatistics, CUDNN_ATTR_OPERATION_SOFTMAX_STATS_DESC, 3102)                  \
  X(kGraph, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR, 15)                                \
  X(kGraphHandle, CUDNN_ATTR_OPERATIONGRAPH_HANDLE, 800)                                \
  X(kGraphOperations, CUDNN_ATTR_OPERATIONGRAPH_OPS, 801)                               \
  X(kSearch, CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR, 4)                                    \
  X(kSearchHeuristic, CUDNN_ATTR_ENGINEHEUR_MODE, 200)                                  \
  X(kSearchGraph, CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, 201)                           \
  X(kSearchResults, CUDNN_ATTR_ENGINEHEUR_RESULTS, 202)                                 \
  X(kConfiguration, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, 3)                              \
  X(kConfigurationEngine, CUDNN_ATTR_ENGINECFG_ENGINE, 300)                             \
  X(kEngine, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 2)                                        \
  X(kEngineNotes, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, 1303)                               \
  X(kPlan, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR, 5)                                  \
  X(kPlanHandle, CUDNN_ATTR_EXECUTION_PLAN_HANDLE, 400)                                 \
  X(kPlanConfiguration, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, 401)                   \
  X(kPlanWorkspaceBytes, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, 402)                 \
  X(kBinding, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR, 16)                                \
  X(kBindingIds, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, 1000)                              \
  X(kBindingAddresses, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, 1001)                     \
  X(kBindingWorkspace, CUDNN_ATTR_VARIANT_PACK_WORKSPACE, 1003)

#define JUTE_DEFINE(name, original, value) inline constexpr int name = value;
JUTE_CUDNN_CONSTANTS(JUTE_DEFINE)
#undef JUTE_DEFINE

/// Handles and descriptors of every kind.
using Object = void*;

/// Rows of (our name, the library's symbol, parameters...). Each returns a status, and 0 is success.
#define JUTE_CUDNN(X)                                                                    \
  X(get_property, cudnnGetProperty, int, int*)                                           \
  X(create, cudnnCreate, Object*)                                                        \
  X(set_stream, cudnnSetStream, Object, Stream)                                          \
  X(create_descriptor, cudnnBackendCreateDescriptor, int, Object*)                       \
  X(set, cudnnBackendSetAttribute, Object, int, int, std::int64_t, const void*)          \
  X(get, cudnnBackendGetAttribute, Object, int, int, std::int64_t, std::int64_t*, void*) \
  X(finalize, cudnnBackendFinalize, Object)                                              \
  X(destroy_descriptor, cudnnBackendDestroyDescriptor, Object)                           \
  X(execute, cudnnBackendExecute, Object, Object, Object)

}  // namespace jute::cuda::dnn
