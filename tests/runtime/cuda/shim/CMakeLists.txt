# A stand-in for the CUDA driver and for NVRTC, which runs kernels on the CPU. It needs no toolkit.
# JUTE_CUDA_PATH=<build>/cuda-shim makes jute load it.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(jute_cuda_shim SHARED ${sources})
target_link_libraries(jute_cuda_shim PRIVATE jute_jit)
target_link_options(jute_cuda_shim PRIVATE LINKER:--exclude-libs,ALL)
add_dependencies(jute_cuda_shim jute_llvm)
# The fortified longjmp refuses to change stacks.
target_compile_options(jute_cuda_shim PRIVATE -U_FORTIFY_SOURCE)
set_source_files_properties(
  nvrtc.cpp PROPERTIES COMPILE_DEFINITIONS
  "SHIM_PROCESSOR=\"${CMAKE_SYSTEM_PROCESSOR}\";SHIM_SOURCE_FOLDER=\"${CMAKE_CURRENT_SOURCE_DIR}\"")

file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/cuda-shim)
foreach(name libcuda.so.1 libnvrtc.so.13)
  file(CREATE_LINK ../libjute_cuda_shim.so ${PROJECT_BINARY_DIR}/cuda-shim/${name} SYMBOLIC)
endforeach()
