/// Var's exchange of data with Python: copies in and out, and memory that is shared through NumPy or DLPack.
#include <fmt/core.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>

#include "bindings/glue/api.h"
#include "bindings/glue/cuda.h"
#include "bindings/glue/ndarrays.h"
#include "ops/index/reindex.h"
#include "runtime/data.h"
#include "runtime/devices.h"
#include "runtime/mapped_file.h"
#include "runtime/sync/sync.h"

namespace jute::python {
namespace {

/// A Python object that the type stub declares as an ndarray.
class Ndarray : public nb::object {
 public:
  explicit Ndarray(nb::object array) : nb::object(std::move(array)) {}
  using nb::object::object;
  static constexpr auto Name = nb::detail::const_name("numpy.ndarray");
};

using OnHost = nb::ndarray<nb::ro, nb::device::cpu>;
using OnGpu = nb::ndarray<nb::ro, nb::device::cuda>;

bool is_dense(const auto& array) {
  std::int64_t stride = 1;
  for (std::size_t axis = array.ndim(); axis-- > 0; stride *= array.shape_ptr()[axis]) {
    if (array.shape(axis) > 1 && array.stride(axis) != stride) return false;
  }
  return true;
}

/// Copies an array of any strides and alignment. NumPy does the copy, and sees bfloat16 as uint16.
Var gather_in(const OnHost& array, Dtype dtype) {
  static const nb::handle contiguous = imported("numpy", "ascontiguousarray");
  const std::vector<std::size_t> sizes(array.shape_ptr(), array.shape_ptr() + array.ndim());
  const nb::dlpack::dtype word = dlpack_type(dtype == Dtype::bfloat16 ? Dtype::uint16 : dtype);
  const nb::ndarray<nb::numpy, nb::ro> words(array.data(), sizes.size(), sizes.data(), {}, array.stride_ptr(), word);
  return copy_in(nb::cast<Dense>(contiguous(nb::cast(words, nb::rv_policy::reference))), dtype);
}

Var borrow_from(std::string_view op, const OnHost& array, Borrowing terms) {
  const Dtype dtype = dtype_in(op, array);
  if (array.size() == 0) return make_buffer(dtype, shape_in(array)).var;
  const bool is_aligned = reinterpret_cast<std::uintptr_t>(array.data()) % size_of(real_type(dtype)) == 0;
  if (!is_aligned || !is_dense(array)) return gather_in(array, dtype);
  return borrow(dtype, shape_in(array), {std::make_shared<OnHost>(array), const_cast<void*>(array.data())}, kHost,
                terms);
}

/// Pinned memory, as a DataLoader with pin_memory=True gives, is the host's like any other.
Var borrow_from(std::string_view op, const nb::ndarray<nb::ro, nb::device::cuda_host>& array, Borrowing terms) {
  return borrow_from(op, OnHost(array), terms);
}

Var borrow_from(std::string_view op, const OnGpu& array, Borrowing terms) {
  const Dtype dtype = dtype_in(op, array);
  if (array.size() == 0) return make_buffer(dtype, shape_in(array)).var;
  const Place device{DeviceKind::cuda, array.device_id()};
  const auto borrowed = [&](std::int64_t first, const Shape& shape, Borrowing how) {
    char* data = static_cast<char*>(const_cast<void*>(array.data())) + first * size_of(dtype);
    return borrow(dtype, shape, held_until_idle({std::make_shared<OnGpu>(array), data}, device), device, how);
  };
  if (is_dense(array)) return borrowed(0, shape_in(array), terms);

  // Strided: borrow the range of memory that the array spans, and gather from it on the GPU.
  std::int64_t lowest = 0, highest = 0;
  std::string index;
  for (std::size_t axis = 0; axis < array.ndim(); ++axis) {
    (array.stride(axis) < 0 ? lowest : highest) += (array.shape_ptr()[axis] - 1) * array.stride(axis);
    index += fmt::format("i{} * ({}) + ", axis, array.stride(axis));
  }
  const Var copy = reindex(borrowed(lowest, {highest - lowest + 1}, Borrowing::unchanging), shape_in(array),
                           {fmt::format("{}{}", index, -lowest)})
                       .detached();
  sync({&copy, 1});
  return copy;
}

/// Returns a Var over the memory of `source`, an array or a DLPack capsule. The Var is undefined if that memory is not
/// on a `Device`.
template <class Device>
Var borrow_on(std::string_view op, nb::handle source, std::optional<bool> copy) {
  nb::ndarray<Device> writable;
  nb::ndarray<nb::ro, Device> array;
  const bool is_writable = nb::try_cast(source, writable, false);
  if (is_writable) {
    array = nb::ndarray<nb::ro, Device>(writable);
  } else if (!nb::try_cast(source, array, false)) {
    return {};
  }
  const Borrowing terms = is_writable ? Borrowing::shared : Borrowing::read_only;
  const Var borrowed = borrow_from(op, array, copy == false ? Borrowing::unchanging : terms);
  return copy == true ? borrowed.detached() : borrowed;
}

std::pair<int, int> dlpack_device(Place place) {
  return place == kHost ? std::pair(nb::device::cpu::value, 0) : std::pair(nb::device::cuda::value, place.ordinal);
}

/// Returns an array of `Framework` over `memory`, which it keeps alive. The array is read-only if `Element` is const.
template <class Framework, class Element>
nb::object view_of(std::shared_ptr<Element> memory, Dtype dtype, const Shape& shape, Place place = kHost) {
  using Owner = std::shared_ptr<Element>;
  using View = std::conditional_t<std::is_const_v<Element>, nb::ndarray<Framework, nb::ro>, nb::ndarray<Framework>>;
  static constinit double nothing = 0;
  Element* data = memory ? memory.get() : &nothing;
  const nb::capsule owner(new Owner(std::move(memory)), [](void* held) noexcept { delete static_cast<Owner*>(held); });
  const std::vector<std::size_t> sizes(shape.begin(), shape.end());
  const auto [device_type, device_id] = dlpack_device(place);
  return nb::cast(View(data, sizes.size(), sizes.data(), owner, nullptr, dlpack_type(dtype), device_type, device_id));
}

Ndarray data_of(Handle& self) {
  const Dtype dtype = self.var().dtype();
  if (dtype == Dtype::bfloat16 || place_of_loan(self.var()).value_or(kHost) != kHost) {
    Ndarray copy(to_numpy(self.var()));
    copy.attr("setflags")("write"_a = false);  // A write would be lost.
    return copy;
  }
  auto memory = lend(self.var());
  return Ndarray(view_of<nb::numpy>(std::move(memory), dtype, self.var().shape()));
}

void set_data(Handle& self, nb::handle data) {
  const Var value = to_var("data", data, self.var().dtype());
  if (value.numel() != self.var().numel()) {
    throw ValueError(fmt::format("data: a value of shape {} cannot fill a Var of shape {}", to_string(value.shape()),
                                 to_string(self.var().shape())));
  }
  const Place place = place_of_loan(self.var()).value_or(kHost);
  const auto target = lend(self.var(), place);
  read_into(value, target.get(), place);
}

/// Returns the device on which DLPack exports `var`, unless the consumer asks for another.
Place place_to_lend(const Var& var) { return place_of_loan(var).value_or(current_place()); }

Place place_asked_for(nb::handle dl_device) {
  const auto asked = nb::cast<std::pair<int, int>>(dl_device);
  if (asked.first == nb::device::cpu::value) return kHost;
  if (asked.first == nb::device::cuda::value && asked.second >= 0) return {DeviceKind::cuda, asked.second};
  throw nb::buffer_error("__dlpack__: a Var can be exported to the CPU or to a CUDA device");
}

nb::object to_dlpack(Handle& self, const nb::kwargs& options) {
  const nb::object copy = options.attr("pop")("copy", nb::none());
  const nb::object stream = options.attr("pop")("stream", nb::none());
  const nb::object dl_device = options.attr("pop")("dl_device", nb::none());
  const Place place = dl_device.is_none() ? place_to_lend(self.var()) : place_asked_for(dl_device);
  Var duplicate;
  if (nb::bool_(copy) || place_of_loan(self.var()).value_or(place) != place) {
    if (copy.is(Py_False))
      throw nb::buffer_error("__dlpack__: the memory is shared on another device, so only a copy can go");
    duplicate = self.var().stopped();  // Lending a value that two Vars share copies it, straight to `place`.
  }
  Var& lent = duplicate.defined() ? duplicate : static_cast<Var&>(self.var());
  auto memory = lend(lent, place);
  if (place != kHost) hand_over(place, stream);
  return view_of<nb::array_api>(std::move(memory), lent.dtype(), lent.shape(), place).attr("__dlpack__")(**options);
}

Var from_dlpack(nb::handle tensor, std::optional<bool> copy) {
  constexpr std::string_view kOp = "from_dlpack";
  nb::object source = nb::borrow(tensor);
  if (nb::hasattr(tensor, "__dlpack_device__")) {
    const nb::object device = tensor.attr("__dlpack_device__")();
    if (nb::cast<int>(device[0]) == nb::device::cuda::value) {
      source = tensor.attr("__dlpack__")("stream"_a = stream_handle({DeviceKind::cuda, nb::cast<int>(device[1])}));
    }
  }
  if (Var var = borrow_on<nb::device::cpu>(kOp, source, copy); var.defined()) return var;
  if (Var var = borrow_on<nb::device::cuda_host>(kOp, source, copy); var.defined()) return var;
  if (Var var = borrow_on<nb::device::cuda>(kOp, source, copy); var.defined()) return var;
  throw TypeError(fmt::format("{}: expected a tensor on the CPU or a CUDA device that can be exported, but got {}", kOp,
                              nb::inst_name(tensor).c_str()));
}

Ndarray to_array(const Var& x, nb::handle dtype, std::optional<bool> copy) {
  if (copy == false) throw ValueError("a Var becomes an ndarray only as a copy; its `data` shares the memory");
  const nb::object array = to_numpy(x);
  return Ndarray(dtype.is_none() ? array : array.attr("astype")(dtype, "copy"_a = false));
}

void bind_reading(Api& api) {
  api.var
      .def(
          "numpy", [](const Var& x) { return Ndarray(to_numpy(x)); }, "A copy of the elements. bfloat16 gives float32.")
      .def(
          "tolist", [](const Var& x) { return nb::borrow<nb::any>(to_numpy(x).attr("tolist")()); },
          "The elements as nested lists.")
      .def(
          "item", [](const Var& x) { return nb::borrow<nb::any>(to_item("item", x)); },
          "The one element as a Python number.")
      .def("__bool__", [](const Var& x) { return nb::bool_(to_item("bool", x)); })
      .def("__int__", [](const Var& x) { return nb::int_(nb::handle(to_item("int", x))); })
      .def("__float__", [](const Var& x) { return nb::float_(nb::handle(to_item("float", x))); })
      .def("__index__",
           [](const Var& x) {
             if (is_inexact(x.dtype()) || x.numel() != 1) {
               throw TypeError(fmt::format("only a Var of one integer can stand for an integer, but this one is {} {}",
                                           name_of(x.dtype()), to_string(x.shape())));
             }
             return nb::int_(nb::handle(to_item("index", x)));
           })
      .def("__repr__", [](const Var& x) { return nb::str("jt.Var({}, dtype={})").format(to_numpy(x), x.dtype()); })
      .def("__format__", [](nb::pointer_and_handle<Handle> self, const nb::str& spec) {
        if (nb::len(spec) == 0) return nb::str(self.h);
        return nb::str(to_item("format", self.p->var()).attr("__format__")(spec));
      });
}

void bind_sharing(Api& api) {
  api.var
      .def_prop_rw("data", data_of, set_data,
                   "A writable ndarray over this Var's memory: writes reach this Var, and nothing computed from it "
                   "before. Assigning copies as many elements in. It is a read-only copy for bfloat16, as float32, and "
                   "while the memory is shared with a tensor on a GPU.")
      .def("__array__", to_array, "dtype"_a = nb::none(), "copy"_a = nb::none())
      .def("__dlpack__", to_dlpack, "options"_a)
      .def("__dlpack_device__", [](const Handle& self) { return dlpack_device(place_to_lend(self.var())); });
  // Subclasses of ndarray then leave `array + Var` to the Var. For ndarray itself, `__array_ufunc__` does that.
  api.var.attr("__array_priority__") = 1000;

  api.function(
      "from_numpy",
      [](nb::handle array, std::optional<bool> copy) {
        constexpr std::string_view kOp = "from_numpy";
        return borrow_on<nb::device::cpu>(kOp, dense_array(kOp, array, std::nullopt, false), copy);
      },
      "array"_a, nb::kw_only(), "copy"_a = nb::none(),
      "A Var over the array's own memory, with its dtype. An operator sees that memory as it is at the operator's "
      "call, for which it takes a copy. `copy=False` promises that the array will not change, and spares those copies. "
      "With `copy=True`, or if the array is strided, unaligned or in another byte order, the Var gets memory of its "
      "own.");
  api.function("from_dlpack", from_dlpack, "tensor"_a, nb::kw_only(), "copy"_a = nb::none(),
               "The same as `from_numpy`, for any tensor on the CPU or a GPU that has `__dlpack__`.");

  api.internal(
      "_as_operands",
      [](const nb::sequence& operands) {
        std::vector<TaggedVar> vars;
        for (const nb::handle operand : operands) vars.push_back(to_var("array", operand, {}, width_of(operands)));
        return vars;
      },
      "operands"_a);
}

/// What saving and loading need.
void bind_raw_bytes(Api& api) {
  nb::class_<MappedFile>(api.module, "_MappedFile")
      .def(nb::init<const std::filesystem::path&, bool>(), "path"_a, "stays_unchanged"_a)
      .def("tensor", &MappedFile::tensor, "offset"_a, "dtype"_a, "shape"_a);
  // Gives a Var, and its bytes for the caller to fill before any operator sees it.
  api.module.def(
      "_unfilled",
      [](Dtype dtype, const Shape& shape) {
        const auto [var, data] = make_buffer(dtype, shape);
        const Shape count{var.numel() * size_of(dtype)};
        std::shared_ptr<void> memory(std::make_shared<Var>(var), data);
        return std::pair(var, Ndarray(view_of<nb::numpy>(std::move(memory), Dtype::uint8, count)));
      },
      "dtype"_a, "shape"_a);
  api.internal(
      "_from_bits",
      [](nb::handle bits, Dtype dtype) {
        const auto array = nb::cast<Dense>(bits);
        ensure(std::cmp_equal(array.itemsize(), size_of(dtype)), "bits come in words of the dtype's size");
        return copy_in(array, dtype);
      },
      "bits"_a, "dtype"_a);
  api.internal(
      "_bytes_of",
      [](const Var& x) { return Ndarray(view_of<nb::numpy>(read(x), Dtype::uint8, {x.numel() * size_of(x.dtype())})); },
      "x"_a);
}

}  // namespace

void bind_arrays(Api& api) {
  constexpr const char* kDoc =
      "Copies a number, nested lists or an array. Without a `dtype`, 64-bit types narrow to 32 bits, and an integer "
      "that would not fit raises OverflowError. A list that holds a 64-bit Var does not narrow. A Var gives its clone.";
  api.var.def(
      "__init__",
      [](Handle* self, nb::handle data, std::optional<Dtype> dtype) { new (self) Handle(to_var("Var", data, dtype)); },
      "data"_a, "dtype"_a = nb::none(), kDoc);
  api.function(
      "array", [](nb::handle data, std::optional<Dtype> dtype) { return to_var("array", data, dtype); }, "data"_a,
      "dtype"_a = nb::none(), docstring(kDoc, R"(>>> jt.array([1, 2], "float32")
jt.Var([1. 2.], dtype=float32))"));
  bind_reading(api);
  bind_sharing(api);
  bind_raw_bytes(api);
}

}  // namespace jute::python
