#include "jit/ir/index.h"

#include <fmt/core.h>

#include <algorithm>
#include <compare>
#include <numeric>
#include <optional>

namespace jute {
namespace {

using Wide = __int128;

std::int64_t wrap(Wide value) { return static_cast<std::int64_t>(value); }

std::int64_t divide_down(std::int64_t a, std::int64_t divisor) { return (a / divisor) - (a % divisor < 0 ? 1 : 0); }

/// Returns the quotient by `divisor`, if it is the same for every value of `range`.
std::optional<std::int64_t> only_quotient(Range range, std::int64_t divisor) {
  const std::int64_t quotient = divide_down(range.low, divisor);
  if (!range.bounded() || quotient != divide_down(range.high, divisor)) return std::nullopt;
  return quotient;
}

char sign_of(Atom::Kind kind) {
  switch (kind) {
    case Atom::Kind::coordinate: return 'i';
    case Atom::Kind::offset: return 'p';
    case Atom::Kind::data: return 'd';
    case Atom::Kind::quotient: return '/';
    case Atom::Kind::remainder: return '%';
  }
  return '?';
}

/// A total order, by which terms are sorted so that equal sums look alike. Any total order would do.
std::strong_ordering compare(const Index& a, const Index& b);

std::strong_ordering compare(const Atom& a, const Atom& b) {
  if (a.kind != b.kind) return a.kind <=> b.kind;
  if (a.inner != b.inner) {
    if (const auto order = compare(*a.inner, *b.inner); order != 0) return order;
  }
  return a.id <=> b.id;
}

std::strong_ordering compare(const Index& a, const Index& b) {
  const auto order = std::lexicographical_compare_three_way(a.terms().begin(), a.terms().end(), b.terms().begin(),
                                                            b.terms().end(), [](const Term& x, const Term& y) {
                                                              const auto atoms = compare(x.atom, y.atom);
                                                              return atoms != 0 ? atoms : x.factor <=> y.factor;
                                                            });
  return order != 0 ? order : a.constant() <=> b.constant();
}

}  // namespace

/// The rewrite rules. Each shows its algebra.
struct IndexAlgebra {
  /// x = unit * high + low.
  struct Digits {
    Index high, low;
  };

  static Digits split(const Index& x, std::int64_t unit) {
    Digits digits{divide_down(x.constant_, unit), 0};
    digits.low.constant_ = x.constant_ - digits.high.constant_ * unit;
    for (const Term& term : x.terms_) {
      if (term.factor % unit == 0) {
        digits.high.terms_.push_back({term.atom, term.factor / unit});
      } else {
        digits.low.terms_.push_back(term);
      }
    }
    return digits;
  }

  /// Finds a proper factor `unit` of `divisor` with x = unit * high + low and 0 <= low < unit.
  static std::optional<std::pair<std::int64_t, Digits>> split_by_a_factor(const Index& x, std::int64_t divisor) {
    for (const Term& term : x.terms_) {
      const std::int64_t unit = std::gcd(term.factor, divisor);
      if (unit == 1 || unit == divisor) continue;
      const Digits digits = split(x, unit);
      if (const auto carry = only_quotient(digits.low.range(), unit)) {
        return std::pair{unit, Digits{digits.high + *carry, digits.low - *carry * unit}};
      }
    }
    return std::nullopt;
  }

  static Index quotient(const Index& x, std::int64_t c) {
    // (c*a + b) / c = a + b/c
    const auto [whole, rest] = split(x, c);
    const Range range = rest.range();
    if (const auto only = only_quotient(range, c)) return whole + *only;
    // (u*a + b) / (u*k) = a/k, when 0 <= b < u
    if (const auto found = split_by_a_factor(rest, c)) return whole + floor_div(found->second.high, c / found->first);
    for (const auto& [atom, factor] : rest.terms_) {
      if (factor != 1 || !atom.inner) continue;
      // (y/d + b) / c = (y + b*d) / (d*c)
      if (atom.kind == Atom::Kind::quotient && Wide{atom.id} * c < Range::kUnbounded) {
        const Index scaled = sum(*atom.inner, sum(rest, Index(atom) * -1) * atom.id);
        if (scaled.range().bounded()) return whole + floor_div(scaled, atom.id * c);
      }
      // (y % (k*c)) / c = (y/c) % k
      if (atom.kind == Atom::Kind::remainder && atom.id % c == 0 && rest == Index(atom)) {
        return whole + floor_mod(floor_div(*atom.inner, c), atom.id / c);
      }
    }
    const Range result = range.bounded() ? Range{divide_down(range.low, c), divide_down(range.high, c)} : Range{};
    return whole + Index(Atom{Atom::Kind::quotient, c, result, std::make_shared<const Index>(rest)});
  }

  static Index remainder(const Index& x, std::int64_t c) {
    // (c*a + b) % c = b % c
    const Index rest = split(x, c).low;
    if (const auto only = only_quotient(rest.range(), c)) return rest - *only * c;
    // (u*a + b) % (u*k) = u * (a % k) + b, when 0 <= b < u
    if (const auto found = split_by_a_factor(rest, c)) {
      const auto& [unit, digits] = *found;
      return floor_mod(digits.high, c / unit) * unit + digits.low;
    }
    // (f * (y % m) + b) % c = (f*y + b) % c, when c divides f*m
    for (const auto& [atom, factor] : rest.terms_) {
      if (atom.kind != Atom::Kind::remainder || Wide{factor} * atom.id % c != 0) continue;
      const Index unwrapped = sum(sum(rest, Index(atom) * -factor), *atom.inner * factor);
      if (unwrapped.range().bounded()) return floor_mod(unwrapped, c);
    }
    return Index(Atom{Atom::Kind::remainder, c, {0, c - 1}, std::make_shared<const Index>(rest)});
  }

  /// Adds two expressions, and applies no rewrite rule.
  static Index sum(const Index& a, const Index& b) {
    Index result = wrap(Wide{a.constant_} + b.constant_);
    result.terms_.reserve(a.terms_.size() + b.terms_.size());
    auto next = b.terms_.begin();
    for (const Term& term : a.terms_) {
      for (; next != b.terms_.end() && compare(next->atom, term.atom) < 0; ++next) result.terms_.push_back(*next);
      const bool shared = next != b.terms_.end() && next->atom == term.atom;
      const std::int64_t factor = shared ? wrap(Wide{term.factor} + (next++)->factor) : term.factor;
      if (factor != 0) result.terms_.push_back({term.atom, factor});
    }
    result.terms_.insert(result.terms_.end(), next, b.terms_.end());
    return result;
  }

  /// Recombines a quotient and a remainder of the same number, which is what a reshape leaves behind.
  static std::optional<Index> join_digits(const Index& x) {
    for (const Term& low : x.terms_) {
      if (low.atom.kind != Atom::Kind::remainder) continue;
      const Index& y = *low.atom.inner;
      const std::int64_t m = low.atom.id;
      for (const Term& high : x.terms_) {
        if (!high.atom.inner || high.factor != Wide{low.factor} * m) continue;
        const Index upper = floor_div(y, m);
        const Index digit(high.atom);
        const auto replace_both = [&](const Index& joined) {
          return sum(sum(x, Index(low.atom) * -low.factor), digit * -high.factor) + joined * low.factor;
        };
        // m * (y/m) + y%m = y
        if (std::ranges::count(upper.terms_, Term{high.atom, 1}) != 0) return replace_both(y - (upper - digit) * m);
        // The same, where the remainder has been simplified further than the quotient.
        if (high.atom.kind == Atom::Kind::quotient && high.atom.id == m &&
            floor_mod(*high.atom.inner, m) == Index(low.atom)) {
          return replace_both(*high.atom.inner);
        }
        // m * (y/m % n) + y%m = y % (m*n)
        if (high.atom.kind == Atom::Kind::remainder && Wide{m} * high.atom.id < Range::kUnbounded &&
            floor_mod(upper, high.atom.id) == digit) {
          const Index joined = floor_mod(y, m * high.atom.id);
          if (joined.terms_.size() == 1) return replace_both(joined);
        }
      }
    }
    return std::nullopt;
  }
};

bool Atom::operator==(const Atom& other) const { return compare(*this, other) == 0; }

Index::Index(const Atom& atom) : constant_(atom.range.low == atom.range.high ? atom.range.low : 0) {
  if (atom.range.low != atom.range.high) terms_.push_back({atom, 1});
}

Index Index::coordinate(int axis, std::int64_t extent) {
  return Index(Atom{Atom::Kind::coordinate, axis, {0, std::max<std::int64_t>(extent - 1, 0)}, nullptr});
}

Index Index::offset(int argument, Range range) { return Index(Atom{Atom::Kind::offset, argument, range, nullptr}); }

Index Index::data(int operand, Range range) { return Index(Atom{Atom::Kind::data, operand, range, nullptr}); }

Range Index::range() const {
  Wide low = constant_;
  Wide high = constant_;
  for (const auto& [atom, factor] : terms_) {
    if (!atom.range.bounded()) return {};
    low += Wide{factor} * (factor > 0 ? atom.range.low : atom.range.high);
    high += Wide{factor} * (factor > 0 ? atom.range.high : atom.range.low);
    if (high - low > Wide{4} * Range::kUnbounded) return {};
  }
  if (low <= -Range::kUnbounded || high >= Range::kUnbounded) return {};
  return {wrap(low), wrap(high)};
}

bool Index::divides() const {
  return std::ranges::any_of(terms_, [](const Term& term) { return term.atom.inner != nullptr; });
}

std::int64_t Index::factor_of(int axis) const {
  const auto found = std::ranges::find_if(terms_, [&](const Term& term) { return term.atom.is_coordinate(axis); });
  return found == terms_.end() ? 0 : found->factor;
}

bool Index::mentions(const std::function<bool(const Atom&)>& test) const {
  return std::ranges::any_of(
      terms_, [&](const Term& term) { return term.atom.inner ? term.atom.inner->mentions(test) : test(term.atom); });
}

bool Index::mentions(int axis) const {
  return mentions([axis](const Atom& atom) { return atom.is_coordinate(axis); });
}

Index Index::substitute(const std::function<Index(const Atom&)>& replacement) const {
  Index result = constant_;
  for (const auto& [atom, factor] : terms_) {
    if (!atom.inner) {
      result += replacement(atom) * factor;
    } else {
      const Index inner = atom.inner->substitute(replacement);
      result += (atom.kind == Atom::Kind::quotient ? floor_div(inner, atom.id) : floor_mod(inner, atom.id)) * factor;
    }
  }
  return result;
}

void Index::encode(std::vector<std::int64_t>& words) const {
  words.insert(words.end(), {constant_, static_cast<std::int64_t>(terms_.size())});
  for (const auto& [atom, factor] : terms_) {
    words.insert(words.end(), {factor, static_cast<std::int64_t>(atom.kind), atom.id, atom.range.low, atom.range.high});
    if (atom.inner) atom.inner->encode(words);
  }
}

Index operator+(const Index& a, const Index& b) {
  Index result = IndexAlgebra::sum(a, b);
  if (a.is_constant() || b.is_constant()) return result;
  std::optional<Index> joined = IndexAlgebra::join_digits(result);
  return joined ? std::move(*joined) : std::move(result);
}

Index operator*(Index a, std::int64_t factor) {
  a.constant_ = wrap(Wide{a.constant_} * factor);
  for (Term& term : a.terms_) term.factor = wrap(Wide{term.factor} * factor);
  std::erase_if(a.terms_, [](const Term& term) { return term.factor == 0; });
  return a;
}

Index floor_div(const Index& dividend, std::int64_t divisor) {
  return divisor == 1 ? dividend : IndexAlgebra::quotient(dividend, divisor);
}

Index floor_mod(const Index& dividend, std::int64_t divisor) {
  return divisor == 1 ? 0 : IndexAlgebra::remainder(dividend, divisor);
}

Point coordinates_of(const Shape& shape) {
  Point point;
  point.reserve(shape.rank());
  for (int axis = 0; axis < shape.rank(); ++axis) point.push_back(Index::coordinate(axis, shape[axis]));
  return point;
}

Index flatten(const Point& point, const Shape& shape) {
  Index position;
  for (int axis = 0; axis < shape.rank(); ++axis) position = std::move(position) * shape[axis] + point[axis];
  return position;
}

Point unflatten(const Index& position, const Shape& shape) {
  Point point(shape.rank());
  if (shape.numel() == 0) return point;
  // The first axis that is not 1 takes all that is left, which spares a remainder that no range could remove.
  const auto* first = std::ranges::find_if(shape, [](std::int64_t size) { return size != 1; });
  const int outermost = first == shape.end() ? 0 : static_cast<int>(first - shape.begin());
  for (int axis = outermost; axis < shape.rank(); ++axis) {
    const Index upper = floor_div(position, shape.stride(axis));
    point[axis] = axis == outermost ? upper : floor_mod(upper, shape[axis]);
  }
  return point;
}

std::string to_string(const Index& index) {
  std::string text;
  const auto append = [&text](std::int64_t factor, const std::string& atom) {
    if (!text.empty() || factor < 0) text += text.empty() ? "-" : (factor < 0 ? " - " : " + ");
    const auto size = factor < 0 ? -static_cast<std::uint64_t>(factor) : static_cast<std::uint64_t>(factor);
    text += size == 1 && !atom.empty() ? atom : fmt::format("{}{}{}", size, atom.empty() ? "" : "*", atom);
  };
  for (const auto& [atom, factor] : index.terms()) {
    const char sign = sign_of(atom.kind);
    append(factor, atom.inner ? fmt::format("(({}){}{})", to_string(*atom.inner), sign, atom.id)
                              : fmt::format("{}{}", sign, atom.id));
  }
  if (index.constant() != 0 || text.empty()) append(index.constant(), "");
  return text;
}

}  // namespace jute
