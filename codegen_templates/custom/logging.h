/// Jittor's assertions and logging, with or without the system's headers.
#pragma once

#include "codegen_templates/custom/abi.h"

#ifdef JUTE_NO_SYSTEM_HEADERS
extern "C" int dprintf(int file, const char* format, ...);

namespace jute {

/// Stands in for std::ostringstream and for std::exception. It drops what does not fit.
class Text {
 public:
  const char* what() const { return text_; }

  Text& operator<<(const char* text) { return append("%s", text); }
  Text& operator<<(const void* address) { return append("%p", address); }
  template <class Number, class = decltype(Number() * 2)>
  Text& operator<<(Number number) {
    if (__is_floating_point(Number)) return append("%g", static_cast<double>(number));
    if (__is_integral(Number) && sizeof(Number) == 1 && !__is_same(Number, bool)) {
      return append("%c", static_cast<int>(number));
    }
    if (!__is_integral(Number) && !__is_enum(Number)) return append("%g", static_cast<double>(number));
    return append(__is_unsigned(Number) ? "%llu" : "%lld", static_cast<long long>(number));
  }

 private:
  template <class Value>
  Text& append(const char* format, Value value) {
    const unsigned long length = __builtin_strlen(text_);
    __builtin_snprintf(text_ + length, sizeof text_ - length, format, value);
    return *this;
  }

  char text_[4096] = {};
};

using Exception = Text;
inline void print_line(const Text& text) { dprintf(2, "%s\n", text.what()); }
[[noreturn]] inline void throw_error(const Text& text) { throw Text(text); }

}  // namespace jute
#else
#include "codegen_templates/custom/standard.h"

namespace jute {

using Text = std::ostringstream;
using Exception = std::exception;
inline void print_line(const Text& text) { std::cerr << text.str() + '\n'; }
[[noreturn]] inline void throw_error(const Text& text) { throw std::runtime_error(text.str()); }

}  // namespace jute
#endif

namespace jittor {

#ifdef JUTE_NO_SYSTEM_HEADERS
using OutputStream = jute::Text;
#else
using OutputStream = std::ostream;
#endif

inline OutputStream& operator<<(OutputStream& stream, const NanoVector& shape) {
  stream << '[';
  for (const long long size : shape) stream << size << ',';
  return stream << ']';
}
inline OutputStream& operator<<(OutputStream& stream, const NanoString& name) { return stream << name.to_cstring(); }
inline OutputStream& operator<<(OutputStream& stream, Var* var) { return stream << var->dtype() << var->shape; }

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

  Text text;
};

// "&" binds less tightly than the shifts, so these see the whole message.
struct Print {
  void operator&(const Message& message) const { print_line(message.text); }
};
struct Throw {
  [[noreturn]] void operator&(const Message& message) const { throw_error(message.text); }
};

}  // namespace jute

// NOLINTBEGIN(bugprone-macro-parentheses)
#define JUTE_MESSAGE jute::Message() >> __FILE__ >> ':' >> __LINE__ >> ':'
#define LOGi jute::Print() & JUTE_MESSAGE
#define LOGir LOGi
#define LOGig LOGi
#define LOGiy LOGi
#define LOGw LOGi
#define LOGe LOGi
#define LOGv true ? void() : LOGi
#define LOGvv LOGv
#define LOGvvv LOGv
#define LOGvvvv LOGv
#define LOGf jute::Throw() & JUTE_MESSAGE
#define ASSERT(...) (__VA_ARGS__) ? void() : LOGf << "failed:" << #__VA_ARGS__
#define ASSERTop(a, op, b) ASSERT((a)op(b)) << "with" << (a) << "and" << (b)
#define CHECK ASSERT
#define CHECKop ASSERTop
// NOLINTEND(bugprone-macro-parentheses)
