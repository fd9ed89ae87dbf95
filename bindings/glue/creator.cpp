#include "bindings/glue/creator.h"

#include <string_view>

#include "ops/base/checks.h"

namespace jute::python {

Var make_from(const char* name, Maker make, const nb::args& arguments, Dtype dtype) {
  const std::size_t count = arguments.size();
  const nb::handle last = count > 1 ? nb::handle(arguments[count - 1]) : nb::handle(Py_None);
  if (!last.is_none() && !is_data(last)) {
    return make(sizes_of(name, nb::object(nb::handle(arguments)[nb::slice(count - 1)])), checked_dtype(name, last));
  }
  return make(sizes_of(name, arguments), dtype);
}

nb::object detail::with_options(const std::string& name, TaggedVar&& result, const nb::kwargs& options) {
  const nb::object made = wrap(std::move(result));
  nb::object out;
  for (const auto [key, value] : options) {
    const auto option = nb::cast<std::string_view>(key);
    if (option != "device" && option != "requires_grad" && option != "out" && option != "layout" &&
        option != "pin_memory") {
      refuse<TypeError>(name, "there is no argument '{}'", option);
    }
    if (value.is_none()) continue;
    if (option == "device") made.attr("to")("device"_a = value);
    if (option == "requires_grad") made.attr("requires_grad") = nb::bool_(value);
    if (option == "out") out = nb::borrow(value);
  }
  if (out && handle_of(out) == nullptr) refuse<TypeError>(name, "out is {}; expected a Var", nb::repr(out).c_str());
  return out ? out.attr("assign")(made) : made;
}

}  // namespace jute::python
