#include "hardware/kernel_cost.h"

#include <algorithm>
#include <functional>

#include "hardware/tile_model.h"

namespace shardlab {

BufferBytes buffer_capacities(const CoreSpec& cores) {
  return {cores.l1_bytes, cores.l0_input_bytes, cores.l0_input_bytes, cores.l0_output_bytes, cores.vector_buffer_bytes};
}

Unit KernelCost::limit() const { return static_cast<Unit>(std::ranges::max_element(busy_s) - busy_s.begin()); }

bool KernelCost::fits(const CoreSpec& cores) const {
  return std::ranges::equal(buffer_bytes, buffer_capacities(cores), std::less_equal{});
}

double kernel_seconds(const CardSpec& card, const GemmWork& work) {
  const double tiled_s = best_cost(card, work, {.clock = card.compute.sustained_clock}).seconds;
  const int64_t aligned = card.compute.cores.aligned_bytes / element_bytes(work.dtype);
  if (work.dtype == DType::fp32 || aligned < 2 || (work.n % aligned == 0 && work.k % aligned == 0)) return tiled_s;
  // An older library has no kernel for the matrix units that takes such rows.
  const double flops = 2.0 * static_cast<double>(work.batch * work.m) * static_cast<double>(work.n * work.k);
  return std::max(tiled_s, flops / (card.compute.misaligned_share * card.matrix_peak_flops(work.dtype)));
}

double kernel_seconds(const CardSpec& card, const AttentionWork& work) {
  return best_cost(card, work, {.clock = card.compute.sustained_clock}).seconds;
}

double kernel_seconds(const CardSpec& card, const VectorWork& work) {
  return best_cost(card, work, {.clock = card.compute.sustained_clock}).seconds;
}

double host_seconds(const Cluster& cluster, int64_t traffic_bytes) {
  const int sharing = std::min(cluster.cards, cluster.cards_per_node);
  const HostSpec& host = cluster.card.host;
  const double share = host.memory_bytes_per_s / sharing;
  return static_cast<double>(traffic_bytes) /
         (host.rank_bytes_per_s > 0 ? std::min(share, host.rank_bytes_per_s) : share);
}

}  // namespace shardlab
