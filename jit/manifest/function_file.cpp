#include "jit/manifest/function_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <stdexcept>

#include "cache/bundle.h"
#include "cache/mapping.h"
#include "jit/ir/error.h"
#include "jit/manifest/json.h"

namespace jute::jit {
namespace {

using Type = FunctionFile::Type;
using Variant = FunctionFile::Variant;

constexpr std::string_view kSignature = "jute function\n";
constexpr int kVersion = 1;
/// The version of the manifest whose Programs this version of the file has.
constexpr int kProgramVersion = 2;

/// Numbers the blobs of a file. The first is left for the JSON.
class BlobList {
 public:
  std::size_t add(std::string_view blob) {
    const auto [entry, is_new] = numbers_.try_emplace(cache::key_of({blob}), blobs.size());
    if (is_new) blobs.push_back(blob);
    return entry->second;
  }

  std::vector<std::string_view> blobs{""};

 private:
  std::map<cache::Key, std::size_t> numbers_;
};

Json json_of(const Type& type) {
  return {{"dtype", name_of(type.dtype)}, {"shape", Json::array_t(type.shape.begin(), type.shape.end())}};
}

Json json_of(const std::vector<Type>& types) {
  Json list = Json::array();
  for (const Type& type : types) list.push_back(json_of(type));
  return list;
}

Json json_of(const Variant& variant) {
  const Routine& routine = variant.routine;
  Json firsts = Json::array(), checks = Json::array();
  for (const Value& value : routine.program.values) firsts.push_back(value.first_argument);
  for (const auto& [id, name] : routine.checks) checks.push_back({{"value", id}, {"name", name}});
  return {{"arguments", json_of(variant.arguments)},
          {"results", json_of(variant.results)},
          {"reads", variant.reads},
          {"writes", variant.writes},
          {"note", variant.note},
          {"program", jit::json_of(routine.program)},
          {"inputs", routine.inputs},
          {"outputs", routine.outputs},
          {"words", routine.arguments},
          {"first_words", firsts},
          {"seeds", routine.seeds},
          {"draw_numbers", routine.draw_numbers},
          {"draws", routine.draws},
          {"checks", checks}};
}

/// Returns `read` of each element of `list`.
auto each_in(const Field& list, const auto& read) {
  std::vector<decltype(read(list))> items;
  items.reserve(list.size());
  for (int position = 0; position < list.size(); ++position) items.push_back(read(list[position]));
  return items;
}

std::vector<int> positions_in(const Field& list, std::size_t count, int least = 0) {
  return each_in(list, [&](const Field& item) {
    return static_cast<int>(item.integer(least, static_cast<std::int64_t>(count) - 1));
  });
}

Type type_in(const Field& field) {
  field.allow_only({"dtype", "shape", "blob"});
  const std::optional<Dtype> dtype = dtype_named(field["dtype"].text());
  if (!dtype) field["dtype"].refuse("expected a dtype");
  const Field sizes = field["shape"];
  Shape shape;
  std::int64_t room = kMaxElements;
  for (int axis = 0; axis < sizes.size(0, kMaxRank); ++axis) {
    shape.push_back(sizes[axis].integer(0, room));
    room /= std::max<std::int64_t>(shape.back(), 1);
  }
  return {*dtype, shape};
}

std::int64_t bytes_of(const auto& tensor) { return tensor.shape.numel() * size_of(tensor.dtype); }

Routine routine_in(const Field& field) {
  std::vector<int> word_counts;
  Routine routine{.program = program_in(field["program"], kProgramVersion, &word_counts),
                  .arguments = each_in(field["words"], [](const Field& word) { return word.integer(); })};
  const auto values = static_cast<std::size_t>(routine.program.size());
  const Field firsts = field["first_words"];
  for (ValueId id = 0; id < firsts.size(routine.program.size(), routine.program.size()); ++id) {
    const std::int64_t last = std::ssize(routine.arguments) - word_counts[id];
    routine.program[id].first_argument = static_cast<int>(firsts[id].integer(0, last));
  }
  routine.inputs = positions_in(field["inputs"], values, Routine::kUnused);
  routine.outputs = positions_in(field["outputs"], values);
  routine.seeds = positions_in(field["seeds"], routine.arguments.size());
  routine.draw_numbers = positions_in(field["draw_numbers"], routine.arguments.size());
  routine.draws = static_cast<int>(field["draws"].integer(0, INT32_MAX));
  const Field checks = field["checks"];
  for (int position = 0; position < checks.size(); ++position) {
    const Field check = checks[position];
    routine.checks.emplace(check["value"].integer(0, routine.program.size() - 1), check["name"].text());
  }

  std::vector<int> uses_as_input(values);
  for (const ValueId id : routine.inputs) {
    if (id != Routine::kUnused) ++uses_as_input[id];
  }
  for (ValueId id = 0; id < routine.program.size(); ++id) {
    const Value& value = routine.program[id];
    if (uses_as_input[id] != (value.kind() == Kind::buffer ? 1 : 0))
      field["inputs"].refuse("expected each buffer once");
    if ((value.operation.prim == Prim::checked_index) != routine.checks.contains(id)) {
      checks.refuse("expected each checked index");
    }
  }
  return routine;
}

Variant variant_in(const Field& field, const std::vector<FunctionFile::Tensor>& tensors) {
  field.allow_only({"arguments", "results", "reads", "writes", "note", "program", "inputs", "outputs", "words",
                    "first_words", "seeds", "draw_numbers", "draws", "checks"});
  Variant variant{.arguments = each_in(field["arguments"], type_in),
                  .results = each_in(field["results"], type_in),
                  .reads = positions_in(field["reads"], tensors.size()),
                  .writes = positions_in(field["writes"], tensors.size()),
                  .routine = routine_in(field),
                  .note = field["note"].text()};
  const Program& program = variant.routine.program;
  const auto require_fit = [&](std::string_view key, const std::vector<ValueId>& ids, std::vector<Type> types,
                               const std::vector<int>& stored, const auto& must_be_kept) {
    for (const int tensor : stored) types.push_back(tensors[tensor].type);
    if (ids.size() != types.size()) field[key].refuse(fmt::format("expected {} of them", types.size()));
    for (std::size_t k = 0; k < ids.size(); ++k) {
      if (ids[k] == Routine::kUnused) continue;
      const Value& value = program[ids[k]];
      if (bytes_of(value) != bytes_of(types[k]) || (!value.kept && must_be_kept(k))) {
        field[key].refuse(fmt::format("entry {} does not fit its tensor", k));
      }
    }
  };
  require_fit("inputs", variant.routine.inputs, variant.arguments, variant.reads, [&](std::size_t k) {
    const std::size_t given = variant.arguments.size();
    return k < given || std::ranges::count(variant.writes, variant.reads[k - given]) == 0;
  });
  require_fit("outputs", variant.routine.outputs, variant.results, variant.writes, [](std::size_t) { return true; });
  return variant;
}

cache::Key key_in(const Field& field) {
  constexpr std::size_t kDigits = 16;
  const std::string& text = field.text();
  cache::Key key{};
  if (text.size() == 2 * kDigits) {
    std::from_chars(text.data(), text.data() + kDigits, key.high, 16);
    std::from_chars(text.data() + kDigits, text.data() + text.size(), key.low, 16);
  }
  if (cache::to_string(key) != text) field.refuse("expected 32 hexadecimal digits");
  return key;
}

}  // namespace

std::string to_string(std::span<const Type> types) {
  std::string text;
  for (const auto& [dtype, shape] : types) {
    text += fmt::format("{}{}{}", text.empty() ? "" : ", ", name_of(dtype), jute::to_string(shape));
  }
  return "(" + text + ")";
}

FunctionFile function_in(std::span<const std::string_view> blobs) {
  const Json json = parse_json(blobs.empty() ? "" : blobs[0]);
  const Field document(json);
  const std::int64_t version = document["version"].integer(1);
  if (version > kVersion) {
    document["version"].refuse(fmt::format("{} needs a newer jute; this one reads up to {}", version, kVersion));
  }
  document.allow_only({"version", "use_tensorcore", "tensors", "variants", "targets"});
  const auto blob_of = [&](const Field& owner) { return blobs[owner["blob"].integer(1, std::ssize(blobs) - 1)]; };

  FunctionFile file{.use_tensorcore = document.flag("use_tensorcore", false)};
  file.tensors = each_in(document["tensors"], [&](const Field& field) {
    FunctionFile::Tensor tensor{type_in(field), blob_of(field)};
    if (std::ssize(tensor.bytes) != bytes_of(tensor.type)) field.refuse("its blob has another size");
    return tensor;
  });
  file.variants = each_in(document["variants"], [&](const Field& field) { return variant_in(field, file.tensors); });
  const auto targets = each_in(document["targets"], [&](const Field& target) {
    target.allow_only({"name", "kernels"});
    const auto kernels = each_in(target["kernels"], [&](const Field& kernel) {
      kernel.allow_only({"key", "blob"});
      return std::pair(key_in(kernel["key"]), blob_of(kernel));
    });
    return std::pair(target["name"].text(), FunctionFile::Kernels(kernels.begin(), kernels.end()));
  });
  file.kernels = {targets.begin(), targets.end()};
  return file;
}

FunctionFile read_function(const std::filesystem::path& path) {
  const auto mapping = std::make_shared<const cache::Mapping>(path, cache::Guard::if_possible);
  if (!mapping->bytes().starts_with(kSignature.substr(0, mapping->bytes().size()))) {
    throw ValueError(fmt::format("{} is not a function from jt.export", path.native()));
  }
  std::vector<std::string_view> blobs;
  try {
    blobs = cache::blobs_of(mapping->bytes(), kSignature);
  } catch (const std::invalid_argument& error) {
    throw ValueError(fmt::format("{} {}", path.native(), error.what()));
  }
  try {
    FunctionFile file = function_in(blobs);
    file.owners.push_back(mapping);
    return file;
  } catch (const ValueError& error) {
    throw ValueError(fmt::format("{}: {}", path.native(), error.what()));
  }
}

void write_function(const std::filesystem::path& path, const FunctionFile& file) {
  BlobList list;
  Json tensors = Json::array(), variants = Json::array(), targets = Json::array();
  for (const auto& [type, bytes] : file.tensors) tensors.emplace_back(json_of(type))["blob"] = list.add(bytes);
  for (const Variant& variant : file.variants) variants.push_back(json_of(variant));
  for (const auto& [name, kernels] : file.kernels) {
    Json listed = Json::array();
    for (const auto& [key, binary] : kernels) {
      listed.push_back({{"key", cache::to_string(key)}, {"blob", list.add(binary)}});
    }
    targets.push_back({{"name", name}, {"kernels", listed}});
  }
  const std::string index = Json{
      {"version", kVersion},
      {"use_tensorcore", file.use_tensorcore},
      {"tensors", tensors},
      {"variants", variants},
      {"targets", targets}}.dump();
  list.blobs[0] = index;
  cache::write_bundle(path, kSignature, list.blobs);
}

}  // namespace jute::jit
