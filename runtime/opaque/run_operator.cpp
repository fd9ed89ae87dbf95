#include "runtime/opaque/run_operator.h"

#include <algorithm>
#include <utility>

#include "runtime/data.h"
#include "runtime/graph/tape.h"
#include "runtime/process/lock.h"
#include "runtime/record.h"
#include "runtime/sync/sync.h"

namespace jute {
namespace {

using Loans = std::vector<std::shared_ptr<void>>;

class OperatorOpaque final : public Opaque {
 public:
  OperatorOpaque(std::shared_ptr<OperatorInstance> op, Loans loans) : op_(std::move(op)), loans_(std::move(loans)) {}

  std::string_view name() const override { return op_->name(); }
  bool can_repeat() const override { return false; }
  bool runs_on(Place place) const override { return place == op_->place(); }
  void run(std::span<const Tensor> /*inputs*/, std::span<const Tensor> outputs) override { run_at(kHost, outputs); }
  void launch(std::span<const Tensor> /*inputs*/, std::span<const Tensor> outputs, Device& device) override {
    run_at(device.place(), outputs);
  }

 private:
  void run_at(Place place, std::span<const Tensor> outputs) {
    if (place != op_->place()) throw ValueError(op_->name() + ": another thread changed the device during the call");
    std::vector<void*> inputs;
    for (const std::shared_ptr<void>& loan : loans_) inputs.push_back(loan.get());
    op_->run(inputs, outputs);
  }

  std::shared_ptr<OperatorInstance> op_;
  Loans loans_;
};

}  // namespace

std::vector<Var> run_operator(const std::shared_ptr<OperatorInstance>& op) {
  const GraphLock lock;
  {
    std::vector<Var> together;  // Computed by one Program, in which they may fuse.
    for (const Var* var : op->given()) together.push_back(*var);
    for (const Var& var : together) Tape::require_constant(var, "an operator class takes the memory of a tensor");
    if (!together.empty()) sync(together);
  }
  // Memory that is shared with an array on another device cannot move. The operator gets a copy, which is copied back.
  std::map<Var*, Var> copies;
  Loans loans;
  for (Var* var : op->given()) {
    const bool is_elsewhere = place_of_loan(*var).value_or(op->place()) != op->place();
    if (is_elsewhere && !copies.contains(var)) copies[var] = var->stopped();
    loans.push_back(lend(is_elsewhere ? copies[var] : *var, op->place()));
  }

  std::vector<TensorType> types = op->output_types();
  if (types.empty()) types.push_back({Dtype::boolean, {1}});  // A node needs a result.
  std::vector<Var> results = record_opaque(std::make_shared<OperatorOpaque>(op, std::move(loans)), {}, types);
  sync(results);
  for (const auto& [var, copy] : copies) {
    const Place place = place_of_loan(*var).value_or(kHost);
    read_into(copy, lend(*var, place).get(), place);
  }
  results.resize(op->output_types().size());
  return results;
}

}  // namespace jute
