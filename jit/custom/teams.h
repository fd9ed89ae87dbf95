/// Keeps OpenMP code right that counts on the size of its team, though the user's code runs on one thread.
#pragma once

#include <string>
#include <string_view>

namespace jute::jit {

/// Finds each `omp parallel` region that asks for a number of threads and shares out its work by hand, without asking
/// how many it got. One thread would do only the first share, so the region becomes a loop in which they take turns.
/// Where they would have to wait for each other, it becomes an #error. Every line keeps its number.
std::string with_teams_in_turn(std::string_view source);

}  // namespace jute::jit
