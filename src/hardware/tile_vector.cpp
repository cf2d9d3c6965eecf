// A vector core copies a run of elements into its Unified Buffer, works on them there, and copies the results out.
#include "hardware/tile_common.h"

namespace shardlab {
namespace {

using namespace tiles;

/// One vector instruction takes this many fp32 elements.
constexpr int64_t kLanes = 64;

/// Buffer bytes for each element, over all operands. An op that moves over 64 loads its operands one after another.
double staged_bytes_per_element(const VectorWork& work) {
  return std::clamp(real(work.hbm_bytes) / real(work.elements), 1.0, 64.0);
}

}  // namespace

Tile tile_of_bytes(const VectorWork& work, int64_t bytes) {
  return {static_cast<int64_t>(real(bytes) / staged_bytes_per_element(work))};
}

KernelCost tiled_cost(const CardSpec& card, const VectorWork& work, const Tile& wanted, const KernelOptions& options) {
  if (work.elements <= 0) return empty_kernel(card, work.hbm_bytes);
  const CoreSpec& cores = card.compute.cores;
  const CoreRates rates(card, DType::fp32, options.clock);
  const int64_t elements = std::min(wanted.m, work.elements);
  KernelCost cost{.tile = {elements},
                  .tiles = real(ceil_div(work.elements, elements)),
                  .flops = real(work.elements) * work.flops_per_element,
                  .hbm_bytes = real(work.hbm_bytes)};
  cost.waves = std::ceil(cost.tiles / cores.vector_count);
  cost.buffer_bytes.back() =
      static_cast<int64_t>(real(elements) * staged_bytes_per_element(work)) * (options.double_buffer ? 2 : 1);

  const double core_share = real(cores.count) / cores.vector_count;
  const double tile_bytes = cost.hbm_bytes * real(elements) / real(work.elements);
  const double copy_s = cores.copy_latency_s + tile_bytes / (rates.l2_bytes_per_s * core_share);
  const double vector_s = real(round_up(elements, kLanes)) * work.flops_per_element / (rates.vector_flops * core_share);
  const double hbm_s = cost.hbm_bytes / rates.card_hbm_bytes_per_s;
  const double launch_s = card.compute.launch_s;
  // Work does not say which of its bytes are written, so both directions count as copy-in.
  cost.busy_s = {launch_s, hbm_s, cost.waves * copy_s, 0, 0, cost.waves * vector_s, 0};
  if (options.double_buffer) {
    const double copies_s = std::max(cost.waves * copy_s, hbm_s);
    const double work_s = cost.waves * vector_s;
    cost.seconds = launch_s + std::max(copies_s, work_s) + std::min(copies_s, work_s) / cost.waves;
  } else {
    const double waits_s = cost.waves * cores.copy_latency_s;
    cost.seconds = launch_s + std::max(cost.waves * copy_s, hbm_s + waits_s) + cost.waves * vector_s;
  }
  return cost;
}

KernelCost best_cost(const CardSpec& card, const VectorWork& work, const KernelOptions& options,
                     std::vector<KernelCost>* tried) {
  if (work.elements <= 0) return empty_kernel(card, work.hbm_bytes);
  constexpr int kHalvings = 4;
  const CoreSpec& cores = card.compute.cores;
  const double bytes = staged_bytes_per_element(work) * (options.double_buffer ? 2 : 1);
  const int64_t most = static_cast<int64_t>(real(cores.vector_buffer_bytes) / bytes) / kLanes * kLanes;
  const int64_t each = ceil_div(work.elements, cores.vector_count);
  FastestTiling fastest(cores, tried);
  // Equal tiles, in the fewest waves that fit and in a few multiples of that.
  int64_t waves = ceil_div(each, most);
  for (int halving = 0; halving < kHalvings; ++halving, waves *= 2) {
    fastest.offer(tiled_cost(card, work, {round_up(ceil_div(each, waves), kLanes)}, options));
  }
  return fastest.best();
}

}  // namespace shardlab
