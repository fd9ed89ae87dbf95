// An archive is kSignature, the count of entries, and for each a Header and its blob. Numbers are little-endian.
#include "cache/archive.h"

#include <fmt/core.h>

#include <bit>
#include <stdexcept>

#include "cache/files.h"

namespace jute::cache {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kSignature = "jute cache archive 1\n";
constexpr std::uint64_t kMaxArchiveBytes = 4 * BlobStore::kDefaultMaxBytes;

struct Header {
  Key key, checksum;
  std::uint64_t bytes;
};

template <class T>
void write_value(Draft& draft, const T& value) {
  draft.write({reinterpret_cast<const char*>(&value), sizeof value});
}

/// Reads `value` from the front of `bytes`. Returns false if too few are left.
template <class T>
bool take(std::string_view& bytes, T& value) {
  if (bytes.size() < sizeof value) return false;
  bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
  bytes.remove_prefix(sizeof value);
  return true;
}

}  // namespace

void write_archive(const std::filesystem::path& path, const BlobStore& store, std::span<const Entry> entries) {
  Draft draft(path);
  draft.write(kSignature);
  write_value(draft, std::uint64_t{entries.size()});
  std::string blob;
  for (const Entry& entry : entries) {
    if (const Fault fault = store.read(entry.key, blob); fault != Fault::none) {
      throw std::runtime_error(fmt::format("{} {}", store.path_of(entry.key).native(), explain(fault)));
    }
    write_value(draft, Header{entry.key, checksum(entry.key, blob), blob.size()});
    draft.write(blob);
  }
  draft.make_durable();
  draft.publish();
}

void read_archive(const std::filesystem::path& path, const BlobStore& store) {
  const std::string content = read_file(path, kMaxArchiveBytes);
  const auto require = [&](bool holds, std::string_view otherwise) {
    if (!holds) throw std::runtime_error(fmt::format("{} {}; nothing was imported", path.native(), otherwise));
  };
  require(content.starts_with(kSignature), "is not an archive from `jute-cache export`");
  std::string_view rest = std::string_view(content).substr(kSignature.size());
  std::uint64_t count = 0;
  require(take(rest, count), "is cut short");

  std::vector<std::pair<Key, std::string_view>> blobs;
  while (blobs.size() < count) {
    Header header{};
    require(take(rest, header) && header.bytes <= rest.size(), "is cut short");
    const std::string_view blob = rest.substr(0, header.bytes);
    require(checksum(header.key, blob) == header.checksum, fmt::format("is damaged in entry {}", blobs.size() + 1));
    blobs.emplace_back(header.key, blob);
    rest.remove_prefix(blob.size());
  }
  require(rest.empty(), "is damaged: it goes on after its last entry");
  for (const auto& [key, blob] : blobs) store.write(key, blob);
}

}  // namespace jute::cache
