#include "jit/manifest/other_lengths.h"

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "jit/ir/error.h"
#include "jit/ir/size_classes.h"
#include "jit/manifest/json.h"

namespace jute::jit {
namespace {

using Sizes = std::vector<std::int64_t>;

/// Each tiny length; short ones that fill vectors, and that leave most lanes idle; and long ones.
constexpr std::int64_t kLengths[] = {1, 2, 3, 4, 5, 8, 9, 12, 16, 17, 24, 32, 33, 48, 63, 64, 256, 4096};
static_assert(kTinyExtent == 4 && kLongExtent == 64);

/// Every pair of a form's Programs is compared, so only its first few count.
constexpr std::size_t kMostCompared = 32;

/// Calls `visit` with each number in a Program's JSON that may depend on a length, and whether it is part of a shape.
void each_size(Json& json, const std::function<void(Json& size, bool is_shape)>& visit, bool is_shape = false) {
  static const std::set<std::string, std::less<>> kFixed = {"operands", "axes",   "coordinate", "offset",   "data",
                                                            "scale",    "stride", "padding",    "dilation", "groups"};
  if (json.is_number_integer()) return visit(json, is_shape);
  if (!json.is_structured()) return;
  for (auto item = json.begin(); item != json.end(); ++item) {
    if (json.is_array()) {
      each_size(*item, visit, is_shape);
    } else if (!kFixed.contains(item.key())) {
      each_size(*item, visit, item.key() == "shape");
    }
  }
}

/// Programs that are equal but for their sizes.
struct Form {
  const RecordedProgram* first = nullptr;
  std::vector<bool> is_shape;
  std::vector<Sizes> members;
};

/// A size as a function of the length, or of its square.
struct Law {
  std::int64_t constant, factor;
  bool is_square = false;

  [[nodiscard]] std::int64_t at(std::int64_t length) const {
    return constant + (factor * length * (is_square ? length : 1));
  }
};

/// Returns the simplest Law that gives `size` at `length` and `other_size` at `other_length`.
std::optional<Law> law_of(std::int64_t length, std::int64_t size, std::int64_t other_length, std::int64_t other_size) {
  if (size == other_size) return Law{size, 0};
  // Nothing below can overflow within these bounds.
  if (std::max(length, other_length) > 1 << 16 || std::min(size, other_size) < -kLargestNarrow ||
      std::max(size, other_size) > kLargestNarrow) {
    return std::nullopt;
  }
  const std::int64_t slope = (other_size - size) / (other_length - length);
  // A line passes through any two squares too, so the square comes first.
  for (const Law law : {Law{0, size / length / length, true}, Law{size - (slope * length), slope}}) {
    if (law.at(length) == size && law.at(other_length) == other_size) return law;
  }
  return std::nullopt;
}

/// Returns a Law for each size, or none unless one length explains all that differs between `a` and `b`.
std::vector<Law> laws_of(const Sizes& a, const Sizes& b, const std::vector<bool>& is_shape) {
  std::optional<std::size_t> length;  // It is the smallest axis that differs.
  for (std::size_t k = 0; k < a.size(); ++k) {
    if (is_shape[k] && a[k] != b[k] && a[k] > 0 && b[k] > 0 && (!length || a[k] < a[*length])) length = k;
  }
  std::vector<Law> laws;
  for (std::size_t k = 0; length && k < a.size(); ++k) {
    const std::optional<Law> law = law_of(a[*length], a[k], b[*length], b[k]);
    if (!law) return {};
    laws.push_back(*law);
  }
  return laws;
}

/// Returns what two pairs of Programs have in common if they lead to the same kernels.
Sizes class_of(const Sizes& a, const Sizes& b) {
  Sizes classes;
  for (std::size_t k = 0; k < a.size(); ++k) {
    classes.push_back(a[k] == b[k] ? std::clamp<std::int64_t>(a[k], 0, kTinyExtent + 1) : -1);
  }
  return classes;
}

/// Returns nothing if the Program makes no sense at this length.
std::optional<RecordedProgram> at_length(const RecordedProgram& model, std::span<const Law> laws, std::int64_t length) {
  Json json = json_of(model.program);
  auto law = laws.begin();
  each_size(json, [&](Json& size, bool /*is_shape*/) { size = law++->at(length); });
  try {
    return RecordedProgram{program_in(Field(json), kManifestVersion), model.fuse, model.use_tensorcore};
  } catch (const ValueError&) {
    return std::nullopt;
  }
}

}  // namespace

std::vector<RecordedProgram> at_other_lengths(std::span<const ManifestEntry* const> recorded) {
  std::map<std::string, Form> forms;
  for (const ManifestEntry* entry : recorded) {
    const auto* program = std::get_if<RecordedProgram>(entry);
    if (program == nullptr) continue;
    Json json = json_of(program->program);
    Sizes sizes;
    std::vector<bool> is_shape;
    each_size(json, [&](Json& size, bool is_axis) {
      sizes.push_back(std::exchange(size, 0).get<std::int64_t>());
      is_shape.push_back(is_axis);
    });
    const std::string key = Json::array({program->fuse, program->use_tensorcore, std::move(json)}).dump();
    Form& form = forms.try_emplace(key, Form{program, std::move(is_shape), {}}).first->second;
    if (form.members.size() < kMostCompared) form.members.push_back(std::move(sizes));
  }

  std::vector<RecordedProgram> inferred;
  for (const auto& [key, form] : forms) {
    std::set<Sizes> done;
    for (std::size_t later = 1; later < form.members.size(); ++later) {
      for (const Sizes& a : std::span(form.members).first(later)) {
        const Sizes& b = form.members[later];
        const std::vector<Law> laws = laws_of(a, b, form.is_shape);
        if (laws.empty() || !done.insert(class_of(a, b)).second) continue;
        for (const std::int64_t length : kLengths) {
          if (auto program = at_length(*form.first, laws, length)) inferred.push_back(std::move(*program));
        }
      }
    }
  }
  return inferred;
}

}  // namespace jute::jit
