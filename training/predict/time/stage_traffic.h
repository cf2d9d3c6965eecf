#pragma once

#include <map>

#include "hardware/traffic.h"
#include "training/predict/links.h"

namespace shardlab {

/// What a card of one stage moves in an applied step, before the links are known.
class StageTraffic {
 public:
  StageTraffic(const Program& program, int stage);

  [[nodiscard]] PerLinkClass<int64_t> sent_by(int card, const Links& links) const;
  /// What the card sends to each peer, and what it fetches from its host.
  [[nodiscard]] std::vector<Copy> copies_of(int card, const Links& links) const;

 private:
  const Mesh& mesh_;
  std::map<std::tuple<Group, CollectiveKind, int64_t, DType>, int64_t> calls_;
  std::vector<std::pair<const Op*, int64_t>> send_bytes_;
  int64_t to_host_bytes_ = 0;
  int64_t from_host_bytes_ = 0;
};

}  // namespace shardlab
