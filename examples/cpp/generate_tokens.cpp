// Continues a text, given as token ids, with the language model that `generate_text.py --export` writes. It needs no
// Python, no LLVM and no cache.
#include <jute/jute.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

using Tokens = std::vector<std::int32_t>;

jute::Var tensor_of(const Tokens& numbers) { return jute::array(numbers, {std::ssize(numbers)}); }

/// Puts `tokens`, padded to `size`, at the places from `start` on, and returns the likeliest token after them. The
/// keys and values of earlier places are the model's state.
int token_after(const jute::Function& model, Tokens tokens, int start, int size) {
  const auto count = static_cast<int>(tokens.size());
  tokens.resize(size);
  const auto scores = jute::to_vector<float>(model({tensor_of(tokens), tensor_of({start}), tensor_of({count})})[0]);
  return static_cast<int>(std::ranges::max_element(scores) - scores.begin());
}

}  // namespace

int main(int count, char** arguments) try {
  if (count < 5) throw std::runtime_error("usage: generate_tokens MODEL ROOM LAST_TOKEN TOKEN...");
  const jute::Function model = jute::load_function(arguments[1]);
  const int room = std::stoi(arguments[2]), last_token = std::stoi(arguments[3]);
  Tokens prompt;
  for (const char* word : std::span(arguments + 4, arguments + count)) prompt.push_back(std::stoi(word));

  const auto chunk = static_cast<int>(model.signatures()[0].arguments[0].shape.numel());
  const auto length = static_cast<int>(prompt.size());
  int token = 0;
  for (int start = 0; start < length; start += chunk) {
    token =
        token_after(model, {prompt.begin() + start, prompt.begin() + std::min(start + chunk, length)}, start, chunk);
  }
  for (int place = length; token != last_token; ++place) {
    std::printf("%d ", token);
    std::fflush(stdout);
    if (place >= room) break;
    token = token_after(model, {token}, place, 1);
  }
  std::puts("");
} catch (const std::exception& error) {
  std::fprintf(stderr, "generate_tokens: %s\n", error.what());
  return 1;
}
