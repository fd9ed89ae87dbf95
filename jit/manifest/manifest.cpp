#include "jit/manifest/manifest.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "cache/files.h"
#include "jit/ir/error.h"
#include "jit/manifest/json.h"

namespace jute::jit {
namespace {

constexpr std::string_view kFormat = "jute-manifest";
constexpr std::uint64_t kMaxBytes = std::uint64_t{256} << 20;
constexpr int kMaxNesting = 200;

/// jute writes each entry on a line between kHead and kTail, so that it can add one without parsing the others.
constexpr std::string_view kHead = R"({"format":"jute-manifest","version":2,"entries":[)";
constexpr std::string_view kTail = "\n]}\n";

/// The parser would take gigabytes for a file of opening brackets, and the readers of indices recurse.
void check_nesting(std::string_view text) {
  int depth = 0;
  bool is_quoted = false;
  for (std::size_t position = 0; position < text.size(); ++position) {
    const char letter = text[position];
    if (letter == '\\') ++position;
    if (letter == '"') is_quoted = !is_quoted;
    if (is_quoted) continue;
    depth += static_cast<int>(letter == '[' || letter == '{') - static_cast<int>(letter == ']' || letter == '}');
    if (depth > kMaxNesting) {
      throw ValueError(fmt::format("line {}: nested more than {} deep",
                                   std::ranges::count(text.substr(0, position), '\n') + 1, kMaxNesting));
    }
  }
}

/// The names of CustomKernel::Form, in its order.
constexpr std::string_view kForms[] = {"statements", "operator_class", "operator_run"};

Json json_of(const CustomKernel& code) {
  const auto listed = [](const std::vector<CustomKernel::Operand>& operands) {
    Json list = Json::array();
    for (const auto& [dtype, rank] : operands) list.push_back({{"dtype", name_of(dtype)}, {"rank", rank}});
    return list;
  };
  Json aliases = Json::array();
  for (const auto& [alias, tensor] : code.aliases) aliases.push_back(Json::array({alias, tensor}));
  Json json{{"cuda", code.language == Language::cuda},
            {"name", code.body_name},
            {"header", code.header},
            {"body", code.body},
            {"inputs", listed(code.inputs)},
            {"outputs", listed(code.outputs)},
            {"aliases", aliases},
            {"large", code.is_large},
            {"overlap", code.may_overlap},
            {"options", code.options}};
  if (code.form != CustomKernel::Form::statements) json["form"] = kForms[static_cast<int>(code.form)];
  return json;
}

std::vector<CustomKernel::Operand> operands_in(const Field& list, int least) {
  std::vector<CustomKernel::Operand> operands;
  for (int position = 0; position < list.size(least); ++position) {
    const Field operand = list[position];
    operand.allow_only({"dtype", "rank"});
    const std::optional<Dtype> dtype = dtype_named(operand["dtype"].text());
    if (!dtype) operand["dtype"].refuse("expected a dtype");
    operands.push_back({*dtype, static_cast<int>(operand["rank"].integer(1, kMaxRank))});
  }
  return operands;
}

CustomKernel::Form form_in(const Field& code) {
  if (!code.has("form")) return CustomKernel::Form::statements;
  const auto* found = std::ranges::find(kForms, code["form"].text());
  if (found == std::end(kForms)) code["form"].refuse(fmt::format("expected {}", fmt::join(kForms, ", ")));
  return static_cast<CustomKernel::Form>(found - kForms);
}

CustomKernel code_in(const Field& field) {
  const CustomKernel::Form form = form_in(field);
  field.allow_only(
      {"cuda", "form", "name", "header", "body", "inputs", "outputs", "aliases", "large", "overlap", "options"});
  CustomKernel code{.language = field.flag("cuda", false) ? Language::cuda : Language::cpp,
                    .form = form,
                    .header = field["header"].text(),
                    .body = field["body"].text(),
                    .body_name = field["name"].text(),
                    .inputs = operands_in(field["inputs"], 0),
                    .outputs = operands_in(field["outputs"], form == CustomKernel::Form::statements ? 1 : 0),
                    .is_large = field.flag("large", false),
                    .may_overlap = field.flag("overlap", false)};
  const Field aliases = field["aliases"], options = field["options"];
  for (int position = 0; position < aliases.size(); ++position) {
    const Field pair = aliases[position];
    code.aliases.emplace_back(pair[pair.size(2, 2) - 2].text(), pair[1].text());
  }
  for (int position = 0; position < options.size(); ++position) code.options.push_back(options[position].text());
  return code;
}

ManifestEntry entry_in(const Field& entry, std::int64_t version) {
  if (entry.has("code")) {
    entry.allow_only({"code"});
    return code_in(entry["code"]);
  }
  entry.allow_only({"fuse", "use_tensorcore", "program"});
  return RecordedProgram{program_in(entry["program"], version), entry.flag("fuse", true),
                         entry.flag("use_tensorcore", false)};
}

std::vector<ManifestEntry> entries_in(std::string_view text, const std::filesystem::path& path) {
  try {
    const Json json = parse_json(text);
    const Field document(json);
    if (!json.is_object() || !document.has("format") || document["format"].text() != kFormat) {
      document.refuse(
          fmt::format(R"(not a manifest from JUTE_RECORD or jt.record, which has "format": "{}")", kFormat));
    }
    const std::int64_t version = document["version"].integer(1);
    if (version > kManifestVersion) {
      document["version"].refuse(
          fmt::format("{} needs a newer jute; this one reads up to {}", version, kManifestVersion));
    }
    document.allow_only({"format", "version", "entries"});
    const Field listed = document["entries"];
    std::vector<ManifestEntry> entries;
    entries.reserve(listed.size());
    for (int position = 0; position < listed.size(); ++position) entries.push_back(entry_in(listed[position], version));
    return entries;
  } catch (const ValueError& error) {
    throw ValueError(fmt::format("{}: {}", path.native(), error.what()));
  }
}

bool has_our_layout(std::string_view text) { return text.starts_with(kHead) && text.ends_with(kTail); }

/// Adds `entry` to the manifest `text` unless it is there, and returns whether it was new.
bool append(std::string& text, std::string_view entry) {
  if (text.find(entry) != std::string::npos) return false;
  const std::size_t end = text.size() - kTail.size();
  const bool is_first = text[text.find_last_not_of(" \t\r\n", end)] == '[';
  text.insert(end, fmt::format("{}\n{}", is_first ? "" : ",", entry));
  return true;
}

std::string empty_manifest() { return fmt::format("{}{}", kHead, kTail); }

}  // namespace

Json parse_json(std::string_view text) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    throw ValueError("line 1: the file is UTF-16; save it as UTF-8");
  }
  check_nesting(text);
  try {
    return Json::parse(text);
  } catch (const Json::exception& error) {
    // The library begins with its own name for the error, and ends with the token, which can be most of the file.
    const std::string_view message = error.what();
    const std::size_t start = message.find("] ") + 2;
    throw ValueError(std::string(message.substr(start, message.find("; last read") - start)));
  }
}

std::vector<ManifestEntry> read_manifest(const std::filesystem::path& path) {
  return entries_in(cache::read_file(path, kMaxBytes), path);
}

void open_manifest(const std::filesystem::path& path) {
  cache::edit_file(path, empty_manifest(), kMaxBytes, [&](const std::string& text) {
    entries_in(text, path);
    return false;
  });
}

std::string to_json(const ManifestEntry& entry) {
  Json json;
  if (const auto* recorded = std::get_if<RecordedProgram>(&entry)) {
    if (!recorded->fuse) json["fuse"] = false;
    if (recorded->use_tensorcore) json["use_tensorcore"] = true;
    json["program"] = json_of(recorded->program);
  } else {
    json["code"] = json_of(std::get<CustomKernel>(entry));
  }
  return json.dump();
}

void add_to_manifest(const std::filesystem::path& path, std::string_view entry) {
  try {
    entry_in(Field(parse_json(entry)), kManifestVersion);
  } catch (const ValueError& error) {
    throw InternalError(fmt::format("an entry would make its manifest unreadable: {}", error.what()));
  }
  cache::edit_file(path, empty_manifest(), kMaxBytes, [&](std::string& text) {
    if (!has_our_layout(text)) {
      const std::vector<ManifestEntry> entries = entries_in(text, path);
      text = empty_manifest();
      for (const ManifestEntry& earlier : entries) append(text, to_json(earlier));
    }
    return append(text, entry);
  });
}

std::string Field::path() const {
  if (parent_ == nullptr) return "";
  const std::string outer = parent_->path();
  if (key_.empty()) return fmt::format("{}[{}]", outer, position_);
  return fmt::format("{}{}{}", outer, outer.empty() ? "" : ".", key_);
}

void Field::refuse(std::string_view why) const {
  throw ValueError(fmt::format("{}: {}", parent_ == nullptr ? "top level" : path(), why));
}

bool Field::has(std::string_view key) const {
  if (!json_.is_object()) refuse(fmt::format("expected an object, but found {}", json_.type_name()));
  return json_.contains(key);
}

void Field::allow_only(std::initializer_list<std::string_view> keys) const {
  if (!json_.is_object()) refuse(fmt::format("expected an object, but found {}", json_.type_name()));
  for (const auto& [key, value] : json_.get_ref<const Json::object_t&>()) {
    if (std::ranges::find(keys, key) != keys.end()) continue;
    refuse(fmt::format("unknown key \"{:.40}\"; expected {}", key, fmt::join(keys, ", ")));
  }
}

Field Field::operator[](std::string_view key) const& {
  if (!has(key)) refuse(fmt::format("\"{}\" is missing", key));
  return {*json_.find(key), *this, key, 0};
}

bool Field::flag(std::string_view key, bool otherwise) const {
  if (!has(key)) return otherwise;
  const Field field = (*this)[key];
  if (!field.json_.is_boolean()) field.refuse("expected true or false");
  return field.json_.get<bool>();
}

int Field::size(int least, int most) const {
  if (!json_.is_array()) refuse(fmt::format("expected an array, but found {}", json_.type_name()));
  const auto count = static_cast<int>(json_.size());
  if (count < least) refuse(fmt::format("has {} items; expected at least {}", count, least));
  if (count > most) refuse(fmt::format("has {} items; expected at most {}", count, most));
  return count;
}

Field Field::operator[](int position) const& { return {json_.at(position), *this, "", position}; }

std::int64_t Field::integer(std::int64_t least, std::int64_t most) const {
  if (!json_.is_number_integer()) {
    refuse(fmt::format("expected an integer, but found {}", is_number() ? json_.dump() : json_.type_name()));
  }
  const auto value = json_.get<std::int64_t>();
  if (value < least || value > most || (json_.is_number_unsigned() && value < 0)) {
    refuse(fmt::format("{} is out of range; expected {} to {}", json_.dump(), least, most));
  }
  return value;
}

double Field::number() const {
  if (!is_number()) refuse(fmt::format("expected a number, but found {}", json_.type_name()));
  return json_.get<double>();
}

const std::string& Field::text() const {
  if (!json_.is_string()) refuse(fmt::format("expected a string, but found {}", json_.type_name()));
  return json_.get_ref<const std::string&>();
}

}  // namespace jute::jit
