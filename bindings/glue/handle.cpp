#include "bindings/glue/handle.h"

#include <utility>
#include <vector>

#include "ops/core/elementwise.h"
#include "runtime/process/flags.h"

namespace jute::python {

/// A link in the chain from a view to its base. A link outlives its handle, because `x[0]` is gone by the time that
/// `x[0][1][2] = v` writes. It keeps no value alive.
struct Handle::ViewLink {
  explicit ViewLink(Handle& handle) : handle(&handle), shape(handle.var_.shape()) {}
  ViewLink(const ViewLink&) = delete;
  ViewLink& operator=(const ViewLink&) = delete;
  ~ViewLink() {
    // A long chain must not be freed by recursion.
    while (base.use_count() == 1) base = std::move(base->base);
  }

  /// Unlinks each base whose handle is gone, and composes its subscripts with this link's. Otherwise `v = v[1:]` in a
  /// loop would grow the chain without bound.
  void skip_dead_bases() {
    while (base && base->handle == nullptr) {
      if (base->base) subscripts = composed(base->base->shape, base->subscripts, subscripts);
      base = std::shared_ptr(base->base);
    }
  }

  /// Repoints the handle, if there still is one, to `change` of its value.
  void write(const auto& change) const {
    while (handle != nullptr) {
      const Var before = handle->var_;
      Var after = change(before).alias();
      // `change` may run a custom operator, which releases the lock. If another thread wrote meanwhile, try again.
      if (handle == nullptr || handle->var_.node() != before.node()) continue;
      handle->var_ = handle->with_own_flags(std::move(after));
      return;
    }
  }

  /// Null once the handle is destroyed, or has taken a value of another shape.
  Handle* handle;
  Shape shape;
  /// The view is `base[subscripts]`. Null for a Var that is no view.
  std::shared_ptr<ViewLink> base;
  std::vector<Subscript> subscripts;
};

Handle::~Handle() {
  if (link_) link_->handle = nullptr;
}

void Handle::repoint(TaggedVar value) {
  // Another thread may be in the middle of an operator on this Var.
  const GraphLock lock;
  if (link_) {
    link_->base.reset();
    // A view's subscripts fit one shape, so a value of another shape cuts its views off.
    if (value.shape() != link_->shape) std::exchange(link_, nullptr)->handle = nullptr;
  }
  std::swap(var_, value);
}

Var Handle::with_own_flags(Var value) const {
  if (var_.is_paused()) {
    value.start_grad();
    value.set_paused(true);
    return value;
  }
  if (!var_.requires_grad()) return value.stopped();
  if (var_.is_marked_as_target()) no_grad() ? value.start_grad() : value.mark_as_target();
  return value;
}

void Handle::assign(TaggedVar value) {
  const bool is_scalar = value.is_scalar;
  repoint({with_own_flags(std::move(value)), is_scalar});
}

void Handle::overwrite(const Var& value) {
  Var leaf = value.stopped();
  if (var_.requires_grad()) leaf.start_grad();
  repoint(var_.is_paused() ? with_own_flags(std::move(leaf)) : std::move(leaf));
}

void Handle::make_view_of(Handle& base, std::vector<Subscript> subscripts) {
  if (var_.numel() == 0) return;
  if (!base.link_) base.link_ = std::make_shared<ViewLink>(base);
  base.link_->skip_dead_bases();
  link_ = std::make_shared<ViewLink>(*this);
  link_->base = base.link_;
  link_->subscripts = std::move(subscripts);
}

bool Handle::is_view() const {
  if (link_) link_->skip_dead_bases();
  return link_ && link_->base;
}

void Handle::set_items(std::span<const Subscript> subscripts, const Operand& value) {
  const GraphLock lock;
  // `value` may be one of the handles that are about to change.
  const Var held = value.is_number() ? Var() : cast(value.var(), var_.dtype());
  const Operand source = held.defined() ? Operand(held) : value;
  if (!link_) link_ = std::make_shared<ViewLink>(*this);
  std::shared_ptr<ViewLink> link = link_;
  link->write([&](const Var& x) { return setitem(x, subscripts, source); });

  // A base takes only the elements that were written: it may have changed elsewhere since the view was taken.
  std::vector<Subscript> view;  // From the current base to this Var.
  for (link->skip_dead_bases(); link->base; link->skip_dead_bases()) {
    view = view.empty() ? link->subscripts : composed(link->base->shape, link->subscripts, view);
    link = std::shared_ptr(link->base);
    link->write([&](const Var& x) { return setitem_through(x, view, subscripts, source); });
  }
}

nb::object wrap(TaggedVar&& var) {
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
