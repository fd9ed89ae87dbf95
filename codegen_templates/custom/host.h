/// The prelude of the user's host code.
#pragma once

#include "codegen_templates/custom/abi.h"
#include "codegen_templates/custom/types.h"

#ifdef JUTE_NO_SYSTEM_HEADERS
#include "codegen_templates/custom/basics.h"
#else
#include "codegen_templates/custom/standard.h"
#endif

/// Runs the constructors of the source's globals. jit/cpu/llvm/back_end.cpp generates its body.
extern "C" void jute_construct_globals();

namespace jute::code_abi {

/// Appends `text` to the Call's failure message, as much as fits.
inline void report(Call& call, const char* text) {
  for (size_t end = __builtin_strlen(call.failure); *text != '\0' && end + 1 < sizeof call.failure;) {
    call.failure[end++] = *text++;
  }
}

/// Thrown to end the user's code once the failure has been recorded.
struct Reported {};

/// The operator's `data`, which the user's code reads like a map.
struct Data {
  const Datum* find(const char* key) const {
    for (int index = 0; index < call.data_count; ++index) {
      if (__builtin_strcmp(call.data[index].key, key) == 0) return call.data + index;
    }
    return nullptr;
  }
  int count(const char* key) const { return find(key) != nullptr ? 1 : 0; }

  double operator[](const char* key) const {
    if (const Datum* datum = find(key)) return datum->value;
    report(call, "data has no key ");
    report(call, key);
    throw Reported();
  }
  template <class String>
  auto operator[](const String& key) const -> decltype(key.c_str(), 0.0) {
    return (*this)[key.c_str()];
  }

  Call& call;
};

/// Runs `body`, and turns any exception into the Call's failure message. No exception may escape, because the runtime
/// may have a different copy of the C++ library.
template <class Body>
void guarded(Call& call, Body body) {
  try {
    static const bool constructed = (jute_construct_globals(), true);
    if (constructed) body();
  } catch (const Reported&) {  // NOLINT(bugprone-empty-catch)
#ifndef JUTE_NO_SYSTEM_HEADERS
  } catch (const std::exception& error) {
    report(call, *error.what() != '\0' ? error.what() : "an exception was thrown");
#endif
  } catch (const char* text) {
    report(call, *text != '\0' ? text : "an exception was thrown");
  } catch (...) {
    report(call, "an exception was thrown");
  }
}

}  // namespace jute::code_abi
