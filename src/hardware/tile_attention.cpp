// Flash attention. A core holds m rows of one head and streams blocks of n rows past them: it holds queries in the
// forward pass, and keys in the backward pass. In each block the softmax waits for the scores, and the next product
// waits for the softmax.
#include "hardware/tile_common.h"

namespace shardlab {
namespace {

using namespace tiles;

/// Kernels are built for head widths that are a multiple of this, and pad the others.
constexpr int64_t kHeadStep = 32;
/// Backward repeats the softmax, then takes its gradient and converts two matrices where forward converts one.
constexpr double kBackwardVectorWork = 2.5;

bool is_empty(const AttentionWork& work) { return std::min({work.heads, work.queries, work.keys, work.head_dim}) <= 0; }

/// The share of all scores that lie in blocks with a visible one. A block on a mask's edge is computed whole.
double computed_share(double visible_share, const Tile& tile, double streamed) {
  if (visible_share >= 1) return 1;
  // A window leaves less than half visible, and adds a second edge below the diagonal.
  const double edges = 1 + std::sqrt(std::max(0.0, 1 - 2 * visible_share));
  return std::min(1.0, visible_share + edges * real(std::max(tile.m, tile.n)) / (2 * streamed));
}

BufferBytes buffers(const CoreSpec& cores, const AttentionWork& work, const Tile& tile, int64_t copies) {
  const int64_t element = element_bytes(work.dtype);
  const int64_t resident = work.backward ? 2 : 1;  // keys and values with their gradients, or queries with their output
  const int64_t scores_bytes = tile.m * tile.n * kAccumulatorBytes;
  return {(resident * tile.m + copies * tile.n) * tile.k * element,
          l0_bytes(tile.m, tile.k, copies * element, cores.l0_input_bytes),
          l0_bytes(tile.n, tile.k, copies * element, cores.l0_input_bytes),
          resident * tile.m * tile.k * kAccumulatorBytes,
          ceil_div(scores_bytes * cores.count, std::max(cores.vector_count, cores.count))};
}

}  // namespace

KernelCost tiled_cost(const CardSpec& card, const AttentionWork& work, const Tile& wanted,
                      const KernelOptions& options) {
  if (is_empty(work)) return empty_kernel(card, work.hbm_bytes);
  const ComputeSpec& compute = card.compute;
  const CoreSpec& cores = compute.cores;
  const CoreRates rates(card, work.dtype, options.clock);
  const int64_t resident = work.backward ? work.keys : work.queries;
  const int64_t streamed = work.backward ? work.queries : work.keys;
  const Tile tile{round_up(std::min(wanted.m, resident), kCubeSide), round_up(std::min(wanted.n, streamed), kCubeSide),
                  round_up(work.head_dim, kHeadStep)};
  // Forward multiplies for the scores and the output; backward for the scores again and for four gradients.
  const double products = work.backward ? 5 : 2;
  const double all_scores = real(work.heads) * real(work.queries) * real(work.keys);
  KernelCost cost{.tile = tile, .flops = products * 2 * all_scores * real(work.head_dim) * work.visible_share};
  cost.tiles = real(work.heads) * real(ceil_div(resident, tile.m));
  cost.waves = std::ceil(cost.tiles / cores.count);
  cost.buffer_bytes = buffers(cores, work, tile, options.double_buffer ? 2 : 1);

  const double scores = real(tile.m * tile.n);
  const double row_bytes = real(tile.k * element_bytes(work.dtype));
  const double in_s = 2 * real(tile.n) * row_bytes / rates.l2_bytes_per_s;
  const double feed_s = products * real(tile.n) * row_bytes / rates.l1_bytes_per_s;
  const double cube_s = products * 2 * scores * real(tile.k) / (rates.cube_flops * compute.attention_efficiency);
  // The vector peak counts a multiply-add as two, and few of these instructions are one.
  const double vector_ops = scores * cores.softmax_ops * (work.backward ? kBackwardVectorWork : 1);
  // Backward hands over the scores and their gradient.
  const double handoffs_s = cores.handoff_s * (work.backward ? 2 : 1) / options.clock;
  const double vector_s = 2 * vector_ops / rates.vector_flops + handoffs_s;
  // Backward adds each block's part of the queries' gradient to a sum in fp32.
  const double out_s = work.backward ? real(tile.n * tile.k * kAccumulatorBytes) / rates.l2_bytes_per_s : 0;

  const double all_blocks = real(ceil_div(streamed, tile.n));
  const double share = computed_share(work.visible_share, tile, all_blocks * real(tile.n));
  const double mean_blocks = std::max(1.0, all_blocks * share);
  // Newer kernels start on the next block's products during a softmax. A tile's last block has no next.
  const double hidden_s = compute.attention_overlap * (1 - 1 / mean_blocks) * std::min(cube_s, vector_s);
  const double block_s = options.double_buffer ? std::max({in_s + out_s, feed_s, cube_s + vector_s - hidden_s})
                                               : cores.copy_latency_s + in_s + feed_s + cube_s + vector_s + out_s;
  // Under a mask tiles differ in length, so the cores do not keep in step and end about half a tile apart.
  const double effective_waves = share < 1 ? std::min(cost.waves, cost.tiles / cores.count + 0.5) : cost.waves;
  const double blocks = std::max(effective_waves * mean_blocks, std::min(all_blocks, 2 * mean_blocks));
  // Filling and draining the pipeline costs each tile a block, and its own rows must come in and go out.
  const double ends_s = real(tile.m) * row_bytes * (work.backward ? 2 : 1) / rates.l2_bytes_per_s;
  const double rounds = std::max(effective_waves, 1.0);
  const double cores_s = blocks * block_s + rounds * (block_s + 2 * ends_s + cores.copy_latency_s);

  // The part of a head's streamed rows that L2 cannot hold is read again by each wave.
  const double lost_bytes = std::max(0.0, 2 * real(streamed) * row_bytes - real(cores.l2_bytes));
  const double row_count = real(work.heads) * real(work.queries);
  const double min_bytes = work.hbm_bytes > 0
                               ? real(work.hbm_bytes)
                               : (work.backward ? 4 : 2) * row_bytes * real(work.heads) * real(resident + streamed);
  const double streamed_bytes = min_bytes + std::max(0.0, cost.waves - real(work.heads)) * lost_bytes * share;
  // Backward has a kernel before it, which reads the output and its gradient and clears that sum, and one after it,
  // which converts the sum.
  const double auxiliary_bytes = work.backward ? row_count * (3 * row_bytes + 2 * real(tile.k * kAccumulatorBytes)) : 0;
  const double launch_s = compute.launch_s * (work.backward ? 3 : 1);
  cost.hbm_bytes = streamed_bytes + auxiliary_bytes;
  cost.busy_s = {launch_s,
                 cost.hbm_bytes / rates.card_hbm_bytes_per_s,
                 blocks * in_s + rounds * ends_s,
                 blocks * feed_s,
                 blocks * cube_s,
                 blocks * vector_s,
                 blocks * out_s + rounds * ends_s};
  cost.seconds = launch_s + auxiliary_bytes / rates.card_hbm_bytes_per_s +
                 std::max(cores_s, streamed_bytes / rates.card_hbm_bytes_per_s);
  return cost;
}

KernelCost best_cost(const CardSpec& card, const AttentionWork& work, const KernelOptions& options,
                     std::vector<KernelCost>* tried) {
  if (is_empty(work)) return empty_kernel(card, work.hbm_bytes);
  constexpr int64_t kMostResident = 128;
  constexpr int64_t kMostStreamed = 1024;
  FastestTiling fastest(card.compute.cores, tried);
  // Tiles below 64 rows are only for heads too wide for any other.
  for (const int64_t smallest : {int64_t{64}, kCubeSide}) {
    for (int64_t m = smallest; m <= kMostResident; m *= 2) {
      for (int64_t n = smallest; n <= kMostStreamed; n *= 2) fastest.offer(tiled_cost(card, work, {m, n}, options));
    }
    if (fastest.found()) return fastest.best();
  }
  // The head is too wide for any tile. An estimate still needs a time, and the caller can see that the tile does not
  // fit.
  return tiled_cost(card, work, {kCubeSide, kCubeSide}, options);
}

}  // namespace shardlab
