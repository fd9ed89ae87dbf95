// The text of `jt.code`, from its macros to CUDA's two parts. Only a ValueError refuses it, and no step that edits it
// loses text or lines that it promises to keep.
#include "jit/custom/macros.h"

#include "jit/custom/conditionals.h"
#include "jit/custom/constructors.h"
#include "jit/custom/cuda_split.h"
#include "jit/custom/includes.h"
#include "jit/custom/teams.h"
#include "jit/custom/tokens.h"
#include "tools/fuzz/parsers/target.h"
#include "tools/fuzz/parsers/word_mutator.h"

namespace jute::fuzz {
namespace {

/// Far less than a user may spend, or a long @for would take most of the time.
constexpr std::int64_t kMostWork = 1 << 14;

bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

auto lines_in(std::string_view text) { return std::ranges::count(text, '\n'); }

void try_splitting(std::string_view source) {
  const auto [kernels, statements] = jit::split_leading_kernels(source);
  ensure(source.starts_with(kernels) && statements.ends_with(source.substr(kernels.size())), "a split loses no text");
  ensure(lines_in(statements) == lines_in(source), "the statements keep their lines");
  ensure(lines_in(jit::host_part(source)) == lines_in(source), "the host's part keeps its lines");
  ensure(lines_in(jit::device_part(source, {})) == lines_in(source), "the device's part keeps its lines");
  ensure(lines_in(jit::with_launches_as_calls(source)) == lines_in(source), "launches as calls keep their lines");
}

}  // namespace

void try_input(std::string_view input) {
  ensure(jit::text_of(jit::tokenize(input)) == input, "tokens join to their source");
  ensure(lines_in(jit::without_dead_branches(input, {})) == lines_in(input), "dead branches leave their lines");
  ensure(lines_in(jit::with_teams_in_turn(input)) == lines_in(input), "a region that takes turns keeps its lines");
  jit::MacroScope scope{
      .ranks = {{"in0", 1}, {"in1", 2}, {"out0", 1}},
      .aliases = {{"out", "out0"}},
      .values = {{"in0_dim", "1"}, {"in0_type", "float32"}, {"ARGS", "in0_p"}, {"ARGS_DEF", "int n"}, {"PRECALC", ""}}};
  std::string source(input);
  try {
    source = jit::expand_macros(input, "cuda_src", scope, kMostWork);
    ensure(contains(input, "@") || contains(input, "out_") || source == input, "plain text stays as it is");
    // With a slash, an #include could name a file outside this folder.
    if (!contains(source, "/")) source = jit::Includes({}, {.is_cuda = true}).inlined(source, "cuda_src");
    jit::class_of("", input, "cuda_src");  // Its class is `Op`.
  } catch (const ValueError& error) {
    ensure(std::string_view(error.what()).starts_with("cuda_src:"), "a refusal names the source");
  }
  try_splitting(source);
}

}  // namespace jute::fuzz
