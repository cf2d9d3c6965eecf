#include "hardware/kernel_cost.h"

#include <algorithm>

#include "hardware/tile_model.h"

namespace shardlab {

double kernel_seconds(const CardSpec& card, const GemmWork& work) {
  return best_cost(card, work, {.clock = card.compute.sustained_clock}).seconds;
}

double kernel_seconds(const CardSpec& card, const AttentionWork& work) {
  return best_cost(card, work, {.clock = card.compute.sustained_clock}).seconds;
}

double kernel_seconds(const CardSpec& card, const VectorWork& work) {
  return best_cost(card, work, {.clock = card.compute.sustained_clock}).seconds;
}

double host_seconds(const Cluster& cluster, int64_t traffic_bytes) {
  const int sharing = std::min(cluster.cards, cluster.cards_per_node);
  return static_cast<double>(traffic_bytes) * sharing / cluster.card.host.memory_bytes_per_s;
}

}  // namespace shardlab
