/// cuDNN's graph interface: descriptors, and a routine that runs a graph of one operation.
#pragma once

#include <cstdint>
#include <deque>
#include <forward_list>
#include <optional>
#include <span>
#include <vector>

#include "runtime/cuda/libraries/cudnn_api.h"
#include "runtime/cuda/libraries/routine.h"

namespace jute::cuda::dnn {

/// One attribute's values, which must outlive this struct.
struct Attribute {
  template <class T>
  Attribute(int name, int type, const T& value) : name(name), type(type), count(1), values(&value) {}
  Attribute(int name, int type, std::span<const std::int64_t> all)
      : name(name), type(type), count(std::ssize(all)), values(all.data()) {}

  int name, type;
  std::int64_t count;
  const void* values;
};

inline Attribute numbers(int name, std::span<const std::int64_t> values) { return {name, kInt64Type, values}; }

/// Makes a descriptor of that `kind`, and finalizes it.
Descriptor finished(int kind, const std::vector<Attribute>& attributes);

int type_of(Dtype dtype);

/// Its algorithms are the engines that cuDNN's heuristics advise, less those that are too imprecise or need too much
/// workspace.
class GraphRoutine : public LibraryRoutine {
 public:
  int library_version() const override;
  std::size_t prepare_next() override;

 protected:
  GraphRoutine(const Device& device, const jit::LibraryProblem& problem);

  /// Keeps `descriptor` alive as long as the engines that may refer to it.
  Object keep(Descriptor descriptor);
  /// A subclass's constructor ends with this.
  void set_operation(Object operation);
  /// `addresses` are those of the tensors with these `ids`.
  void execute(std::size_t rank, std::span<const std::int64_t> ids, std::span<const std::int64_t> addresses,
               void* workspace, Stream stream) const;

 private:
  void search(int heuristic);
  std::optional<std::size_t> adopt(Descriptor configuration);

  Object handle_;
  jit::LibraryProblem problem_;
  /// The latest is first, and is destroyed first.
  std::forward_list<Descriptor> kept_;
  Object graph_ = nullptr;
  /// By rank.
  std::vector<Object> plans_;
  /// What has not been tried yet, the most promising first.
  std::deque<int> heuristics_{kQuickHeuristic, kFallbackHeuristic};
  std::deque<Descriptor> candidates_;
};

}  // namespace jute::cuda::dnn
