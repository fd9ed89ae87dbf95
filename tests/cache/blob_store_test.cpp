#include "cache/blob_store.h"

#include <sys/stat.h>

#include <atomic>
#include <chrono>
#include <thread>
#include <vector>

#include "tests/catch.h"
#include "tests/sandbox.h"

namespace jute::cache {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using namespace std::string_literals;
using testing::ScopedVariable;
using testing::TemporaryFolder;
using testing::write_file;

Key numbered(int number) { return key_of({std::to_string(number)}); }

void age(const fs::path& path, std::chrono::hours hours) {
  fs::last_write_time(path, fs::file_time_type::clock::now() - hours);
}

std::uintmax_t bytes_in(const fs::path& folder) {
  std::uintmax_t total = 0;
  for (const auto& file : fs::directory_iterator(folder)) total += file.file_size();
  return total;
}

TEST_CASE("a key depends on every part and on where the parts end", "[cache]") {
  CHECK(key_of({"ab", "c"}) == key_of({"ab", "c"}));
  CHECK(key_of({"ab", "c"}) != key_of({"a", "bc"}));
  CHECK(key_of({"ab", "c"}) != key_of({"ab", "d"}));
  CHECK(key_of({"ab", "c"}) != key_of({"c", "ab"}));
}

TEST_CASE("a blob comes back from another store on the same folder", "[cache]") {
  const TemporaryFolder root;
  const fs::path folder = root.path() / "内核 缓存" / "l'été 50%" / "";
  const std::string blob = GENERATE(""s, "a\0b\n"s, std::string(100'000, 'x'));
  CHECK_FALSE(BlobStore(folder).get(numbered(1)));
  REQUIRE(BlobStore(folder).put(numbered(1), blob));
  CHECK(BlobStore(folder).get(numbered(1)) == blob);
  CHECK_FALSE(BlobStore(folder).get(numbered(2)));
  CHECK(fs::status(folder).permissions() == fs::perms::owner_all);
}

TEST_CASE("a damaged entry is a miss, and is mended by the next put", "[cache]") {
  const TemporaryFolder folder;
  const BlobStore store(folder.path());
  const Key key = numbered(1);
  const fs::path path = store.path_of(key);
  REQUIRE(store.put(key, "machine code"));

  SECTION("cut short or lengthened") { fs::resize_file(path, GENERATE(0, 7, 16, 27, 29)); }
  SECTION("with one byte changed") { std::fstream(path).seekp(GENERATE(0, 15, 16, 27)).put('\x7f'); }
  SECTION("larger than the whole cache may be") { fs::resize_file(path, BlobStore::kDefaultMaxBytes + 1); }
  SECTION("writable by anyone") { fs::permissions(path, fs::perms::others_write, fs::perm_options::add); }
  SECTION("replaced by another entry") {
    REQUIRE(store.put(numbered(2), "other code"));
    fs::rename(store.path_of(numbered(2)), path);
  }
  SECTION("replaced by a pipe") {
    fs::remove(path);
    REQUIRE(mkfifo(path.c_str(), S_IRWXU) == 0);
  }

  CHECK_FALSE(store.get(key));
  REQUIRE(store.put(key, "machine code"));
  CHECK(store.get(key) == "machine code");
}

TEST_CASE("a folder that cannot be made stores nothing and raises nothing", "[cache]") {
  const TemporaryFolder root;
  write_file(root.path() / "file", "text");
  for (const fs::path& folder : {root.path() / "file", root.path() / "file" / "below", fs::path()}) {
    const BlobStore store(folder);
    CHECK_FALSE(store.put(numbered(1), "blob"));
    CHECK_FALSE(store.get(numbered(1)));
    store.sweep();
  }
  CHECK(bytes_in(root.path()) == 4);
}

TEST_CASE("a read-only folder still serves", "[cache]") {
  const TemporaryFolder folder;
  const BlobStore store(folder.path());
  REQUIRE(store.put(numbered(1), "blob"));
  fs::permissions(store.path_of(numbered(1)), fs::perms{0444});
  fs::permissions(folder.path(), fs::perms{0555});
  CHECK(testing::holds_in_child([&] {
    constexpr uid_t kNobody = 65534;  // Permissions do not bind root.
    if (geteuid() == 0 && setuid(kNobody) != 0) return false;
    return store.get(numbered(1)) == "blob" && !store.put(numbered(2), "blob");
  }));
  fs::permissions(folder.path(), fs::perms::owner_all);
}

TEST_CASE("a reader sees whole entries while writers replace them", "[cache]") {
  const TemporaryFolder folder;
  const BlobStore store(folder.path());
  const std::string blob(20'000, 'x');
  REQUIRE(store.put(numbered(1), blob));
  std::atomic<int> faults = 0;
  const auto write_and_read = [&] {
    for (int turn = 0; turn < 50; ++turn) faults += !store.put(numbered(1), blob) || store.get(numbered(1)) != blob;
  };
  {
    const std::jthread first(write_and_read), second(write_and_read), third(write_and_read);
  }
  CHECK(faults == 0);
  CHECK(bytes_in(folder.path()) == fs::file_size(store.path_of(numbered(1))));
}

TEST_CASE("a sweep removes the entries least recently used", "[cache]") {
  const TemporaryFolder folder;
  const BlobStore roomy(folder.path());
  for (int i = 0; i < 5; ++i) {
    REQUIRE(roomy.put(numbered(i), std::string(984, 'x')));
    age(roomy.path_of(numbered(i)), 24h * (10 - i));
  }
  REQUIRE(roomy.get(numbered(0)));

  BlobStore(folder.path(), 4000).sweep();
  std::vector<int> left;
  for (int i = 0; i < 5; ++i) {
    if (roomy.get(numbered(i))) left.push_back(i);
  }
  CHECK(left == std::vector{0, 3, 4});
}

TEST_CASE("a sweep removes abandoned drafts, and no file of anyone else", "[cache]") {
  const TemporaryFolder folder;
  const BlobStore store(folder.path(), 10);
  const std::string entry = store.path_of(numbered(1));
  const std::vector<fs::path> foreign{folder.path() / "notes.txt", folder.path() / "abc.jute1", entry + ".backup",
                                      folder.path() / std::string(32, 'a'), store.path_of(numbered(2)) / "inside"};
  const fs::path abandoned = entry + ".draft-abc123", in_progress = entry + ".draft-def456";
  for (const fs::path& path : foreign) {
    write_file(path, std::string(100, 'x'));
    age(path, 1000h);
  }
  write_file(in_progress, "half");
  write_file(abandoned, "half");
  age(abandoned, 2h);

  store.sweep();
  for (const fs::path& path : foreign) CHECK(fs::exists(path));
  CHECK(fs::exists(in_progress));
  CHECK_FALSE(fs::exists(abandoned));
}

TEST_CASE("short-lived writers keep the folder within its bound", "[cache]") {
  const TemporaryFolder folder;
  constexpr std::uint64_t kBound = 100'000;
  std::uintmax_t largest = 0;
  for (int i = 0; i < 400; ++i) {
    BlobStore(folder.path(), kBound).put(numbered(i), std::string(1000, 'x'));
    largest = std::max(largest, bytes_in(folder.path()));
  }
  CHECK(largest <= kBound);
  CHECK(largest > kBound / 2);
}

TEST_CASE("the default folder follows the environment", "[cache]") {
  const ScopedVariable no_choice("JUTE_CACHE_DIR", ""), no_xdg("XDG_CACHE_HOME", nullptr), no_home("HOME", nullptr);
  CHECK(default_folder().empty());
  const ScopedVariable home("HOME", "/home/user"), relative_xdg("XDG_CACHE_HOME", "relative");
  CHECK(default_folder() == "/home/user/.cache/jute");
  const ScopedVariable xdg("XDG_CACHE_HOME", "/caches");
  CHECK(default_folder() == "/caches/jute");
  const ScopedVariable choice("JUTE_CACHE_DIR", "kernels");
  CHECK(default_folder() == "kernels");
}

}  // namespace
}  // namespace jute::cache
