#include "bindings/ndarray/buffer.h"

#include <nanobind/ndarray.h>

#include <algorithm>
#include <memory>

#include "runtime/data.h"
#include "runtime/process/bytes.h"
#include "runtime/sync/sync.h"

namespace jute::numpy {
namespace {

constexpr int kAccessesBeforeEager = 16;
/// Recording this many elements of a Buffer, if they are most of it, shows that the program works on whole arrays.
constexpr std::int64_t kBulkSize = 1024;
/// So many operations in a chain, each on arrays of at most this size, show a loop that costs more to record than to
/// run.
constexpr int kChainBeforeEager = 64;
constexpr std::int64_t kChainedSize = 4096;

Var var_of(const nb::object& ndarray, char* data, Dtype dtype, const Shape& shape) {
  const bool is_shared = Py_REFCNT(ndarray.ptr()) > 1;
  if (shape.numel() > 0 && (is_shared || shape.numel() > kSmallSize)) {
    // nanobind's ndarray may be dropped on any thread.
    auto owner = std::make_shared<nb::ndarray<>>(nb::cast<nb::ndarray<>>(ndarray));
    return borrow(dtype, shape, {std::move(owner), data}, kHost, is_shared ? Borrowing::shared : Borrowing::unchanging);
  }
  FreshVar fresh = make_buffer(dtype, shape);
  copy_bytes(fresh.data, data, shape.numel() * size_of(dtype));
  return std::move(fresh.var);
}

}  // namespace

Buffer::Buffer(Var var) : dtype_(var.dtype()), shape_(var.shape()) { assign(std::move(var)); }

Buffer::Buffer(nb::object ndarray, Dtype dtype, const Shape& shape, bool is_eager)
    : dtype_(dtype), is_eager_(is_eager), shape_(shape) {
  loan_.data = PyArray_BYTES(as_ndarray(ndarray));
  loan_.owner = std::move(ndarray);
}

bool Buffer::prefers_eager() const { return is_eager_ || chain_length_ >= kChainBeforeEager; }

void Buffer::assign(Var value) {
  var_ = std::move(value);
  chain_length_ = std::min(Recording::chain().length_of_result(), kChainBeforeEager);
}

Var& Buffer::var() {
  if (var_.defined()) Recording::note_operand(var_);
  if (!loan_.owner.is_valid()) return var_;
  is_eager_ = false;
  small_accesses_ = chain_length_ = 0;
  if (!var_.defined()) var_ = var_of(loan_.owner, loan_.data, dtype_, shape_);
  loan_ = {};
  return var_;
}

Buffer::Loan Buffer::lend() {
  if (loan_.owner.is_valid()) return loan_;
  const Recording recording;
  using Memory = std::shared_ptr<void>;
  auto* const memory = new Memory(jute::lend(var_));
  return {nb::capsule(memory, [](void* held) noexcept { delete static_cast<Memory*>(held); }),
          static_cast<char*>(memory->get())};
}

void Buffer::make_eager() {
  if (is_eager_) return;
  const Recording recording;
  loan_ = lend();
  is_eager_ = true;
}

bool Buffer::is_shared() {
  const Recording recording;
  return place_of_loan(var()).has_value();
}

const char* Buffer::computed_data() const {
  return loan_.owner.is_valid() ? loan_.data : static_cast<const char*>(jute::computed_data(var_));
}

void Buffer::note_subscript(std::int64_t elements) {
  if (is_eager_ || elements > kSmallSize || 4 * elements > shape_.numel() + 3) return;
  if (++small_accesses_ >= kAccessesBeforeEager && !must_record()) make_eager();
}

void Buffer::note_recorded(std::int64_t elements) {
  if (elements > kSmallSize || (elements >= kBulkSize && 2 * elements >= shape_.numel())) small_accesses_ = 0;
  Recording::Chain& chain = Recording::chain();
  chain.length = std::max(chain.length, chain_length_);
  chain.has_large_operand |= elements > kChainedSize;
}

}  // namespace jute::numpy
