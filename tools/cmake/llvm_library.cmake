# The targets jute_llvm and jute_linker: Clang and LLVM behind jit/cpu/llvm/api.h. Sets llvm_version.
#
# They are linked statically. That loads and compiles faster than their shared libraries do, and no other LLVM in the
# process can stand in for a symbol.

find_program(LLVM_CONFIG NAMES llvm-config-19 llvm-config DOC "llvm-config of the LLVM that compiles kernels")
require(LLVM_CONFIG "LLVM 19" "llvm-19-dev libclang-19-dev")

function(llvm_config result)
  execute_process(COMMAND ${LLVM_CONFIG} ${ARGN} OUTPUT_VARIABLE output COMMAND_ERROR_IS_FATAL ANY)
  separate_arguments(output UNIX_COMMAND "${output}")
  set(${result} ${output} PARENT_SCOPE)
endfunction()

llvm_config(llvm_version --version)
string(REGEX MATCH "^19\\." llvm_is_supported ${llvm_version})
if(NOT llvm_is_supported)
  unset(LLVM_CONFIG CACHE)
endif()
require(llvm_is_supported "LLVM 19, and found ${llvm_version}" "llvm-19-dev libclang-19-dev")

llvm_config(llvm_include_dir --includedir)
llvm_config(llvm_library_dir --libdir)
llvm_config(llvm_archives --link-static --libfiles x86 aarch64 orcjit passes option coverage frontenddriver
            frontendhlsl frontendopenmp windowsdriver)
find_file(CLANG_FRONTEND libclangFrontend.a PATHS ${llvm_library_dir} NO_DEFAULT_PATH)
require(CLANG_FRONTEND "Clang 19's libraries" libclang-19-dev)
set(clang_archives CodeGen Frontend Driver Parse Serialization Sema APINotes Analysis ASTMatchers Edit Support AST Lex
                   Basic)
list(TRANSFORM clang_archives REPLACE ".+" "${llvm_library_dir}/libclang\\0.a")
require_library(z zlib.h zlib1g-dev)
require_library(zstd zstd.h libzstd-dev)

# The system's headers need Clang's own, such as stddef.h. They are embedded, but for those of processors that jute
# does not target.
set(clang_resource_dir ${llvm_library_dir}/clang/19)
find_file(CLANG_STDDEF stddef.h PATHS ${clang_resource_dir}/include NO_DEFAULT_PATH)
require(CLANG_STDDEF "Clang 19's own headers" libclang-common-19-dev)
file(GLOB clang_headers ${clang_resource_dir}/include/*.h)
list(FILTER clang_headers EXCLUDE REGEX
     "/(__clang_|altivec|arm_(cde|mve|sme|sve|neon_sve)|hexagon|hlsl|hvx|la?sx|msa|omp|opencl|riscv|vec|vel|wasm)[^/]*$")
add_custom_command(
  OUTPUT clang_headers.cpp
  COMMAND ${CMAKE_COMMAND} -D ROOT=${clang_resource_dir} -D "FILES=${clang_headers}" -D OUTPUT=clang_headers.cpp
          -D FUNCTION=clang_headers -P ${PROJECT_SOURCE_DIR}/tools/cmake/embed_templates.cmake
  DEPENDS ${clang_headers} tools/cmake/embed_templates.cmake
  VERBATIM)

function(llvm_library name)
  add_library(${name} MODULE ${ARGN} jit/cpu/llvm/no_destructors.cpp)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_include_directories(${name} SYSTEM PRIVATE ${llvm_include_dir})
  target_compile_options(${name} PRIVATE -fno-rtti -fno-exceptions -fno-sanitize=all)
  target_link_libraries(${name} PRIVATE ${clang_archives} ${llvm_archives} z zstd Threads::Threads ${CMAKE_DL_LIBS})
  target_link_options(${name} PRIVATE -s LINKER:--version-script=${PROJECT_SOURCE_DIR}/jit/cpu/llvm/exports.map
                      LINKER:--wrap=__cxa_atexit,--gc-sections,--as-needed,-z,defs -fno-sanitize=all)
endfunction()

file(GLOB llvm_sources CONFIGURE_DEPENDS jit/cpu/llvm/*.cpp)
list(FILTER llvm_sources EXCLUDE REGEX "/linker\\.cpp$")
llvm_library(jute_llvm ${llvm_sources} clang_headers.cpp)
llvm_library(jute_linker jit/cpu/llvm/linker.cpp)
add_dependencies(jute_llvm jute_linker)
