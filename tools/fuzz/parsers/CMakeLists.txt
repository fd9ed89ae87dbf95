# A libFuzzer program for each source. Only a tree with coverage can link them, but the lint reads them in any.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source ${sources})
  cmake_path(GET source STEM name)
  add_executable(fuzz_${name} EXCLUDE_FROM_ALL ${source})
  target_link_libraries(fuzz_${name} PRIVATE jute_ops)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
endforeach()
