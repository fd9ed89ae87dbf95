#include "runtime/waves.h"

#include <algorithm>
#include <unordered_map>

#include "runtime/opaque_call.h"

namespace jute {
namespace {

/// A cheap value is recomputed in later waves while that reads at most this many stored values of about its size.
constexpr int kMostSources = 2;

struct Facts {
  /// The first wave whose Program can read it.
  int wave = 0;
  bool is_read_later = false;
  bool is_stored = false;
  /// The large values in memory that it is derived from.
  SmallVector<const Node*, kMostSources + 1> sources;
};

class Cutter {
 public:
  explicit Cutter(std::span<Node* const> wanted) {
    collect({wanted.begin(), wanted.end()});
    number_waves();
    for (const Node* node : wanted) {
      if (node->is_pending()) facts_[node].is_read_later = true;
    }
    store_long_derivations();
  }

  std::vector<Wave> waves() {
    std::vector<Wave> waves(wave_count_);
    for (auto node = pending_.rbegin(); node != pending_.rend(); ++node) {
      const Facts& facts = facts_[*node];
      if ((*node)->call || !facts.is_read_later || facts.wave == wave_count_) continue;
      if (facts.is_stored || (*node)->is_costly()) {
        waves[facts.wave].stored.add(**node);
      } else {
        each_pending_operand(**node, [](Facts& operand) { operand.is_read_later = true; });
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
      facts.is_stored = facts.is_read_later && facts.sources.size() > kMostSources;
    }
  }

  /// In the order of recording.
  std::vector<Node*> pending_;
  std::unordered_map<const Node*, Facts> facts_;
  int wave_count_ = 0;
};

}  // namespace

std::vector<Wave> waves_before(std::span<Node* const> wanted) { return Cutter(wanted).waves(); }

}  // namespace jute
