cmake_minimum_required(VERSION 3.22)

find_program(JUTE_ANY_COMPILER NAMES c++ g++ clang++)
if(NOT JUTE_ANY_COMPILER AND NOT CMAKE_CXX_COMPILER AND NOT DEFINED ENV{CXX})
  message(FATAL_ERROR "jute needs a C++20 compiler. On Debian or Ubuntu: sudo apt install g++")
endif()
# The one place of the version: pyproject.toml reads it here.
project(jute VERSION 0.2.0 LANGUAGES CXX)

option(JUTE_PYTHON "Build the Python extension" ON)
option(JUTE_TESTS "Build the C++ tests" OFF)
option(JUTE_SELF_CONTAINED "Need no library of the toolchain at run time but SLEEF, as a wheel must" OFF)
option(JUTE_PRECOMPILE "Use precompiled headers in place of ccache: quicker for a build that happens once" ${SKBUILD})
set(JUTE_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined or thread")

include(tools/cmake/toolchain.cmake)
include(tools/cmake/dependencies.cmake)

# A static library of every source file under `folder`.
function(jute_library folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  # These two folders are libraries of their own, which are loaded at first use.
  list(FILTER sources EXCLUDE REGEX "/jit/cpu/llvm/|/runtime/process/lapack/")
  add_library(jute_${folder} STATIC ${sources})
  target_include_directories(jute_${folder} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(jute_${folder} PUBLIC ${ARGN})
  # libjute.so exports these symbols, and the extension hides them as it links.
  set_target_properties(jute_${folder} PROPERTIES CXX_VISIBILITY_PRESET default)
  target_compile_options(jute_${folder} PRIVATE -fno-semantic-interposition)
  precompile(jute_${folder})
endfunction()

jute_library(cache ${fmt_library} xxhash)
jute_library(jit jute_cache nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
jute_library(runtime jute_jit sleef Threads::Threads)
jute_library(ops jute_runtime)
target_link_libraries(jute_ops PRIVATE Eigen3::Eigen)
target_include_directories(jute_ops SYSTEM PRIVATE ${KISSFFT_INCLUDE_DIR})
if(JUTE_SANITIZE)
  # Optimising Eigen with its checks in takes minutes.
  set_source_files_properties(ops/linalg/factorize_routines.cpp PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)
endif()

# SLEEF declares a vector function only where its instructions are enabled.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  set(x86_suffixes avx2 avx512)
  set(x86_levels x86-64-v3 x86-64-v4)
  foreach(suffix level IN ZIP_LISTS x86_suffixes x86_levels)
    file(GLOB sources CONFIGURE_DEPENDS runtime/cpu/*_${suffix}.cpp)
    set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS -march=${level} SKIP_PRECOMPILE_HEADERS ON)
  endforeach()
endif()

file(GLOB_RECURSE templates CONFIGURE_DEPENDS codegen_templates/*.h codegen_templates/*.cuh)
add_custom_command(
  OUTPUT embedded_templates.cpp
  COMMAND ${CMAKE_COMMAND} -D ROOT=${PROJECT_SOURCE_DIR} -D "FILES=${templates}" -D OUTPUT=embedded_templates.cpp
          -D FUNCTION=template_files -P ${PROJECT_SOURCE_DIR}/tools/cmake/embed_templates.cmake
  DEPENDS ${templates} tools/cmake/embed_templates.cmake
  VERBATIM)
target_sources(jute_jit PRIVATE embedded_templates.cpp)

include(tools/cmake/lapack_library.cmake)
include(tools/cmake/llvm_library.cmake)
set_source_files_properties(jit/cpu/compiler.cpp PROPERTIES COMPILE_DEFINITIONS JUTE_LLVM_VERSION="${llvm_version}")

add_subdirectory(tools/cache)

if(JUTE_PYTHON)
  find_package(Python 3.10 COMPONENTS Interpreter Development.Module NumPy)
  require(Python_FOUND "Python 3.10 or newer, with its headers and NumPy" python3-dev)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
  find_package(nanobind CONFIG REQUIRED)
  add_subdirectory(bindings)
  add_dependencies(_core jute_llvm jute_lapack)
endif()

if(SKBUILD)
  install(TARGETS _core jute_llvm jute_linker jute_lapack jute-cache DESTINATION jute)
else()
  include(tools/cmake/cpp_package.cmake)
endif()

if(JUTE_TESTS)
  find_package(Catch2 CONFIG QUIET)
  require(Catch2_FOUND Catch2 catch2)
  file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS tests/*.cpp)
  list(FILTER test_sources EXCLUDE REGEX "/tests/runtime/cuda/shim/")
  add_subdirectory(tests/runtime/cuda/shim)
  add_subdirectory(tools/fuzz/parsers)
  add_executable(jute_tests ${test_sources})
  target_link_libraries(jute_tests PRIVATE jute_ops Catch2::Catch2)
  add_dependencies(jute_tests jute-cache jute_llvm jute_lapack)
  # Optimising Catch2's macros takes far longer than running them.
  target_compile_options(jute_tests PRIVATE -O0)
  if(JUTE_SANITIZE MATCHES fuzzer)
    target_compile_options(jute_tests PRIVATE -fno-sanitize=fuzzer-no-link)
  endif()
  precompile(jute_tests tests/catch.h <filesystem>)
  set_source_files_properties(tests/main.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
endif()
