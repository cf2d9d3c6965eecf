// What the user asks of `shardlab kernel`.
#pragma once

#include "app/cli/support/command.h"
#include "hardware/tile_model.h"

namespace shardlab::cli {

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

  [[nodiscard]] int tile_dimensions() const {
    if (kind == KernelKind::add) return 1;
    return kind == KernelKind::attention ? 2 : 3;
  }
};

/// Throws InputError.
KernelRequest read_kernel_request(const Arguments& arguments);

}  // namespace shardlab::cli
