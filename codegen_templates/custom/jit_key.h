/// Stands in for Jittor's jit_key.h: how `jit_prepare` names the macros that `jit_run` is compiled with.
#pragma once

#include "codegen_templates/custom/host.h"
#include "codegen_templates/custom/operator_abi.h"

namespace jittor {

/// Jittor writes numbers into a key in hexadecimal, and converts them back. Here they stay in decimal.
struct JitKey {
  struct Number {
    explicit Number(long long value) : value(value) {}
    long long value;
  };
  using hex = Number;
  using hex1 = Number;
  using hex2 = Number;
  using dec1 = Number;
  using dec2 = Number;
  using dec3 = Number;

  JitKey& operator<<(const char* text) {
    graph.extend_key(text);
    return *this;
  }
  JitKey& operator<<(const NanoString& name) { return *this << name.to_cstring(); }
  JitKey& operator<<(Number number) { return *this << number.value; }
  template <class String>
  auto operator<<(const String& text) -> decltype(text.c_str(), *this) {
    return *this << text.c_str();
  }
  template <class Value, class = decltype(Value() * 2)>
  JitKey& operator<<(Value value) {
    char text[32];
    if (__is_same(Value, char)) {
      __builtin_snprintf(text, sizeof text, "%c", static_cast<int>(value));
    } else if (__is_floating_point(Value)) {
      __builtin_snprintf(text, sizeof text, "%#.17g", static_cast<double>(value));
    } else {
      __builtin_snprintf(text, sizeof text, "%lld", static_cast<long long>(value));
    }
    return *this << static_cast<const char*>(text);
  }

  jute::code_abi::Graph& graph;
};
using JK = JitKey;

template <class Name, class Value>
void add_jit_define(JK& jk, const Name& name, const Value& value) {
  jk << "«" << name << ':' << value << "»";
}
/// Defines a name that ends in a number, such as INDEX0.
template <class Name, class Suffix, class Value>
void add_jit_define(JK& jk, const Name& name, const Suffix& suffix, const Value& value) {
  jk << "«" << name << suffix << ':' << value << "»";
}

}  // namespace jittor

#define _CS(text) text
