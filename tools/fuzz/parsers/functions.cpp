// An exported function is refused with a ValueError, or it can be planned, written and read back.
#include <stdexcept>

#include "cache/bundle.h"
#include "jit/manifest/function_file.h"
#include "tools/fuzz/parsers/plans.h"
#include "tools/fuzz/parsers/target.h"
#include "tools/fuzz/parsers/word_mutator.h"

namespace jute::fuzz {

/// A mutated file never passes its checksums, so the input is also tried as the JSON behind them.
void try_input(std::string_view input) {
  try {
    cache::blobs_of(input, "jute function\n");
  } catch (const std::invalid_argument&) {  // NOLINT(bugprone-empty-catch)
  }
  // The blobs of tests/tools/exported/version_1.jute have these sizes, or are kernels.
  const std::string bytes(60, '\0');
  std::vector<std::string_view> blobs(16, bytes);
  blobs[0] = input;
  blobs[1] = blobs[1].substr(0, 12);
  jit::FunctionFile file;
  try {
    file = jit::function_in(blobs);
  } catch (const ValueError&) {
    return;
  }
  for (const jit::FunctionFile::Variant& variant : file.variants) {
    plan_everywhere(variant.routine.program);
    if (needs_checks_first(variant.routine)) plan_everywhere(checks_of(variant.routine).program);
  }
  jit::write_function("function.jute", file);
  ensure(jit::read_function("function.jute").variants.size() == file.variants.size(), "a function can be read back");
}

}  // namespace jute::fuzz
