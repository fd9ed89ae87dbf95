// Classifies a photo with the ResNet-18 that export_resnet.py writes. It needs no Python, no LLVM and no cache.
#include <jute/jute.h>
#include <stb/stb_image.h>
#include <stb/stb_image_resize.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

constexpr int kSide = 224, kChannels = 3;

/// Returns the middle of the photo, as ImageNet's models were tested on it.
std::vector<std::uint8_t> pixels_of(const std::string& path) {
  int width = 0, height = 0;
  const std::unique_ptr<stbi_uc, void (*)(void*)> photo(stbi_load(path.c_str(), &width, &height, nullptr, kChannels),
                                                        stbi_image_free);
  if (!photo) throw std::runtime_error("cannot read " + path + ": " + stbi_failure_reason());
  const int side = std::max(std::min(width, height) * 7 / 8, 1);
  const std::size_t corner = (static_cast<std::size_t>((height - side) / 2) * width) + ((width - side) / 2);
  std::vector<std::uint8_t> pixels(std::size_t{kSide} * kSide * kChannels);
  stbir_resize_uint8(photo.get() + (corner * kChannels), side, side, width * kChannels, pixels.data(), kSide, kSide, 0,
                     kChannels);
  return pixels;
}

}  // namespace

int main(int count, char** arguments) try {
  if (count != 3) throw std::runtime_error("usage: classify_photo MODEL PHOTO");
  const jute::Function classify = jute::load_function(arguments[1]);
  const std::vector<jute::Var> best = classify({jute::array(pixels_of(arguments[2]), {kSide, kSide, kChannels})});

  const std::vector<float> shares = jute::to_vector<float>(best[0]);
  const std::vector<std::int32_t> classes = jute::to_vector<std::int32_t>(best[1]);
  for (std::size_t k = 0; k < classes.size(); ++k) std::printf("class %d: %.2f%%\n", classes[k], 100 * shares[k]);
} catch (const std::exception& error) {
  std::fprintf(stderr, "classify_photo: %s\n", error.what());
  return 1;
}
