// One kernel on a card's cores, as `shardlab kernel` shows it.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "hardware/tile_model.h"

namespace shardlab::microbench {

enum class KernelKind : std::uint8_t { gemm, add, attention, matmul_bias_silu };

struct KernelRequest {
  KernelKind kind = KernelKind::gemm;
  std::string name;
  CardSpec card;
  DType dtype = DType::bf16;
  KernelOptions options;
  std::optional<Tile> tile;

  // Only the work of `kind` is filled in.
  GemmWork gemm;
  VectorWork add;
  AttentionWork attention;
  bool fused = true;
  bool causal = true;
  bool ranks_tilings = false;
  bool checks_on_host = false;

  [[nodiscard]] int tile_dimensions() const {
    if (kind == KernelKind::add) return 1;
    return kind == KernelKind::attention ? 2 : 3;
  }
};

/// One launch on the emulated card.
struct KernelStage {
  std::string name;
  KernelCost cost;
  double peak_flops = 0;  ///< of the unit that does its arithmetic, at the clock in use
  int tile_dimensions = 1;
};

struct Roofline {
  Roofline(const CardSpec& card, const KernelStage& stage)
      : flops_per_byte(stage.cost.flops / stage.cost.hbm_bytes),
        ridge_flops_per_byte(stage.peak_flops / card.compute.hbm_bytes_per_s),
        roof_flops(std::min(stage.peak_flops, flops_per_byte * card.compute.hbm_bytes_per_s)),
        reached_flops(stage.cost.flops / stage.cost.seconds) {}

  [[nodiscard]] const char* side() const { return flops_per_byte < ridge_flops_per_byte ? "memory" : "compute"; }

  double flops_per_byte;
  double ridge_flops_per_byte;
  double roof_flops;
  double reached_flops;
};

/// Errors are the root mean square of the difference from double precision, over that of the values.
struct HostCheck {
  struct Accumulation {
    double fp16_error = 0;
    double fp32_error = 0;
    int64_t terms = 0;  ///< in the longest sum
  };

  std::string computed;  ///< what was run, in words
  double seconds = 0;
  int64_t checked_values = 0;
  double error = 0;
  double tolerance = 0;
  std::optional<Accumulation> accumulation;  ///< absent where nothing is summed

  [[nodiscard]] bool passed() const { return error <= tolerance; }
};

struct KernelReport {
  std::string shape;
  std::vector<KernelStage> stages;
  std::optional<double> fused_s;  ///< both are given for a kernel that can be either
  std::optional<double> unfused_s;
  std::vector<KernelCost> ranking;  ///< of the first stage's tilings, fastest first
  std::optional<HostCheck> host;
};

double total_seconds(const std::vector<KernelStage>& stages);

/// "128x256x64", as --tile takes it.
std::string tile_text(const Tile& tile, int dimensions);

/// Runs the real kernel on random operands, and compares a spread of its outputs with double precision.
/// Throws InputError for work that would keep the host busy for minutes.
HostCheck check_on_host(const KernelRequest& request);

/// Throws InputError for a tile that does not fit a core.
KernelReport run_kernel_bench(const KernelRequest& request);

}  // namespace shardlab::microbench
