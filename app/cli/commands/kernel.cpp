#include <fmt/format.h>

#include <algorithm>

#include "app/cli/commands/kernel_host.h"
#include "app/cli/support/console.h"
#include "core/errors.h"
#include "core/units.h"
#include "io/document.h"

namespace shardlab::cli {
namespace {

using report::KernelStage;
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
         request.options.double_buffer ? "double" : "single", report::tile_text(cost.tile, request.tile_dimensions()),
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

ExitStatus execute_kernel(const Arguments& arguments, Processes& /*processes*/) {
  const KernelRequest request = read_kernel_request(arguments);
  std::vector<KernelCost> tried;
  report::KernelReport result{request.name, shape_of(request), request.dtype, request.options,
                              stages_of(request, &tried)};
  if (request.kind == KernelKind::matmul_bias_silu) {
    result.fused_s = report::total_seconds(matmul_bias_silu(request, true, nullptr));
    result.unfused_s = report::total_seconds(matmul_bias_silu(request, false, nullptr));
  }
  if (arguments.switches.contains("tune")) {
    tried.push_back(result.stages.front().cost);
    result.ranking = ranked(tried);
  }
  if (arguments.switches.contains("host")) result.host = check_on_host(request);
  print(arguments.switches.contains("json") ? report::kernel_json(request.card, result)
                                            : report::kernel_text(request.card, result));
  return result.host && !result.host->passed() ? ExitStatus::our_fault : ExitStatus::answered;
}

}  // namespace

Command kernel_command() {
  return {
      .name = "kernel",
      .summary = "Show how a card's cores run one kernel, and what limits it",
      .operand = "KIND",
      .operand_help = "KIND is gemm (the default), add, attention or matmul-bias-silu.",
      .examples = {"shardlab kernel gemm -m 4096 -n 512 -k 4096 --tune",
                   "shardlab kernel gemm --tile 128x128x64 --no-double-buffer",
                   "shardlab kernel attention --seq 8192 --heads 8 --backward --card a100-80g",
                   "shardlab kernel matmul-bias-silu -m 512 -n 512 --unfused --host"},
      .switches = {{"backward", "attention's backward pass"},
                   {"no-causal", "attention with no mask"},
                   {"unfused", "matmul, bias and SiLU as three kernels"},
                   {"no-double-buffer", "copies and arithmetic take turns"},
                   {"tune", "rank the tilings that fit"},
                   {"host", "also compute it on this CPU, check the result, and compare fp16 with fp32 sums"}},
      .options = {{"card", "NAME", "a preset or a card file"},
                  {"m,m", "N", "rows of the product; 2048 by default"},
                  {"n,n", "N", "its columns; 2048 by default"},
                  {"k,k", "N", "terms in each sum; 2048 by default"},
                  {"layout", "NAME", "nt (a forward pass, the default), nn (input gradient) or tn (weight gradient)"},
                  {"batch", "N", "products of a gemm, or sequences of attention; 1 by default"},
                  {"elements", "N", "of an add; 16777216 by default"},
                  {"seq", "N", "tokens in a sequence; 4096 by default"},
                  {"heads", "N", "32 by default"},
                  {"head-dim", "N", "128 by default"},
                  {"dtype,d", "NAME", "bf16, fp16 or fp32; by default bf16 if the card has it, or else fp16"},
                  {"tile", "SIZES", "MxNxK or MxNxKxSPLITS for a product, MxN for attention, elements for an add"},
                  {"clock", "SHARE", "of the nominal clock, such as 0.8, or 'sustained'; 1 by default"}},
      .execute = execute_kernel};
}

}  // namespace shardlab::cli
