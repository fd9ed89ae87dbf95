find_package(CLI11 CONFIG QUIET)
require(CLI11_FOUND CLI11 libcli11-dev)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(jute-cache ${sources})
target_link_libraries(jute-cache PRIVATE jute_runtime CLI11::CLI11)
add_dependencies(jute-cache jute_llvm)
# Optimising CLI11 takes far longer than any command line does to parse.
set_source_files_properties(main.cpp PROPERTIES COMPILE_DEFINITIONS JUTE_VERSION="${PROJECT_VERSION}" COMPILE_OPTIONS -O0)
