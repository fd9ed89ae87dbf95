#include "runtime/mapped_file.h"

#include <utility>

#include "jit/ir/sizes.h"
#include "runtime/data.h"

namespace jute {

MappedFile::MappedFile(const std::filesystem::path& path, bool stays_unchanged)
    : mapping_(std::make_shared<cache::Mapping>(path, stays_unchanged ? cache::Guard::no : cache::Guard::if_possible)) {
  if (!stays_unchanged && !mapping_->is_guarded()) mapping_.reset();
}

std::optional<Var> MappedFile::tensor(std::size_t offset, Dtype dtype, const Shape& shape) const {
  if (!mapping_ || offset % size_of(real_type(dtype)) != 0) return std::nullopt;
  std::shared_ptr<void> data = mapping_->take(offset, bytes_of(dtype, shape));
  if (!data) return std::nullopt;
  return borrow(dtype, shape, std::move(data), kHost, Borrowing::constant);
}

}  // namespace jute
