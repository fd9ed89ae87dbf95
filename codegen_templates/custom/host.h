/// The prelude of the user's host code.
#pragma once

#include "codegen_templates/custom/abi.h"
#include "codegen_templates/custom/types.h"

#ifdef JUTE_NO_SYSTEM_HEADERS
#include "codegen_templates/custom/basics.h"
#else
#include "codegen_templates/custom/standard.h"
#endif
#include "codegen_templates/custom/logging.h"

namespace jittor {

inline constexpr NanoString ns_void = "void", ns_bool = "bool";
inline constexpr NanoString ns_int8 = "int8", ns_int16 = "int16", ns_int32 = "int32", ns_int64 = "int64";
inline constexpr NanoString ns_uint8 = "uint8", ns_uint16 = "uint16", ns_uint32 = "uint32", ns_uint64 = "uint64";
inline constexpr NanoString ns_float16 = "float16", ns_bfloat16 = "bfloat16";
inline constexpr NanoString ns_float32 = "float32", ns_float64 = "float64";

}  // namespace jittor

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

inline thread_local Call* call_on_this_thread;
inline Call* latest_call;

/// The Call that is running. A thread that the user's code has started gets the latest one.
inline Call& current() {
  return call_on_this_thread != nullptr ? *call_on_this_thread : *__atomic_load_n(&latest_call, __ATOMIC_RELAXED);
}

/// Returns what the runtime gave, or ends the user's code if that says that it has failed.
template <class Result>
Result or_stop(Result result) {
  return result ? result : throw Reported();
}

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
  Call* const outer = call_on_this_thread;  // An operator's gradient may call the same operator.
  __atomic_store_n(&latest_call, call_on_this_thread = &call, __ATOMIC_RELAXED);
  try {
    static const bool constructed = (jute_construct_globals(), true);
    if (constructed) body();
  } catch (const Reported&) {  // NOLINT(bugprone-empty-catch)
  } catch (const Exception& error) {
    report(call, *error.what() != '\0' ? error.what() : "an exception was thrown");
  } catch (const char* text) {
    report(call, *text != '\0' ? text : "an exception was thrown");
  } catch (...) {
    report(call, "an exception was thrown");
  }
  call_on_this_thread = outer;
}

}  // namespace jute::code_abi
