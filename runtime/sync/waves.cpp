#include "runtime/sync/waves.h"

#include <algorithm>
#include <memory>
#include <ranges>
#include <unordered_map>
#include <utility>

#include "runtime/sync/opaque_call.h"

namespace jute {
namespace {

/// A cheap value is recomputed in later waves while that reads at most this many stored values of about its size.
constexpr int kMostSources = 2;

struct Facts {
  /// The first wave whose Program can read it.
  int wave = 0;
  bool is_read_later = false;
  /// If it is read later. A heavy node's operand is, since its own wave must write it to memory anyway.
  bool is_stored = false;
  bool prefers_channels_last = false;
  /// The large values in memory that it is derived from.
  SmallVector<const Node*, kMostSources + 1> sources;
};

/// Makes `node` the elements of `source`, with axis 1 moved to the end, or with the last axis moved back there.
void become_turned(Node& node, Node& source, bool to_channels_last) {
  Point point = coordinates_of(node.shape);
  std::rotate(point.begin() + 1, to_channels_last ? point.end() - 1 : point.begin() + 2, point.end());
  Node* fill = make_node({.kind = Kind::scalar}, node.dtype, {1});
  fill->arguments = {0};
  fill->sequence = -node.sequence;  // An operand must be older than its user.
  node.operation = {.kind = Kind::reindex, .detail = std::make_shared<const Detail>(IndexMap{std::move(point)})};
  node.ran_before = false;
  add_operand(node, source);
  add_operand(node, *fill);
}

void store_channels_last(Wave& wave, Node& activation) {
  Shape shape = activation.shape;
  std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
  Node& copy = *make_node({}, activation.dtype, shape);
  become_turned(copy, activation, true);
  wave.activations.add(activation);
  wave.channels_last.add(copy);
  wave.stored.add(copy);
}

bool is_view(const Node& node) {
  const Kind kind = node.operation.kind;
  return (kind == Kind::reindex || kind == Kind::reshape) && node.operands[0]->shape.numel() == node.shape.numel();
}

class Cutter {
 public:
  explicit Cutter(std::span<Node* const> wanted) {
    collect({wanted.begin(), wanted.end()});
    number_waves();
    for (const Node* node : wanted) {
      if (node->is_pending()) facts_[node].is_read_later = true;
    }
    store_heavy_operands();
    store_long_derivations();
    follow_convolutions();
  }

  std::vector<Wave> waves() {
    std::vector<Wave> waves(wave_count_);
    for (Node* node : std::views::reverse(pending_)) {
      const Facts& facts = facts_[node];
      if (node->call || !facts.is_read_later || facts.wave == wave_count_) continue;
      if (facts.prefers_channels_last && (node->is_costly() ? node->in_gradient : facts.is_stored)) {
        store_channels_last(waves[facts.wave], *node);
      } else if (facts.is_stored || node->is_costly()) {
        waves[facts.wave].stored.add(*node);
      } else {
        each_pending_operand(*node, [](Facts& operand) { operand.is_read_later = true; });
      }
    }
    for (Node* node : pending_) {
      if (!node->call) continue;
      Wave& wave = waves[facts_[node].wave - 1];
      wave.calls.add(*node);
      for (Node* operand : node->operands) wave.stored.add(*operand);
    }
    return waves;
  }

 private:
  void each_pending_operand(const Node& node, const auto& visit) {
    for (const Node* operand : node.operands) {
      if (operand->is_pending()) visit(facts_[operand]);
    }
  }

  void collect(std::vector<Node*> unvisited) {
    while (!unvisited.empty()) {
      Node* node = unvisited.back();
      unvisited.pop_back();
      if (!node->is_pending() || !facts_.try_emplace(node).second) continue;
      pending_.push_back(node);
      unvisited.insert(unvisited.end(), node->operands.begin(), node->operands.end());
    }
    std::ranges::sort(pending_, {}, &Node::sequence);
  }

  void number_waves() {
    int last_effect = 0;
    for (const Node* node : pending_) {
      int wave = 0;
      each_pending_operand(*node, [&](const Facts& operand) { wave = std::max(wave, operand.wave); });
      if (node->call) {
        if (node->call->opaque && node->call->opaque->has_effects()) wave = last_effect = std::max(wave, last_effect);
        wave_count_ = std::max(wave_count_, ++wave);
      }
      facts_[node].wave = wave;
      each_pending_operand(*node, [&](Facts& operand) { operand.is_read_later |= operand.wave < wave; });
    }
  }

  void store_heavy_operands() {
    for (const Node* node : pending_) {
      if (!is_heavy(node->operation.kind)) continue;
      for (const Node* operand : node->operands) {
        while (is_view(*operand)) operand = operand->operands[0];
        if (operand->is_pending() && facts_[operand].wave == facts_[node].wave) facts_[operand].is_stored = true;
      }
    }
  }

  void store_long_derivations() {
    for (const Node* node : pending_) {
      if (node->is_costly()) continue;
      Facts& facts = facts_[node];
      const auto add = [&](const Node* source) {
        const bool counts =
            2 * source->shape.numel() >= node->shape.numel() && std::ranges::count(facts.sources, source) == 0;
        if (counts && facts.sources.size() <= kMostSources) facts.sources.push_back(source);
      };
      for (const Node* operand : node->operands) {
        if (!operand->is_pending() || operand->is_costly() || facts_[operand].is_stored) {
          add(operand);
        } else {
          std::ranges::for_each(facts_[operand].sources, add);
        }
      }
      facts.is_stored |= facts.is_read_later && facts.sources.size() > kMostSources;
    }
  }

  void follow_convolutions() {
    for (const Node* node : pending_) {
      if (node->shape.rank() < 3 || node->call || is_heavy(node->operation.kind)) continue;
      facts_[node].prefers_channels_last = std::ranges::any_of(node->operands, [&](const Node* operand) {
        const Kind kind = operand->operation.kind;
        if (kind == Kind::convolution || kind == Kind::convolution_image_gradient) {
          return node->operation.kind != Kind::elementwise && node->shape[1] == operand->shape.back();
        }
        return operand->is_pending() && facts_[operand].prefers_channels_last && node->shape[1] == operand->shape[1];
      });
    }
  }

  /// In the order of recording.
  std::vector<Node*> pending_;
  std::unordered_map<const Node*, Facts> facts_;
  int wave_count_ = 0;
};

}  // namespace

void Wave::adopt_copies() const {
  auto copy = channels_last.begin();
  for (Node* activation : activations) {
    Node& source = **copy++;
    if (!activation->is_pending() || !source.storage) continue;
    settle(*activation, nullptr);
    become_turned(*activation, source, false);
  }
}

std::vector<Wave> waves_before(std::span<Node* const> wanted) { return Cutter(wanted).waves(); }

}  // namespace jute
