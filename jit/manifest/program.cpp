// A Program as a JSON array of its values. Reading checks everything, since the planner assumes that contracts hold.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "jit/ir/contracts.h"
#include "jit/ir/enum_table.h"
#include "jit/ir/narrow_product.h"
#include "jit/manifest/json.h"

namespace jute::jit {
namespace {

constexpr int kMostOperands = 4096;
constexpr int kMostOffsets = 4096;
constexpr int kMostTerms = 4096;

template <class Enum>
struct Named {
  Enum id;
  std::string_view name;
};

constexpr Named<Atom::Kind> kAtomKinds[] = {
    {Atom::Kind::coordinate, "coordinate"}, {Atom::Kind::offset, "offset"},       {Atom::Kind::data, "data"},
    {Atom::Kind::quotient, "quotient"},     {Atom::Kind::remainder, "remainder"},
};
static_assert(has_a_row_for_each_enumerator<kAtomKinds>());

constexpr Named<Masking> kMaskings[] = {{Masking::hides, "hides"}, {Masking::adds, "adds"}, {Masking::fills, "fills"}};
static_assert(has_a_row_for_each_enumerator<kMaskings>());

template <class Numbers>
Json array_of(const Numbers& numbers) {
  return Json::array_t(numbers.begin(), numbers.end());
}

/// An Index is an array of its terms, and then its constant.
Json json_of(const Index& index) {
  Json sum = Json::array();
  for (const auto& [atom, factor] : index.terms()) {
    Json& term = sum.emplace_back();
    const std::string name(row_in(kAtomKinds, atom.kind).name);
    if (atom.inner) {
      term[name] = json_of(*atom.inner);
      term["by"] = atom.id;
    } else {
      term[name] = atom.id;
      if (atom.range.low > -Range::kUnbounded) term["from"] = atom.range.low;
      if (atom.range.high < Range::kUnbounded) term["to"] = atom.range.high;
    }
    if (factor != 1) term["times"] = factor;
  }
  if (index.constant() != 0) sum.push_back(index.constant());
  return sum;
}

void add_detail(Json& json, const Operation& operation) {
  if (info_of(operation.kind).detail == DetailType::map) {
    json["point"] = Json::array();
    for (const Index& index : operation.map().point) json["point"].push_back(json_of(index));
    for (const auto& [index, extent] : operation.map().bounds) {
      Json& bound = json["bounds"].emplace_back();
      bound["index"] = json_of(index);
      bound["extent"] = extent;
    }
  } else if (info_of(operation.kind).detail == DetailType::convolution) {
    const Convolution& window = operation.convolution();
    json["stride"] = array_of(window.stride);
    json["padding"] = array_of(window.padding);
    json["dilation"] = array_of(window.dilation);
    json["groups"] = window.groups;
  } else if (info_of(operation.kind).detail == DetailType::attention) {
    const auto [scale, causal, masking] = operation.attention();
    json["scale"] = std::isfinite(scale) ? Json(scale) : Json(fmt::format("{}", scale));
    json["causal"] = causal;
    if (masking != Masking::hides) json["masking"] = row_in(kMaskings, masking).name;
  }
}

Json json_of(const Value& value) {
  const Operation& operation = value.operation;
  Json json;
  json["kind"] = name_of(value.kind());
  if (value.kind() == Kind::elementwise) json["primitive"] = primitive(operation.prim).name;
  if (may_round_left(operation)) json["rounds"] = true;
  if (info_of(value.kind()).has_combine) json["combine"] = name_of(operation.combine);
  json["dtype"] = name_of(value.dtype);
  json["shape"] = array_of(value.shape);
  if (!value.operands.empty()) json["operands"] = array_of(value.operands);
  if (value.kind() == Kind::coordinate || value.kind() == Kind::reduce) json["axes"] = Json::array();
  for (int axis = 0; axis < kMaxRank; ++axis) {
    if (operation.axes.has(axis)) json["axes"].push_back(axis);
  }
  add_detail(json, operation);
  if (value.kept) json["kept"] = true;
  return json;
}

/// Returns the `id` of the row of `table` that `field` names.
template <class Table>
auto named(const Field& field, std::string_view what, const Table& table) {
  for (const auto& row : table) {
    if (row.name == field.text()) return row.id;
  }
  field.refuse(fmt::format("this version of jute knows no {} \"{:.40}\"", what, field.text()));
}

/// Only a buffer may have a size of 0, since an empty value is never computed.
Shape shape_in(const Field& sizes, Kind kind) {
  Shape shape;
  std::int64_t room = kMaxElements;
  for (int axis = 0; axis < sizes.size(1, kMaxRank); ++axis) {
    shape.push_back(sizes[axis].integer(kind == Kind::buffer ? 0 : 1, room));
    room /= std::max<std::int64_t>(shape.back(), 1);
  }
  return shape;
}

/// Reads the indices of one map.
class IndexReader {
 public:
  IndexReader(const Shape& loop, int data_operands) : loop_(loop), data_operands_(data_operands) {}

  Index read(const Field& sum) {
    Index index;
    for (int position = 0; position < sum.size(0, kMostTerms); ++position) {
      const Field term = sum[position];
      index += term.is_number() ? term.integer() : atom_in(term) * (term.has("times") ? term["times"].integer() : 1);
    }
    return index;
  }

  /// How many arguments the indices so far take.
  [[nodiscard]] int offsets() const { return offsets_; }

 private:
  Index atom_in(const Field& term) {
    for (const std::string_view name : {"quotient", "remainder"}) {
      if (!term.has(name)) continue;
      term.allow_only({name, "by", "times"});
      const Index dividend = read(term[name]);
      const std::int64_t divisor = term["by"].integer(1);
      return name == "quotient" ? floor_div(dividend, divisor) : floor_mod(dividend, divisor);
    }
    const auto range_within = [&](std::string_view name, Range widest) {
      term.allow_only({name, "from", "to", "times"});
      if (term.has("from")) widest.low = term["from"].integer(widest.low, widest.high);
      if (term.has("to")) widest.high = term["to"].integer(widest.low, widest.high);
      return widest;
    };
    if (term.has("offset")) {
      const auto argument = static_cast<int>(term["offset"].integer(0, kMostOffsets));
      offsets_ = std::max(offsets_, argument + 1);
      return Index::offset(argument, range_within("offset", {}));
    }
    if (term.has("data")) {
      return Index::data(static_cast<int>(term["data"].integer(0, data_operands_ - 1)), range_within("data", {}));
    }
    const std::int64_t axis = term["coordinate"].integer(0, loop_.rank() - 1);
    return Index(Atom{Atom::Kind::coordinate, axis, range_within("coordinate", {0, kMaxElements}), nullptr});
  }

  const Shape& loop_;
  int data_operands_;
  int offsets_ = 0;
};

IndexMap map_in(const Field& field, IndexReader& indices) {
  IndexMap map;
  const Field point = field["point"];
  for (int axis = 0; axis < point.size(1, kMaxRank); ++axis) map.point.push_back(indices.read(point[axis]));
  if (!field.has("bounds")) return map;
  const Field bounds = field["bounds"];
  for (int position = 0; position < bounds.size(0, kMostTerms); ++position) {
    const Field bound = bounds[position];
    bound.allow_only({"index", "extent"});
    map.bounds.push_back({indices.read(bound["index"]), bound["extent"].integer(0)});
  }
  return map;
}

Convolution convolution_in(const Field& field) {
  const auto three = [&](std::string_view key, std::int64_t least) {
    const Field sizes = field[key];
    std::array<std::int64_t, 3> numbers{};
    for (int axis = 0; axis < sizes.size(3, 3); ++axis) numbers[axis] = sizes[axis].integer(least, kMaxElements);
    return numbers;
  };
  return {three("stride", 1), three("padding", -kMaxElements), three("dilation", 1),
          field["groups"].integer(1, kMaxElements)};
}

Attention attention_in(const Field& field) {
  const Field scale = field["scale"];
  double number = scale.is_number() ? scale.number() : std::strtod(scale.text().c_str(), nullptr);
  if (!scale.is_number() && std::isfinite(number)) scale.refuse(R"(expected a number, "inf", "-inf" or "nan")");
  return {number, field.flag("causal", false),
          field.has("masking") ? named(field["masking"], "masking", kMaskings) : Masking::hides};
}

/// In version 1 of the format, attention has one statistic for each query, and not two. A gradient gets its statistics
/// from a new buffer, whose shape is all that its kernels depend on.
void migrate_attention_from_version_1(Value& value, Program& program) {
  const Shape query = program[value.operands[0]].shape;
  if (query.rank() != 4 || value.shape.rank() != 1) return;
  if (value.kind() == Kind::attention) {
    value.shape[0] += query.product(0, 3);
  } else if (value.operands.size() > 4) {
    value.operands[4] = program.size();
    program.values.push_back({.dtype = value.dtype, .shape = {query[0], query[1], query[2], 2}});
  }
}

/// Reads the value that follows those of `program`, and counts its `arguments`. `ids` has the id in `program` of
/// each earlier value of the file.
Value value_in(const Field& field, const Program& program, const std::vector<ValueId>& ids, int& arguments) {
  field.allow_only({"kind", "primitive", "combine", "dtype", "shape", "operands", "axes", "point", "bounds", "stride",
                    "padding", "dilation", "groups", "scale", "causal", "masking", "rounds", "kept"});
  const Kind kind = named(field["kind"], "kind", kKinds);
  Value value{.operation = {.kind = kind},
              .dtype = named(field["dtype"], "dtype", kDtypes),
              .shape = shape_in(field["shape"], kind),
              .first_argument = arguments,
              .kept = field.flag("kept", false)};
  if (!info_of(kind).is_leaf || field.has("operands")) {
    const Field operands = field["operands"];
    for (int position = 0; position < operands.size(1, kMostOperands); ++position) {
      const std::int64_t id = operands[position].integer(0);
      if (id >= std::ssize(ids)) operands[position].refuse("an operand must come before its user");
      value.operands.push_back(ids[id]);
    }
  }

  Operation& operation = value.operation;
  if (kind == Kind::scalar) ++arguments;
  if (kind == Kind::elementwise) {
    operation.prim = named(field["primitive"], "primitive", kPrimitives);
  }
  if (kind == Kind::matmul && field.flag("rounds", false)) operation = rounding_matmul();
  if (info_of(kind).has_combine) operation.combine = named(field["combine"], "combine", kCombines);
  if (kind == Kind::coordinate || kind == Kind::reduce) {
    const Field axes = field["axes"];
    const int rank = (kind == Kind::reduce ? program[value.operands[0]] : value).shape.rank();
    for (int i = 0; i < axes.size(); ++i) operation.axes.add(static_cast<int>(axes[i].integer(0, rank - 1)));
  } else if (info_of(kind).detail == DetailType::map) {
    IndexReader indices((kind == Kind::reindex ? value : program[value.operands[0]]).shape, value.operands.size() - 2);
    operation.detail = std::make_shared<const Detail>(map_in(field, indices));
    arguments += indices.offsets();
  } else if (info_of(kind).detail == DetailType::convolution) {
    operation.detail = std::make_shared<const Detail>(convolution_in(field));
  } else if (info_of(kind).detail == DetailType::attention) {
    operation.detail = std::make_shared<const Detail>(attention_in(field));
  }
  return value;
}

}  // namespace

Json json_of(const Program& program) {
  Json values = Json::array();
  for (const Value& value : program.values) values.push_back(json_of(value));
  return values;
}

Program program_in(const Field& values, std::int64_t version, std::vector<int>* argument_counts) {
  Program program;
  int arguments = 0;
  std::vector<ValueId> ids;
  for (int position = 0; position < values.size(); ++position) {
    Value value = value_in(values[position], program, ids, arguments);
    if (argument_counts != nullptr) argument_counts->push_back(arguments - value.first_argument);
    if (version == 1 && info_of(value.kind()).detail == DetailType::attention)
      migrate_attention_from_version_1(value, program);
    const ValueId id = ids.emplace_back(program.size());
    program.values.push_back(std::move(value));
    // A manifest holds the Program of each wave, so no opaque node fits into it.
    if (program[id].kind() == Kind::opaque || !keeps_its_contract(program, program[id])) {
      values[position].refuse(
          fmt::format("its operands, dtype and shape do not fit together: {}", to_string(program, id)));
    }
  }
  return program;
}

}  // namespace jute::jit
