// The commands that look at a cache, tidy it and ship it.
#include <fmt/chrono.h>
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <numeric>
#include <stdexcept>

#include "cache/archive.h"
#include "cache/files.h"
#include "jit/backend/kernel_cache.h"
#include "tools/cache/commands.h"

namespace jute::tools {
namespace {

using cache::Fault;
using Json = nlohmann::ordered_json;

/// An entry, and what reading it found.
struct Item {
  cache::Entry entry;
  Fault fault;
  /// "unknown" if it has a fault, or comes from another version of jute.
  std::string target = "unknown";
  bool marks_prewarmed = false;
};

std::vector<Item> items_of(const cache::BlobStore& store) {
  std::vector<Item> items;
  std::string blob;
  for (const cache::Entry& entry : store.entries()) {
    Item item{entry, store.read(entry.key, blob)};
    if (item.fault == Fault::absent) continue;  // Another process has just removed it.
    if (const auto kernel = item.fault == Fault::none ? jit::decode_kernel(blob) : std::nullopt) {
      item.target = kernel->target;
      item.marks_prewarmed = kernel->marks_prewarmed();
    }
    items.push_back(std::move(item));
  }
  return items;
}

std::size_t kernels_among(std::span<const Item> items) {
  return std::ranges::count(items, false, &Item::marks_prewarmed);
}

std::uint64_t bytes_of(std::span<const cache::Entry> entries) {
  return std::accumulate(entries.begin(), entries.end(), std::uint64_t{0},
                         [](std::uint64_t sum, const cache::Entry& entry) { return sum + entry.bytes; });
}

std::string last_use_of(const cache::Entry& entry) { return fmt::format("{:%FT%TZ}", fmt::gmtime(entry.last_used)); }

Json json_of(const cache::Entry& entry, std::string_view target) {
  return {{"key", to_string(entry.key)}, {"target", target}, {"bytes", entry.bytes}, {"last_used", last_use_of(entry)}};
}

void print(const Json& json) { fmt::print("{}\n", json.dump(2, ' ', false, Json::error_handler_t::replace)); }

/// A mistyped folder must not pass for a sound cache.
void require_folder(const cache::BlobStore& store) {
  if (!std::filesystem::exists(store.folder())) throw cache::FileError("open the cache", store.folder(), ENOENT);
}

}  // namespace

std::string readable(std::uint64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  auto size = static_cast<double>(bytes) / 1024;
  const char* unit = "KMGT";
  for (; size >= 1024 && unit[1] != '\0'; ++unit) size /= 1024;
  return fmt::format("{:.1f} {}iB", size, *unit);
}

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

void list(const cache::BlobStore& store, Style style) {
  std::vector<Item> items = items_of(store);
  std::erase_if(items, [](const Item& item) { return item.marks_prewarmed; });
  std::ranges::reverse(items);
  if (style == Style::json) {
    Json rows = Json::array();
    for (const Item& item : items) rows.push_back(json_of(item.entry, item.target));
    return print(rows);
  }
  constexpr std::string_view kRow = "{:32}  {:9}  {:>10}  {}\n";
  fmt::print(kRow, "KEY", "TARGET", "SIZE", "LAST USED");
  for (const Item& item : items) {
    fmt::print(kRow, to_string(item.entry.key), item.target, readable(item.entry.bytes), last_use_of(item.entry));
  }
}

void stats(const cache::BlobStore& store, Style style) {
  struct Total {
    std::size_t kernels = 0;
    std::uint64_t bytes = 0;
    bool prewarmed = false;
  };
  Total all;
  std::map<std::string, Total> targets;
  for (const Item& item : items_of(store)) {
    for (Total* total : {&all, &targets[item.target]}) {
      total->kernels += item.marks_prewarmed ? 0 : 1;
      total->bytes += item.entry.bytes;
      total->prewarmed |= item.marks_prewarmed;
    }
  }
  if (style == Style::json) {
    Json rows = Json::object();
    for (const auto& [target, total] : targets) {
      rows[target] = {{"kernels", total.kernels}, {"bytes", total.bytes}, {"prewarmed", total.prewarmed}};
    }
    return print(
        {{"folder", store.folder().native()}, {"kernels", all.kernels}, {"bytes", all.bytes}, {"targets", rows}});
  }
  fmt::print("{}: {}, {}\n", store.folder().native(), counted(all.kernels, "kernel"), readable(all.bytes));
  for (const auto& [target, total] : targets) {
    fmt::print("  {}: {}, {}{}\n", target, counted(total.kernels, "kernel"), readable(total.bytes),
               total.prewarmed ? ", prewarmed" : "");
  }
}

void show(const cache::BlobStore& store, std::string_view key, Style style) {
  std::vector<cache::Entry> entries = store.entries();
  std::erase_if(entries, [&](const cache::Entry& entry) { return !to_string(entry.key).starts_with(key); });
  if (entries.size() != 1) {
    throw std::runtime_error(fmt::format("{} in {} have a key that starts with \"{}\"; see `jute-cache list`",
                                         counted(entries.size(), "kernel"), store.folder().native(), key));
  }
  const cache::Entry& entry = entries[0];
  std::string blob;
  const Fault fault = store.read(entry.key, blob);
  const auto kernel = fault == Fault::none ? jit::decode_kernel(blob) : std::nullopt;
  if (!kernel) {
    throw std::runtime_error(fmt::format("{} {}", store.path_of(entry.key).native(),
                                         fault == Fault::none ? "is from another version of jute" : explain(fault)));
  }
  if (style == Style::json) {
    Json json = json_of(entry, kernel->target);
    json["source"] = kernel->source;
    return print(json);
  }
  fmt::print("// Kernel {} for {}, {}\n{}", to_string(entry.key), kernel->target, readable(entry.bytes),
             kernel->source);
}

bool verify(const cache::BlobStore& store, bool repair) {
  require_folder(store);
  const std::vector<Item> items = items_of(store);
  std::size_t bad = 0, removed = 0;
  for (const Item& item : items) {
    if (item.fault == Fault::none) continue;
    ++bad;
    fmt::print(stderr, "jute-cache: {} {}\n", store.path_of(item.entry.key).native(), explain(item.fault));
    // An entry that this user cannot read may be sound, and in use by its owner.
    if (!repair || item.fault == Fault::unreadable) continue;
    store.remove(item.entry.key);
    ++removed;
  }
  const std::string outcome = repair ? fmt::format(", {} removed", removed) : "; --repair removes them";
  fmt::print("Checked {}: {} bad{}\n", counted(kernels_among(items), "kernel"), bad, bad == 0 ? "" : outcome);
  return bad == removed;
}

void prune(const cache::BlobStore& store, std::uint64_t max_bytes) {
  const std::size_t before = kernels_among(items_of(store));
  const std::uint64_t freed = bytes_of(store.shrink_to(max_bytes));
  const std::size_t after = kernels_among(items_of(store));
  fmt::print("Removed {} ({}); left {} ({})\n", counted(before - std::min(before, after), "kernel"), readable(freed),
             counted(after, "kernel"), readable(bytes_of(store.entries())));
}

void export_archive(const cache::BlobStore& store, const std::filesystem::path& archive) {
  require_folder(store);
  const std::vector<Item> items = items_of(store);
  std::vector<cache::Entry> entries;
  for (const Item& item : items) {
    if (item.fault != Fault::none) {
      throw std::runtime_error(fmt::format("{} {}, so nothing was exported; see `jute-cache verify`",
                                           store.path_of(item.entry.key).native(), explain(item.fault)));
    }
    entries.push_back(item.entry);
  }
  cache::write_archive(archive, store, entries);
  fmt::print("Exported {} ({}) to {}\n", counted(kernels_among(items), "kernel"), readable(bytes_of(entries)),
             archive.native());
}

void import_archive(const cache::BlobStore& store, const std::filesystem::path& archive) {
  cache::read_archive(archive, store);
  fmt::print("Imported {}. ", archive.native());
  stats(store, Style::text);
}

}  // namespace jute::tools
