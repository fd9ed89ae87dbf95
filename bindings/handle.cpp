#include "bindings/handle.h"

#include <utility>
#include <vector>

#include "ops/subscript.h"
#include "runtime/lock.h"

namespace jute::python {

/// A link in a chain of integer subscripts. It outlives its handle, because `x[0]` is gone by the time that
/// `x[0][1][2] = v` writes, and it keeps no value alive.
struct Handle::Lineage {
  Handle* handle;
  std::shared_ptr<Lineage> parent;
  std::int64_t row;
};

Handle::~Handle() {
  if (lineage_) lineage_->handle = nullptr;
}

void Handle::repoint(Var value) {
  if (lineage_) *std::exchange(lineage_, nullptr) = {};
  // Another thread may be in the middle of an operator on this Var.
  const GraphLock lock;
  std::swap(var_, value);
}

void Handle::assign(Var value) { repoint(var_.requires_grad() ? std::move(value) : value.stopped()); }

void Handle::overwrite(const Var& value) {
  Var leaf = value.stopped();
  if (var_.requires_grad()) leaf.start_grad();
  leaf.set_scalar(false);
  repoint(std::move(leaf));
}

void Handle::descend_from(Handle& parent, std::int64_t row) {
  // A vector's element is a vector again, so chains through vectors would have no bound.
  if (parent.var_.rank() == 1) return;
  if (!parent.lineage_) parent.lineage_ = std::make_shared<Lineage>(Lineage{&parent, nullptr, 0});
  lineage_ = std::make_shared<Lineage>(Lineage{this, parent.lineage_, row});
}

void Handle::assign_row(std::int64_t row, const Operand& value) {
  std::vector<Subscript> path{row};
  // All are recorded before any is repointed, since `value` may be one of them.
  std::vector<std::pair<Handle*, Var>> results{{this, setitem(var_, path, value)}};
  for (const Lineage* link = lineage_.get(); link != nullptr && link->parent; link = link->parent.get()) {
    path.insert(path.begin(), link->row);
    if (Handle* ancestor = link->parent->handle) results.emplace_back(ancestor, setitem(ancestor->var_, path, value));
  }
  for (auto& [handle, result] : results) handle->assign(result.alias());
}

nb::object wrap(Var var) {
  if (!var.defined()) return nb::none();
  nb::object object = nb::inst_alloc(reinterpret_cast<PyObject*>(globals().var_type));
  new (nb::inst_ptr<Handle>(object)) Handle(std::move(var));
  nb::inst_mark_ready(object);
  return object;
}

nb::handle imported(const char* module, const char* name) {
  return nb::object(nb::module_::import_(module).attr(name)).release();
}

}  // namespace jute::python
