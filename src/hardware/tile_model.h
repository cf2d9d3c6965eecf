// The cost of a kernel from how the cores run it. Tiles are dealt over the cores in waves. Each climbs from HBM through
// L2 to L1 and L0, or to the Unified Buffer, and goes through copy-in, cube or vector work, and copy-out.
#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "hardware/kernel_cost.h"

namespace shardlab {

/// A GEMM's tile is m by n outputs, summed k at a time. Attention's is the m rows that a core keeps (queries, or keys
/// in the backward pass) by the n that it streams past them at a time. A vector op's is m elements.
struct Tile {
  int64_t m = 1;
  int64_t n = 1;
  int64_t k = 1;
  int64_t k_splits = 1;  ///< cores that share the sum of one GEMM tile

  bool operator==(const Tile&) const = default;
};

struct KernelOptions {
  double clock = 1;  ///< as a share of nominal; it scales everything but HBM and the launch
  bool double_buffer = true;
};

enum class Unit : std::uint8_t { launch, hbm, copy_in, l0_feed, cube, vector, copy_out };
inline constexpr std::array<std::string_view, 7> kUnitNames = {"launch", "hbm",    "copy_in", "l0_feed",
                                                               "cube",   "vector", "copy_out"};

enum class Buffer : std::uint8_t { l1, l0a, l0b, l0c, unified };
inline constexpr std::array<std::string_view, 5> kBufferNames = {"L1", "L0A", "L0B", "L0C", "UB"};
using BufferBytes = std::array<int64_t, kBufferNames.size()>;

/// Of one core, in the order of `Buffer`.
BufferBytes buffer_capacities(const CoreSpec& cores);

struct KernelCost {
  double seconds = 0;
  Tile tile{};
  double tiles = 0;
  double waves = 0;
  double flops = 0;                                ///< useful ones: no padding and no masked scores
  double hbm_bytes = 0;                            ///< with what is read again because L2 has lost it
  std::array<double, kUnitNames.size()> busy_s{};  ///< in the order of `Unit`, on the busiest core
  BufferBytes buffer_bytes{};                      ///< in use on one core

  /// The unit that is busy longest.
  [[nodiscard]] Unit limit() const;
  [[nodiscard]] bool fits(const CoreSpec& cores) const;
};

/// The cost with this tile, whether or not it fits. A tile larger than the problem is cut down to it.
KernelCost tiled_cost(const CardSpec& card, const GemmWork& work, const Tile& wanted, const KernelOptions& options);
KernelCost tiled_cost(const CardSpec& card, const AttentionWork& work, const Tile& wanted,
                      const KernelOptions& options);
KernelCost tiled_cost(const CardSpec& card, const VectorWork& work, const Tile& wanted, const KernelOptions& options);

/// The tile whose operands take this much of the Unified Buffer.
Tile tile_of_bytes(const VectorWork& work, int64_t bytes);

/// The fastest of the tilings that a library would offer. All of them that fit are appended to `tried`, if given.
KernelCost best_cost(const CardSpec& card, const GemmWork& work, const KernelOptions& options,
                     std::vector<KernelCost>* tried = nullptr);
KernelCost best_cost(const CardSpec& card, const AttentionWork& work, const KernelOptions& options,
                     std::vector<KernelCost>* tried = nullptr);
KernelCost best_cost(const CardSpec& card, const VectorWork& work, const KernelOptions& options,
                     std::vector<KernelCost>* tried = nullptr);

}  // namespace shardlab
