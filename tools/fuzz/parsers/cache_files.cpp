// The input as an archive, as an entry's file, as an entry's blob and as the name of a file in a cache.
#include <cstring>
#include <map>
#include <string>

#include "cache/archive.h"
#include "jit/backend/kernel_cache.h"
#include "tools/fuzz/parsers/target.h"

namespace jute::fuzz {
namespace {

using Blobs = std::map<cache::Key, std::string>;

void try_blob(std::string_view blob) {
  const auto kernel = jit::decode_kernel(blob);
  if (!kernel) return;
  ensure(blob.ends_with(std::string(kernel->source).append(kernel->binary)), "a kernel's parts are its blob's");
  const std::string encoded = jit::encode(*kernel);
  const auto again = jit::decode_kernel(encoded);
  ensure(again && again->target == kernel->target && again->source == kernel->source && again->binary == kernel->binary,
         "a kernel comes back unchanged");
}

/// Corrects the checksum of each entry that is whole, and gives those entries.
Blobs mend_checksums(std::string& archive) {
  struct {
    cache::Key key, checksum;
    std::uint64_t bytes;
  } header{};
  Blobs blobs;
  for (std::size_t offset = archive.find('\n') + 1 + sizeof(std::uint64_t); offset + sizeof header <= archive.size();) {
    std::memcpy(&header, &archive[offset], sizeof header);
    if (header.bytes > archive.size() - offset - sizeof header) break;
    header.checksum = checksum(header.key, blobs[header.key] = archive.substr(offset + sizeof header, header.bytes));
    std::memcpy(&archive[offset], &header, sizeof header);
    offset += sizeof header + header.bytes;
  }
  return blobs;
}

/// An import adds all of `expected`, or throws and adds nothing.
void try_archive(const cache::BlobStore& store, std::string_view archive, Blobs expected) {
  write_file("archive", archive);
  try {
    read_archive("archive", store);
  } catch (const std::runtime_error& error) {
    ensure(std::string_view(error.what()).ends_with("nothing was imported"), "a refusal says what became of the cache");
    expected.clear();
  }
  Blobs found;
  for (const cache::Entry& entry : store.entries()) try_blob(found[entry.key] = store.get(entry.key).value());
  ensure(found == expected, "an import is all or nothing");
  store.shrink_to(0);
}

void try_entry(const cache::BlobStore& store, std::string_view content) {
  const cache::Key key{1, 2};
  store.write(key, content);
  ensure(store.get(key) == content, "a blob comes back unchanged");
  write_file(store.path_of(key), content);
  ensure(!store.get(key), "an entry without its checksum is a miss");
  store.remove(key);
}

void try_name(const cache::BlobStore& store, std::string_view name) {
  if (name.empty() || name.size() > 64 || name[0] == '.' || name.find_first_of("/\0", 0, 2) != name.npos) return;
  const std::filesystem::path path = store.folder() / name;
  write_file(path, "");
  for (const cache::Entry& entry : store.entries()) ensure(store.path_of(entry.key) == path, "a key names its file");
  std::filesystem::remove(path);
}

}  // namespace

void try_input(std::string_view input) {
  const cache::BlobStore store("cache");
  std::string mended(input);
  const Blobs blobs = mend_checksums(mended);
  try_archive(store, mended, blobs);
  if (mended != input) try_archive(store, input, {});
  try_entry(store, input);
  try_blob(input);
  try_name(store, input);
}

}  // namespace jute::fuzz
