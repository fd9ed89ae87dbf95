// A bundle is its signature, the count of blobs, an Extent for each, a checksum of all that, and the blobs, each
// after the zeros that align it. Numbers are little-endian.
#include "cache/bundle.h"

#include <fmt/core.h>

#include <cstdint>
#include <stdexcept>
#include <string>
#include <utility>

#include "cache/blob_store.h"
#include "cache/files.h"

namespace jute::cache {
namespace {

constexpr std::uint64_t kAlignment = 64;

struct Extent {
  std::uint64_t bytes;
  Key checksum;
};

std::uint64_t padding_at(std::uint64_t offset) { return (kAlignment - (offset % kAlignment)) % kAlignment; }

template <class T>
std::string_view bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

template <class T>
T value_in(std::string_view bytes) {
  T value{};
  bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

}  // namespace

void write_bundle(const std::filesystem::path& path, std::string_view signature,
                  std::span<const std::string_view> blobs) {
  std::string head = std::string(signature).append(bytes_of(std::uint64_t{blobs.size()}));
  for (const std::string_view blob : blobs) head += bytes_of(Extent{blob.size(), key_of({blob})});
  head += bytes_of(key_of({head}));

  Draft draft(path);
  draft.write(head);
  std::uint64_t offset = head.size();
  for (const std::string_view blob : blobs) {
    draft.write(std::string(padding_at(offset), '\0'));
    draft.write(blob);
    offset += padding_at(offset) + blob.size();
  }
  draft.make_durable();
  draft.publish();
}

std::vector<std::string_view> blobs_of(std::string_view bytes, std::string_view signature) {
  const auto require = [](bool holds, const std::string& otherwise) {
    if (!holds) throw std::invalid_argument(otherwise);
  };
  std::uint64_t offset = 0;
  const auto take = [&](std::uint64_t count) {
    require(count <= bytes.size() - offset, fmt::format("is cut short, after {} bytes", bytes.size()));
    return bytes.substr(std::exchange(offset, offset + count), count);
  };
  require(take(signature.size()) == signature, "is of another kind");
  const auto count = value_in<std::uint64_t>(take(sizeof(std::uint64_t)));
  require(count <= UINT32_MAX, "is damaged in its table of contents");
  const std::string_view table = take(count * sizeof(Extent));
  const Key expected = key_of({bytes.substr(0, offset)});
  require(value_in<Key>(take(sizeof(Key))) == expected, "is damaged in its table of contents");

  std::vector<std::string_view> blobs;
  while (blobs.size() < count) {
    const auto extent = value_in<Extent>(table.substr(blobs.size() * sizeof(Extent)));
    const bool is_padded = take(padding_at(offset)).find_first_not_of('\0') == std::string_view::npos;
    const std::string_view blob = blobs.emplace_back(take(extent.bytes));
    require(is_padded && key_of({blob}) == extent.checksum,
            fmt::format("is damaged in part {} of {}, which ends at byte {}", blobs.size(), count, offset));
  }
  require(offset == bytes.size(), "is damaged: it goes on after its last part");
  return blobs;
}

}  // namespace jute::cache
