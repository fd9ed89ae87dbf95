// A manifest is refused with a ValueError, or each entry can be written, read back and planned.
#include "jit/manifest/manifest.h"
#include "tools/fuzz/parsers/plans.h"
#include "tools/fuzz/parsers/target.h"
#include "tools/fuzz/parsers/word_mutator.h"

namespace jute::fuzz {
namespace {

std::vector<jit::ManifestEntry> entries_in(std::string_view text) {
  write_file("manifest.json", text);
  return jit::read_manifest("manifest.json");
}

}  // namespace

void try_input(std::string_view input) {
  std::vector<jit::ManifestEntry> entries;
  try {
    entries = entries_in(input);
  } catch (const ValueError&) {
    return;
  }
  for (const jit::ManifestEntry& entry : entries) {
    const auto again = entries_in(R"({"format":"jute-manifest","version":2,"entries":[)" + to_json(entry) + "]}");
    ensure(again.size() == 1 && again[0].index() == entry.index(), "an entry can be read back");
    if (const auto* recorded = std::get_if<jit::RecordedProgram>(&entry)) {
      plan_everywhere(recorded->program, recorded->fuse, recorded->use_tensorcore);
    } else {
      ensure(to_json(again[0]) == to_json(entry), "custom code comes back unchanged");
    }
  }
}

}  // namespace jute::fuzz
