# The C++ package that `cmake --install` gives: libjute.so, <jute/jute.h>, and the target jute::jute for find_package.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

file(GLOB_RECURSE headers CONFIGURE_DEPENDS ops/*.h runtime/*.h jit/ir/*.h)
add_custom_command(
  OUTPUT include/jute/jute.h
  COMMAND ${CMAKE_COMMAND} -D ROOT=${PROJECT_SOURCE_DIR} -D OUTPUT=${PROJECT_BINARY_DIR}/include
          -P ${CMAKE_CURRENT_LIST_DIR}/stage_headers.cmake
  DEPENDS ${headers} ${CMAKE_CURRENT_LIST_DIR}/stage_headers.cmake
  VERBATIM)
add_custom_target(jute_headers DEPENDS include/jute/jute.h)

add_library(jute SHARED $<TARGET_OBJECTS:jute_ops> $<TARGET_OBJECTS:jute_runtime>)
add_library(jute::jute ALIAS jute)
add_dependencies(jute jute_headers jute_llvm jute_lapack)
target_link_libraries(jute PRIVATE jute_ops)
target_link_options(jute PRIVATE LINKER:--version-script=${CMAKE_CURRENT_LIST_DIR}/cpp_exports.map)
target_compile_features(jute INTERFACE cxx_std_20)
target_include_directories(jute INTERFACE $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>
                                          $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
set_target_properties(jute PROPERTIES SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/jute)
write_basic_package_version_file(juteConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(TARGETS jute EXPORT jute)
install(TARGETS jute_llvm jute_linker jute_lapack LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
# jute-cache looks for libjute_llvm.so beside itself, so it is installed with the libraries and bin/ gets a link.
file(RELATIVE_PATH program_from_bin ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/jute-cache)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/links)
file(CREATE_LINK ${program_from_bin} ${PROJECT_BINARY_DIR}/links/jute-cache SYMBOLIC)
install(TARGETS jute-cache DESTINATION ${CMAKE_INSTALL_LIBDIR})
install(FILES ${PROJECT_BINARY_DIR}/links/jute-cache TYPE BIN)
install(DIRECTORY ${PROJECT_BINARY_DIR}/include/jute TYPE INCLUDE)
install(EXPORT jute NAMESPACE jute:: FILE juteConfig.cmake DESTINATION ${package_folder})
install(FILES ${PROJECT_BINARY_DIR}/juteConfigVersion.cmake DESTINATION ${package_folder})

# These give the lint its commands. examples/cpp builds the programs.
add_library(jute_examples OBJECT EXCLUDE_FROM_ALL examples/cpp/train_spirals.cpp examples/cpp/classify_photo.cpp)
target_link_libraries(jute_examples PRIVATE jute::jute)
