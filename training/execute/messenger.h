#pragma once

#include <map>
#include <utility>

#include "collectives/exchange.h"
#include "training/execute/op_context.h"

namespace shardlab {

/// Runs a card's communication ops, one at a time. An op is carried out where it is launched: the data is the same
/// whenever it moves, and the timeline alone says when that would be.
class Messenger {
 public:
  Messenger(const Workload& workload, int card, Transport& transport);

  void start(const Op& op, const Operands& operands, const Bindings& bindings);
  /// True once the op is complete.
  bool advance();

  [[nodiscard]] int awaited_card() const { return exchange_ ? exchange_->awaited_card() : endpoint_.card; }
  /// Since the last call.
  PerLinkClass<int64_t> take_sent_bytes() { return std::exchange(endpoint_.sent_bytes, {}); }

 private:
  const Rounds& rounds_of(Group group, const Collective& call);

  const Workload& workload_;
  Endpoint endpoint_;
  std::map<std::tuple<Group, CollectiveKind, int64_t, DType>, Rounds> known_rounds_;
  std::optional<Exchange> exchange_;
  std::vector<std::byte> staging_;  ///< stands for the communicator's own buffer
  std::span<const std::byte> result_;
  std::byte* destination_ = nullptr;  ///< of the result, where the exchange does not leave it in place
};

}  // namespace shardlab
