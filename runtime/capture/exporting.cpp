#include "runtime/capture/exporting.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "jit/backend/kernel_memo.h"
#include "jit/manifest/function_file.h"
#include "runtime/capture/routine_runner.h"
#include "runtime/data.h"
#include "runtime/process/embedder.h"
#include "runtime/process/flags.h"
#include "runtime/process/lock.h"
#include "runtime/process/stats.h"
#include "runtime/process/thread_pool.h"

namespace jute {
namespace {

using jit::FunctionFile;
using jit::Routine;

jit::Target checked_target(const std::string& name) {
  if (const std::optional<jit::Target> target = jit::target_named(name)) return *target;
  throw ValueError(fmt::format(
      "there is no target \"{}\"; expected native, x86-64-v2, x86-64-v3, x86-64-v4, aarch64, or a GPU such as sm_90",
      name));
}

/// Returns the source of every kernel that `file` can run on `target`.
std::set<std::string> sources_for(const FunctionFile& file, const jit::Target& target) {
  std::set<std::string> sources;
  jit::KernelMemo memo;
  const auto add = [&](const Routine& routine) {
    const jit::Plan plan = make_plan(routine.program, {.target = target, .use_tensorcore = file.use_tensorcore}, memo);
    for (const jit::KernelSource& source : sources_of(plan)) sources.emplace(source.text);
  };
  for (const FunctionFile::Variant& variant : file.variants) {
    add(variant.routine);
    if (needs_checks_first(variant.routine)) add(checks_of(variant.routine));
  }
  return sources;
}

void add_kernels(FunctionFile& file, const jit::Target& target) {
  struct Job {
    std::string source, binary = {};
    std::exception_ptr failure = nullptr;
  };
  const Waiting waiting;
  const CompilerLock lock;
  const auto jobs = std::make_shared<std::vector<Job>>();
  for (const std::string& source : sources_for(file, target)) jobs->push_back({source});
  const jit::Compiler compiler = jit::compiler_for(target);
  const cache::BlobStore store(cache::default_folder());
  parallel_for(std::ssize(*jobs), [&](std::int64_t task, int /*thread*/) {
    auto& [source, binary, failure] = (*jobs)[task];
    try {
      const std::string blob = store.get(compiler.key_of(source)).value_or("");
      const std::optional<jit::CachedKernel> cached = jit::decode_kernel(blob);
      binary = cached ? std::string(cached->binary) : compiler.compile(source);
      if (cached) return;
      ++stats().kernels_compiled;
      store.put(compiler.key_of(source), jit::encode({compiler.target, source, binary}));
    } catch (...) {
      failure = std::current_exception();
    }
  });

  FunctionFile::Kernels& kernels = file.kernels[compiler.target] = {};
  for (const auto& [source, binary, failure] : *jobs) {
    if (failure) std::rethrow_exception(failure);
    kernels.emplace(compiler.key_of(source), binary);
  }
  file.owners.push_back(jobs);
}

/// Gives the file each tensor at its first use, so that those which no variant needs are left out.
class FileBuilder {
 public:
  explicit FileBuilder(std::span<const Var> stored) : stored_(stored) {}

  void add(const ExampleCall& call) {
    const Trace& trace = *call.trace;
    for (const Trace::Value& value : trace.values) {
      if (value.call == Trace::kNone) continue;
      throw ValueError(
          fmt::format("export: the function needs \"{}\", which is no generated kernel and cannot be stored",
                      trace.calls[value.call].opaque->name()));
    }
    Storages constants;
    FunctionFile::Variant variant{.routine = routine_of(trace, constants), .note = call.note};
    Routine& routine = variant.routine;
    // The user's paths stay out of the file.
    for (auto& [id, name] : routine.checks) name.erase(std::min(name.find(" at "), name.size()));
    for (const auto& [dtype, shape] : call.arguments) variant.arguments.push_back({dtype, shape});
    for (const Trace::Tensor& result : std::span(trace.outputs).first(trace.outputs.size() - call.writes.size())) {
      const Trace::Value& value = trace.values[result.value];
      variant.results.push_back({value.dtype, result.has_axes ? value.shape : Shape()});
    }
    for (const int tensor : call.writes) variant.writes.push_back(position_of(tensor));

    const bool may_overwrite = has_cheap_checks(routine);
    const std::vector<ValueId> inputs = routine.inputs;
    routine.inputs.resize(call.arguments.size());
    for (std::size_t k = 0; k < inputs.size() - call.arguments.size(); ++k) {
      const ValueId id = inputs[call.arguments.size() + k];
      if (id == Routine::kUnused) continue;
      routine.inputs.push_back(id);
      const Trace::Value& value = trace.values[id];
      if (k >= call.reads.size()) {
        variant.reads.push_back(
            add_tensor({value.dtype, value.shape}, pin(constants[k - call.reads.size()]->copy_at(kHost))));
        continue;
      }
      variant.reads.push_back(position_of(call.reads[k]));
      const bool is_replaced = std::ranges::count(call.writes, call.reads[k]) > 0;
      if (may_overwrite && is_replaced && std::ranges::count(routine.outputs, id) == 0)
        routine.program[id].kept = false;
    }
    file.variants.push_back(std::move(variant));
  }

  FunctionFile file{.use_tensorcore = flags().use_tensorcore};

 private:
  int add_tensor(const FunctionFile::Type& type, std::shared_ptr<const void> data) {
    const auto bytes = static_cast<std::size_t>(type.shape.numel() * size_of(type.dtype));
    file.tensors.push_back({type, {static_cast<const char*>(data.get()), bytes}});
    file.owners.push_back(std::move(data));
    return static_cast<int>(file.tensors.size()) - 1;
  }

  int position_of(int tensor) {
    const auto [entry, is_new] = positions_.try_emplace(tensor);
    if (is_new) entry->second = add_tensor({stored_[tensor].dtype(), stored_[tensor].shape()}, read(stored_[tensor]));
    return entry->second;
  }

  std::span<const Var> stored_;
  std::map<int, int> positions_;
};

void write_with_kernels(const std::filesystem::path& path, FunctionFile& file, std::span<const std::string> names) {
  std::vector<jit::Target> targets;
  for (const std::string& name : names) targets.push_back(checked_target(name));
  for (const jit::Target& target : targets) add_kernels(file, target);
  const Waiting waiting;
  write_function(path, file);
}

}  // namespace

void export_function(const std::filesystem::path& path, std::span<const ExampleCall> calls, std::span<const Var> stored,
                     std::vector<std::string> targets) {
  if (targets.empty()) {
    const bool is_arm = jit::host_isa() == jit::Isa::aarch64;
    targets =
        is_arm ? std::vector<std::string>{"aarch64"} : std::vector<std::string>{"x86-64-v2", "x86-64-v3", "x86-64-v4"};
  }
  FileBuilder builder(stored);
  {
    const GraphLock lock;
    for (const ExampleCall& call : calls) builder.add(call);
  }
  write_with_kernels(path, builder.file, targets);
}

void add_targets(const std::filesystem::path& path, std::span<const std::string> targets) {
  FunctionFile file = jit::read_function(path);
  write_with_kernels(path, file, targets);
}

}  // namespace jute
