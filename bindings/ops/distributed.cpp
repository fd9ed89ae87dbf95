/// The collectives of ops/distributed/, and the Communicator that carries them over the package's MPI transport.
#include "bindings/glue/api.h"
#include "bindings/jittor_rules/operators.h"
#include "ops/distributed/collective.h"
#include "runtime/device/communicator.h"
#include "runtime/devices.h"
#include "runtime/process/cpu_limits.h"
#include "runtime/process/lock.h"
#include "runtime/sync/sync.h"

namespace jute::python {
namespace {

nb::object memory_of(const Tensor& tensor) {
  static char nothing;
  const Py_ssize_t bytes = tensor.shape.numel() * size_of(tensor.dtype);
  return nb::steal(PyMemoryView_FromMemory(bytes == 0 ? &nothing : tensor.as<char>(), bytes, PyBUF_WRITE));
}

/// Forwards to a `Transport` of jute/_distributed/mpi_transport.py, which lives as long as the process.
class PythonCommunicator final : public Communicator {
 public:
  explicit PythonCommunicator(nb::handle transport)
      : Communicator(nb::cast<int>(transport.attr("rank")), nb::cast<int>(transport.attr("size"))),
        transport_(transport) {}

  void agree(const Exchange& exchange, const std::string& what, const std::string& site) override {
    call([&] { transport_.attr("agree")(exchange.pattern, exchange.peer, what, site); });
  }

  void transfer(const Exchange& exchange, const Tensor& input, const Tensor& output) override {
    call([&] {
      transport_.attr("transfer")(exchange.pattern, exchange.peer, std::string(name_of(input.dtype)), memory_of(input),
                                  memory_of(output));
    });
  }

 private:
  /// Runs `body` with the GIL. A failed node rethrows its error at each read, and nb::python_error can be raised only
  /// once, so the error is converted.
  static void call(const auto& body) {
    const nb::gil_scoped_acquire gil;
    try {
      body();
    } catch (const nb::python_error& error) {
      if (error.matches(PyExc_ValueError)) throw ValueError(nb::str(error.value()).c_str());
      throw std::runtime_error(error.what());
    }
  }

  nb::handle transport_;
};

/// Sums are widened as they are exchanged. The other operators give the dtypes of Jittor's reductions.
Var combined_by(const Var& x, std::string_view op) {
  return op == "add" || op == "sum" ? x : jittor::for_reduction(x, op);
}

void bind_transport(Api& api) {
  nb::enum_<Pattern>(api.module, "_Pattern")
      .value("all_reduce", Pattern::all_reduce)
      .value("reduce", Pattern::reduce)
      .value("broadcast", Pattern::broadcast)
      .value("all_gather", Pattern::all_gather)
      .value("reduce_scatter", Pattern::reduce_scatter)
      .value("all_to_all", Pattern::all_to_all)
      .value("send", Pattern::send)
      .value("receive", Pattern::receive);
  api.module.def(
      "_use_transport",
      [](nb::handle transport) {
        const GraphLock lock;
        communicator() = transport.is_none() ? nullptr : std::make_shared<PythonCommunicator>(transport);
      },
      "transport"_a.none());
  api.module.def("_run_effects", run_effects);
  api.module.def("_set_local_rank", set_local_rank, "local_rank"_a);
  api.module.def("_share_cpus", share_cpus, "on_these_cpus"_a, "on_this_machine"_a);
  api.internal("_mean_over_ranks", [](const std::vector<Var>& vars) { return mean_over_ranks(vars); }, "vars"_a);
  api.internal(
      "_broadcast_all", [](const std::vector<Var>& vars, int root) { return broadcast_from_rank(vars, root); },
      "vars"_a, "root"_a);
}

}  // namespace

void bind_distributed(Api& api) {
  bind_transport(api);
  api.method(
      "mpi_all_reduce", [](const Var& x, std::string_view op) { return all_reduce(combined_by(x, op), op); }, "x",
      "op"_a = "add",
      R"(Combines all ranks' x by add, mean, maximum, minimum or multiply.

>>> jt.array([1.0, 2.0]).mpi_all_reduce("mean")
jt.Var([1. 2.], dtype=float32))");
  api.method(
      "mpi_reduce",
      [](const Var& x, std::string_view op, int root) { return reduce_to_rank(combined_by(x, op), op, root); }, "x",
      "op"_a = "add", "root"_a = 0,
      R"(`mpi_all_reduce` on `root`, and zeros on the other ranks.

>>> jt.array([1, 2]).mpi_reduce(root=0)
jt.Var([1 2], dtype=int32))");
  api.method(
      "mpi_reduce_scatter", [](const Var& x, std::string_view op) { return reduce_scatter(combined_by(x, op), op); },
      "x", "op"_a = "add",
      R"(Rank r gets part r of `mpi_all_reduce`, cut along axis 0.

>>> jt.ones(2 * jt.world_size).mpi_reduce_scatter().shape
[2,])");
  api.method(
      "mpi_broadcast", [](const Var& x, int root) { return broadcast_from_rank(x, root); }, "x", "root"_a = 0,
      R"(The x of `root`, on every rank.

>>> jt.array([jt.rank]).mpi_broadcast()
jt.Var([0], dtype=int32))");
  api.method("mpi_all_gather", all_gather, "x",
             R"(All ranks' x, joined along axis 0.

>>> jt.array([jt.rank]).mpi_all_gather()
jt.Var([0], dtype=int32))");
  api.method("mpi_all_to_all", all_to_all, "x",
             R"(Cuts x along axis 0, sends part r to rank r, and joins what arrives.

>>> jt.arange(jt.world_size).mpi_all_to_all()
jt.Var([0], dtype=int32))");
  api.method("mpi_send", send_to_rank, "x", "destination"_a,
             R"(Sends x at the next sync. It gives a zero, through which the receiver's gradient flows back to x.

>>> if jt.rank == 1:
...     zero = jt.ones(3).mpi_send(0))");
  api.method("mpi_receive", receive_from_rank, "x", "source"_a,
             "What `source` sends, which has the dtype and shape of x. Asking for the gradient of x sends the result's "
             "gradient back."
             R"(

>>> if jt.rank == 0 and jt.world_size > 1:
...     y = jt.zeros(3).mpi_receive(1))");
}

}  // namespace jute::python
