file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
nanobind_add_module(_core NOMINSIZE NOSTRIP NB_SUPPRESS_WARNINGS ${sources})
target_link_libraries(_core PRIVATE jute_ops Python::NumPy)
precompile(_core glue/api.h)
set_source_files_properties(runtime/deploying.cpp PROPERTIES COMPILE_DEFINITIONS JUTE_VERSION="${PROJECT_VERSION}")
target_link_options(_core PRIVATE LINKER:--exclude-libs,ALL)

# A checkout gets its stub beside the package's source, where editors and mypy look.
if(SKBUILD)
  set(stub ${CMAKE_CURRENT_BINARY_DIR}/_core.pyi)
  install(FILES ${stub} DESTINATION jute OPTIONAL)
else()
  set(stub ${CMAKE_CURRENT_SOURCE_DIR}/jute/_core.pyi)
endif()
add_custom_command(
  OUTPUT ${stub}
  COMMAND ${Python_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/write_stub.py $<TARGET_FILE:_core> ${stub}
  DEPENDS _core write_stub.py jute/_jittor/flags.py jute/_jittor/methods.py
  VERBATIM)
# Writing it imports the extension, which a sanitized one does not allow in a plain interpreter.
if(NOT JUTE_SANITIZE)
  add_custom_target(jute_stub ALL DEPENDS ${stub})
endif()
