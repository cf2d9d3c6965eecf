#include "app/microbench/kernel_bench.h"

#include <fmt/format.h>

#include "core/errors.h"
#include "core/units.h"
#include "io/document.h"

namespace shardlab::microbench {
namespace {

using Stages = std::vector<KernelStage>;

constexpr double kBiasFlops = 1;
constexpr double kSiluFlops = 4;  // negate, exponentiate, add, divide

void require_fit(const KernelRequest& request, const KernelCost& cost) {
  const BufferBytes capacities = buffer_capacities(request.card.compute.cores);
  Names overflows;
  for (std::size_t buffer = 0; buffer < capacities.size(); ++buffer) {
    if (cost.buffer_bytes.at(buffer) <= capacities.at(buffer)) continue;
    overflows.push_back(fmt::format("{} needs {} and has {}", kBufferNames.at(buffer),
                                    format_bytes(cost.buffer_bytes.at(buffer)), format_bytes(capacities.at(buffer))));
  }
  if (overflows.empty()) return;
  refuse("a {}-buffered tile of {} does not fit a core of {}: {}{}",
         request.options.double_buffer ? "double" : "single", tile_text(cost.tile, request.tile_dimensions()),
         printable(request.card.name), fmt::join(overflows, "; "), request.tile ? ". --tune lists tiles that fit" : "");
}

/// The kernel that --tile and --tune apply to.
template <typename Work>
KernelStage main_stage(const KernelRequest& request, const std::string& name, const Work& work, double peak_flops,
                       std::vector<KernelCost>* tried) {
  KernelCost cost = best_cost(request.card, work, request.options, tried);
  if (request.tile) cost = tiled_cost(request.card, work, *request.tile, request.options);
  require_fit(request, cost);
  return {name, cost, peak_flops * request.options.clock, request.tile_dimensions()};
}

Stages matmul_bias_silu(const KernelRequest& request, bool fused, std::vector<KernelCost>* tried) {
  const CardSpec& card = request.card;
  GemmWork gemm = request.gemm;
  const int64_t bias_bytes = gemm.n * element_bytes(gemm.dtype);
  if (fused) {
    gemm.epilogue_flops = kBiasFlops + kSiluFlops;
    gemm.hbm_bytes += bias_bytes;
    return {main_stage(request, "matmul + bias + SiLU", gemm, card.matrix_peak_flops(gemm.dtype), tried)};
  }
  const auto pass = [&](const char* name, double flops, int64_t more_bytes) {
    const VectorWork work{gemm.m * gemm.n, flops, 2 * gemm.m * bias_bytes + more_bytes};
    return KernelStage{name, best_cost(card, work, request.options), card.compute.vector_flops * request.options.clock};
  };
  return {main_stage(request, "matmul", gemm, card.matrix_peak_flops(gemm.dtype), tried),
          pass("bias", kBiasFlops, bias_bytes), pass("SiLU", kSiluFlops, 0)};
}

Stages stages_of(const KernelRequest& request, std::vector<KernelCost>* tried) {
  const double matrix_flops = request.card.matrix_peak_flops(request.dtype);
  switch (request.kind) {
    case KernelKind::gemm: return {main_stage(request, "GEMM", request.gemm, matrix_flops, tried)};
    case KernelKind::add: return {main_stage(request, "add", request.add, request.card.compute.vector_flops, tried)};
    case KernelKind::attention: return {main_stage(request, "flash attention", request.attention, matrix_flops, tried)};
    case KernelKind::matmul_bias_silu: return matmul_bias_silu(request, request.fused, tried);
  }
  return {};
}

std::string shape_of(const KernelRequest& request) {
  if (request.kind == KernelKind::add) return fmt::format("elements {}", request.add.elements);
  if (request.kind == KernelKind::attention) {
    const AttentionWork& work = request.attention;
    return fmt::format("seq {}, heads {}, head-dim {}, {}, {}", work.queries, work.heads, work.head_dim,
                       request.causal ? "causal" : "no mask", work.backward ? "backward" : "forward");
  }
  const GemmWork& work = request.gemm;
  return fmt::format("m {}, n {}, k {}{}", work.m, work.n, work.k,
                     work.batch > 1 ? fmt::format(", batch {}", work.batch) : "");
}

/// Tiles that were cut down to a small problem may have become the same.
std::vector<KernelCost> ranked(const std::vector<KernelCost>& tried) {
  std::vector<KernelCost> ranking;
  for (const KernelCost& cost : tried) {
    if (std::ranges::count(ranking, cost.tile, &KernelCost::tile) == 0) ranking.push_back(cost);
  }
  std::ranges::stable_sort(ranking, {}, &KernelCost::seconds);
  return ranking;
}

}  // namespace

double total_seconds(const std::vector<KernelStage>& stages) {
  double seconds = 0;
  for (const KernelStage& stage : stages) seconds += stage.cost.seconds;
  return seconds;
}

std::string tile_text(const Tile& tile, int dimensions) {
  std::string text = std::to_string(tile.m);
  if (dimensions > 1) text += fmt::format("x{}", tile.n);
  if (dimensions > 2) text += fmt::format("x{}", tile.k);
  if (tile.k_splits > 1) text += fmt::format("x{}", tile.k_splits);
  return text;
}

KernelReport run_kernel_bench(const KernelRequest& request) {
  std::vector<KernelCost> tried;
  KernelReport result{shape_of(request), stages_of(request, &tried)};
  if (request.kind == KernelKind::matmul_bias_silu) {
    result.fused_s = total_seconds(matmul_bias_silu(request, true, nullptr));
    result.unfused_s = total_seconds(matmul_bias_silu(request, false, nullptr));
  }
  if (request.ranks_tilings) {
    tried.push_back(result.stages.front().cost);
    result.ranking = ranked(tried);
  }
  if (request.checks_on_host) result.host = check_on_host(request);
  return result;
}

}  // namespace shardlab::microbench
