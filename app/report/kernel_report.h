// What `shardlab kernel` prints.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "hardware/tile_model.h"

namespace shardlab::report {

/// One launch on the emulated card.
struct KernelStage {
  std::string name;
  KernelCost cost;
  double peak_flops = 0;  ///< of the unit that does its arithmetic, at the clock in use
  int tile_dimensions = 1;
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
  std::string kind;
  std::string shape;
  DType dtype = DType::bf16;
  KernelOptions options;
  std::vector<KernelStage> stages;
  std::optional<double> fused_s;  ///< both are given for a kernel that can be either
  std::optional<double> unfused_s;
  std::vector<KernelCost> ranking;  ///< of the first stage's tilings, fastest first
  std::optional<HostCheck> host;
};

double total_seconds(const std::vector<KernelStage>& stages);

/// "128x256x64", as --tile takes it.
std::string tile_text(const Tile& tile, int dimensions);

std::string kernel_text(const CardSpec& card, const KernelReport& report);
std::string kernel_json(const CardSpec& card, const KernelReport& report);

}  // namespace shardlab::report
