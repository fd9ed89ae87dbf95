// Shows what an exported function holds.
#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <set>

#include "jit/manifest/function_file.h"
#include "tools/cache/commands.h"

namespace jute::tools {

void inspect(const std::filesystem::path& function, Style style) {
  using Json = nlohmann::ordered_json;
  const jit::FunctionFile file = jit::read_function(function);
  Json summary{{"signatures", Json::array()}, {"targets", Json::array()}};
  std::string text;

  std::set<int> state;
  for (const jit::FunctionFile::Variant& variant : file.variants) {
    const std::string arguments = jit::to_string(variant.arguments), results = jit::to_string(variant.results);
    summary["signatures"].push_back({{"arguments", arguments}, {"results", results}});
    text += fmt::format("{} -> {}\n", arguments, results);
    state.insert(variant.writes.begin(), variant.writes.end());
  }
  for (const bool is_state : {false, true}) {
    std::size_t count = 0, bytes = 0;
    for (int tensor = 0; tensor < std::ssize(file.tensors); ++tensor) {
      if (state.contains(tensor) != is_state) continue;
      ++count;
      bytes += file.tensors[tensor].bytes.size();
    }
    const char* name = is_state ? "state" : "weights";
    summary[name] = {{"tensors", count}, {"bytes", bytes}};
    text += fmt::format("{}: {}, {}\n", name, counted(count, "tensor"), readable(bytes));
  }
  for (const auto& [name, kernels] : file.kernels) {
    std::size_t bytes = 0;
    for (const auto& [key, binary] : kernels) bytes += binary.size();
    summary["targets"].push_back({{"name", name}, {"kernels", kernels.size()}, {"bytes", bytes}});
    text += fmt::format("{}: {}, {}\n", name, counted(kernels.size(), "kernel"), readable(bytes));
  }
  fmt::print("{}", style == Style::json ? summary.dump(2) + "\n" : text);
}

}  // namespace jute::tools
