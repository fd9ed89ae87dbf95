/// What stands before the user's code on the host.
#pragma once

#include "codegen_templates/custom/abi.h"
#include "codegen_templates/custom/types.h"

#ifdef JUTE_NO_SYSTEM_HEADERS
#include "codegen_templates/custom/basics.h"
#else
#include "codegen_templates/custom/standard.h"
#endif

/// The compiler defines it: it runs the constructors of the source's globals.
extern "C" void jute_construct_globals();

namespace jute::code_abi {

/// Adds to the Call's failure, as far as there is room.
inline void report(Call& call, const char* text) {
  for (size_t end = __builtin_strlen(call.failure); *text != '\0' && end + 1 < sizeof call.failure;) {
    call.failure[end++] = *text++;
  }
}

struct Reported {};

/// The user's `data`.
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

/// No exception may leave, since the runtime can have another copy of the C++ library.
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
