/// What source written for Jittor may use without including it: the system's headers, assertions and logging.
#pragma once

// Unlike <cmath> and <cstdlib>, these also put the overloads for float in the global namespace.
#include <math.h>
#include <stdlib.h>

#include <algorithm>
#include <cassert>
#include <cfloat>
#include <climits>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <functional>
#include <iostream>
#include <limits>
#include <memory>
#include <sstream>
#include <stdexcept>
#include <string>
#include <unordered_map>
#include <vector>

#include "codegen_templates/custom/abi.h"

namespace jittor {

using std::pair, std::shared_ptr, std::string, std::unique_ptr, std::unordered_map, std::vector;

inline std::ostream& operator<<(std::ostream& stream, const NanoVector& shape) {
  stream << '[';
  for (int axis = 0; axis < shape.size(); ++axis) stream << shape[axis] << ',';
  return stream << ']';
}

}  // namespace jittor

namespace jute {

/// Builds a log line. "<<" puts a space before a value, and ">>" does not.
struct Message {
  template <class Value>
  Message& operator<<(const Value& value) {
    return *this >> ' ' >> value;
  }
  template <class Value>
  Message& operator>>(const Value& value) {
    text << value;
    return *this;
  }

  std::ostringstream text;
};

// "&" binds less tightly than the shifts, so these see the whole message.
struct Print {
  void operator&(const Message& message) const { std::cerr << message.text.str() + '\n'; }
};
struct Throw {
  [[noreturn]] void operator&(const Message& message) const { throw std::runtime_error(message.text.str()); }
};

}  // namespace jute

// NOLINTBEGIN(bugprone-macro-parentheses)
#define JUTE_MESSAGE jute::Message() >> __FILE__ >> ':' >> __LINE__ >> ':'
#define LOGi jute::Print() & JUTE_MESSAGE
#define LOGir LOGi
#define LOGw LOGi
#define LOGe LOGi
#define LOGf jute::Throw() & JUTE_MESSAGE
#define ASSERT(...) (__VA_ARGS__) ? void() : LOGf << "failed:" << #__VA_ARGS__
#define ASSERTop(a, op, b) ASSERT((a)op(b)) << "with" << (a) << "and" << (b)
#define CHECK ASSERT
#define CHECKop ASSERTop
// NOLINTEND(bugprone-macro-parentheses)
