#pragma once

#include <map>
#include <utility>

#include "collectives/transport/exchange.h"
#include "training/execute/ops/op_context.h"

namespace shardlab {

/// Runs a card's communication ops, one at a time. An op is carried out where it is launched: the data is the same
/// whenever it moves, and the timeline alone says when that would be.
class Messenger {
 public:
  Messenger(const Workload& workload, int card, Transport& transport);

  void start(const OpContext& context, const Bindings& bindings);
  /// Leaves a collective out. Libraries pair a group's collectives by their order, so the card's later ones then match
  /// only those of cards that have left as many out.
  void pass_over(Group group);
  /// True once the op is complete.
  bool advance();

  [[nodiscard]] int awaited_card() const { return exchange_ ? exchange_->awaited_card() : endpoint_.card; }
  void count_copy_to_host(int64_t bytes) { endpoint_.sent_bytes[static_cast<int>(LinkClass::pcie)] += bytes; }
  /// Since the last call.
  PerLinkClass<int64_t> take_sent_bytes() { return std::exchange(endpoint_.sent_bytes, {}); }

 private:
  /// Bytes of the staging buffer that go to an output once the exchange is over.
  struct Result {
    int64_t offset = 0;
    std::span<std::byte> destination;
  };

  [[nodiscard]] int tag_of(Group group) const;
  const Rounds& rounds_of(Group group, const Collective& call);
  /// Puts the input where the collective expects it, and returns the buffer.
  std::byte* fill_buffer(const OpContext& context, const Collective& call);
  void start_routed(const OpContext& context);
  void copy_own_transfers(Round& round, int64_t element_size);
  void start_pipeline_message(const OpContext& context);

  const Workload& workload_;
  const Mesh& mesh_;
  Endpoint endpoint_;
  std::map<std::tuple<Group, CollectiveKind, int64_t, DType>, Rounds> known_rounds_;
  std::array<int, kGroups> passed_over_{};
  std::optional<Exchange> exchange_;
  HostBytes staging_;  ///< stands for the communicator's own buffer
  std::vector<Result> results_;
  Rounds own_rounds_;  ///< of a message that no algorithm plans
};

}  // namespace shardlab
