# A project of its own, built against an installed jute. docs/cpp.md has the commands.
cmake_minimum_required(VERSION 3.22)
project(jute_examples LANGUAGES CXX)

find_package(jute REQUIRED)
add_executable(train_spirals train_spirals.cpp)
target_link_libraries(train_spirals PRIVATE jute::jute)
add_executable(generate_tokens generate_tokens.cpp)
target_link_libraries(generate_tokens PRIVATE jute::jute)

# stb reads the photo. On Debian or Ubuntu: sudo apt install libstb-dev
find_library(stb_library stb)
if(stb_library)
  add_executable(classify_photo classify_photo.cpp)
  target_link_libraries(classify_photo PRIVATE jute::jute ${stb_library})
endif()
