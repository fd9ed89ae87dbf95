#include "bindings/glue/tensor_kind.h"

#include <utility>

namespace jute::python {
namespace {

class VarKind final : public TensorKind {
 public:
  Var* cell_of(nb::handle object) const override {
    Handle* handle = handle_of(object);
    return handle != nullptr ? &handle->var() : nullptr;
  }
  void describe(nb::handle object, Description& words) const override {
    words.push_back(handle_of(object)->var().is_scalar ? 1 : 0);
  }
  nb::object make(Var value, std::span<const std::int64_t> words) const override {
    return wrap({std::move(value), words[0] != 0});
  }
  void repoint(nb::handle object, Var value, std::span<const std::int64_t> words) const override {
    handle_of(object)->repoint({std::move(value), words[0] != 0});
  }
  bool writes_through(nb::handle object) const override { return handle_of(object)->is_view(); }
};

}  // namespace

std::vector<const TensorKind*>& tensor_kinds() {
  static auto& never_destroyed = *new std::vector<const TensorKind*>{new VarKind};
  return never_destroyed;
}

}  // namespace jute::python
