# How every target is compiled and linked.

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# The libraries of LLVM and LAPACK are looked for beside whichever binary holds the runtime.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off)

# Errors name files from the repository's root, whether the compiler is given absolute paths or ccache's relative ones.
file(RELATIVE_PATH source_from_build ${PROJECT_BINARY_DIR} ${PROJECT_SOURCE_DIR}/)
add_compile_options(-ffile-prefix-map=${PROJECT_SOURCE_DIR}/= -ffile-prefix-map=${source_from_build}=)

# Precompiles the standard headers for `target`, and any that the further arguments name. Parsing them is half of most
# files' compile time.
function(precompile target)
  if(JUTE_PRECOMPILE)
    target_precompile_headers(${target} PRIVATE ${ARGN} <algorithm> <array> <atomic> <cmath> <functional> <map> <memory>
                              <optional> <set> <span> <string> <unordered_map> <variant> <vector> <fmt/core.h>)
  endif()
endfunction()

find_program(CCACHE ccache)
if(CCACHE AND NOT JUTE_PRECOMPILE)
  # With a base folder, separate checkouts share ccache's entries.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1 ${CCACHE})
endif()

# The default linker takes several times as long as lld over LLVM's archives.
include(CheckLinkerFlag)
check_linker_flag(CXX -fuse-ld=lld HAVE_LLD)
if(HAVE_LLD)
  add_link_options(-fuse-ld=lld)
endif()

# tools/sanitize sets JUTE_SANITIZE. The first error that a sanitizer finds ends the process.
if(JUTE_SANITIZE)
  set(CMAKE_CXX_FLAGS_RELEASE -O1)
  # The check of function types reads the bytes before a function, and a generated kernel may be the first thing in its page.
  set(sanitizers -fsanitize=${JUTE_SANITIZE} -fno-sanitize=function -fno-sanitize-recover=all)
  add_compile_options(${sanitizers} -fno-omit-frame-pointer -g1)
  add_compile_definitions(_GLIBCXX_ASSERTIONS JUTE_SANITIZED)
  add_link_options(${sanitizers})
endif()
