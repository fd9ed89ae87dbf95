# Finds the system's libraries, and names the package of any that is missing.

# Stops with the command that installs `package`, unless the variable `found` is true.
function(require found what package)
  if(NOT ${found})
    message(FATAL_ERROR "jute needs ${what}. On Debian or Ubuntu: sudo apt install ${package}")
  endif()
endfunction()

# Makes an imported target `name`, for a library that ships no CMake files.
function(require_library name header package)
  find_path(${name}_INCLUDE_DIR ${header})
  find_library(${name}_LIBRARY ${name})
  require(${name}_INCLUDE_DIR ${header} ${package})
  require(${name}_LIBRARY lib${name} ${package})
  add_library(${name} UNKNOWN IMPORTED)
  set_target_properties(${name} PROPERTIES IMPORTED_LOCATION ${${name}_LIBRARY}
                                           INTERFACE_INCLUDE_DIRECTORIES ${${name}_INCLUDE_DIR})
endfunction()

find_package(Threads REQUIRED)
find_package(fmt CONFIG QUIET)
require(fmt_FOUND fmt libfmt-dev)
set(fmt_library fmt::fmt)
if(JUTE_SELF_CONTAINED)
  set(fmt_library fmt::fmt-header-only)
  set(CMAKE_FIND_LIBRARY_SUFFIXES .a .so)
  add_link_options(-static-libstdc++ LINKER:--exclude-libs,ALL,--as-needed,--gc-sections)
  add_compile_options(-ffunction-sections)
endif()
find_package(nlohmann_json CONFIG QUIET)
require(nlohmann_json_FOUND nlohmann/json nlohmann-json3-dev)
require_library(xxhash xxhash.h libxxhash-dev)
require_library(sleef sleef.h libsleef-dev)
# Only KISS FFT's C++ header is used, so there is no library to find.
find_path(KISSFFT_INCLUDE_DIR kissfft/kissfft.hh)
require(KISSFFT_INCLUDE_DIR "KISS FFT" libkissfft-dev)
find_package(Eigen3 3.4 CONFIG QUIET)
require(Eigen3_FOUND "Eigen 3.4" libeigen3-dev)
