# A project of its own, built against an installed jute. docs/cpp.md has the commands.
cmake_minimum_required(VERSION 3.22)
project(train_spirals LANGUAGES CXX)

find_package(jute REQUIRED)
add_executable(train_spirals train_spirals.cpp)
target_link_libraries(train_spirals PRIVATE jute::jute)
