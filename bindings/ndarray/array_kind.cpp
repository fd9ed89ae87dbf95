#include "bindings/ndarray/array_kind.h"

#include <memory>
#include <utility>

#include "bindings/ndarray/array.h"

namespace jute::numpy {
namespace {

class ArrayKind final : public python::TensorKind {
 public:
  Var* cell_of(nb::handle object) const override {
    Array* array = array_of(object);
    if (array == nullptr) return nullptr;
    const Recording recording;
    return &array->own_buffer().var();
  }

  void describe(nb::handle object, python::Description& words) const override {
    const Array& array = checked_array(object);
    words.push_back(static_cast<std::int64_t>(array.dtype));
    words.push_back((array.is_scalar ? 1 : 0) | (array.is_writable ? 2 : 0));
    words.push_back(array.view.offset);
    words.push_back(array.rank());
    for (int axis = 0; axis < array.rank(); ++axis) {
      words.push_back(array.view.shape[axis]);
      words.push_back(array.view.strides[axis]);
    }
  }

  nb::object make(Var value, std::span<const std::int64_t> words) const override {
    const Recording recording;
    Array array{static_cast<Dtype>(words[0]), (words[1] & 1) != 0, (words[1] & 2) != 0};
    array.view.offset = words[2];
    for (std::size_t word = 4; word < words.size(); word += 2) {
      array.view.shape.push_back(words[word]);
      array.view.strides.push_back(words[word + 1]);
    }
    array.buffer = std::make_shared<Buffer>(std::move(value));
    return wrap(std::move(array));
  }

  void repoint(nb::handle object, Var value, std::span<const std::int64_t> /*words*/) const override {
    const Recording recording;
    checked_array(object).own_buffer().assign(std::move(value));
  }

  bool writes_through(nb::handle object) const override { return checked_array(object).own_buffer().is_shared(); }
};

}  // namespace

const python::TensorKind& array_kind() {
  static const auto& never_destroyed = *new ArrayKind;
  return never_destroyed;
}

}  // namespace jute::numpy
