// What the tile models of GEMM, attention and vector ops share.
#pragma once

#include <algorithm>
#include <cmath>

#include "core/units.h"
#include "hardware/tile_model.h"

namespace shardlab::tiles {

/// The cube multiplies blocks of this side, and pads what is smaller.
inline constexpr int64_t kCubeSide = 16;
inline constexpr int64_t kAccumulatorBytes = 4;

constexpr double real(int64_t value) { return static_cast<double>(value); }

/// The rates of one cube core at a given clock, with its share of the vector cores.
struct CoreRates {
  CoreRates(const CardSpec& card, DType dtype, double clock)
      : cube_flops(card.matrix_peak_flops(dtype) * clock / card.compute.cores.count),
        vector_flops(card.compute.vector_flops * clock / card.compute.cores.count),
        l2_bytes_per_s(card.compute.cores.l2_bytes_per_s * clock),
        l1_bytes_per_s(card.compute.cores.l1_bytes_per_s * clock),
        card_hbm_bytes_per_s(card.compute.hbm_bytes_per_s * card.compute.hbm_efficiency) {}

  double cube_flops;
  double vector_flops;
  double l2_bytes_per_s;
  double l1_bytes_per_s;
  double card_hbm_bytes_per_s;
};

/// Keeps the fastest of the tilings offered that fit.
class FastestTiling {
 public:
  FastestTiling(const CoreSpec& cores, std::vector<KernelCost>* tried) : cores_(cores), tried_(tried) {}

  void offer(const KernelCost& cost) {
    if (!cost.fits(cores_)) return;
    if (tried_ != nullptr) tried_->push_back(cost);
    if (!found() || cost.seconds < best_.seconds) best_ = cost;
  }

  [[nodiscard]] bool found() const { return best_.tiles > 0; }
  [[nodiscard]] const KernelCost& best() const { return best_; }

 private:
  const CoreSpec& cores_;
  std::vector<KernelCost>* tried_;
  KernelCost best_;
};

/// A kernel with no arithmetic to do.
inline KernelCost empty_kernel(const CardSpec& card, int64_t hbm_bytes) {
  const double hbm_s = real(hbm_bytes) / (card.compute.hbm_bytes_per_s * card.compute.hbm_efficiency);
  return {
      .seconds = card.compute.launch_s + hbm_s, .hbm_bytes = real(hbm_bytes), .busy_s = {card.compute.launch_s, hbm_s}};
}

/// The bytes of an L0 input buffer in use, when it takes as much of a tile's depth at a time as it can hold.
inline int64_t l0_bytes(int64_t rows, int64_t depth, int64_t bytes_per_element, int64_t capacity_bytes) {
  int64_t bytes = rows * kCubeSide * bytes_per_element;
  for (int64_t held = 2 * kCubeSide; held <= depth && 2 * bytes <= capacity_bytes; held *= 2) bytes *= 2;
  return bytes;
}

}  // namespace shardlab::tiles
