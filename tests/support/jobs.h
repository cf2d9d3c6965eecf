#pragma once

#include <fmt/core.h>

#include <string>
#include <vector>

#include "core/units.h"
#include "frameworks/load.h"
#include "scenario/rules/rules.h"

namespace shardlab::testing {

using Settings = std::vector<std::string>;

inline Settings operator+(Settings first, const Settings& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

inline std::string describe(const Settings& settings) {
  std::string text;
  for (const std::string& setting : settings) text += " --set " + setting;
  return text;
}

/// Small enough to train in milliseconds, with sizes that few card counts divide.
inline Scenario tiny_job(const Settings& settings = {}) {
  return parse_scenario(R"(
model: {arch: llama, layers: 3, hidden: 24, ffn: 44, heads: 4, kv_heads: 2, head_dim: 6, vocab: 67, init_std: 0.2}
plan: {framework: generic}
precision: {dtype: fp32}
train: {steps: 3, seq: 12, global_batch: 16, lr: 0.01}
)",
                        settings);
}

/// A tower to match, with three tokens to a tile.
inline Settings tiny_tower(const std::string& family) {
  Settings tower = {"model.vision.family=" + family, "model.vision.layers=2", "model.vision.hidden=16",
                    "model.vision.ffn=18",           "model.vision.heads=2",  "model.vision.patches=12",
                    "model.vision.patch_values=10",  "model.vision.merge=4",  "train.tiles=2"};
  if (family == "qwen3") {
    return tower +
           Settings{"model.vision.positions=9", "model.vision.deepstack=[0]", "model.vision.rope_sections=[1, 1, 0]"};
  }
  return family == "qwen" ? tower + Settings{"model.vision.window=4", "model.vision.full_every=2"} : tower;
}

inline double ratio(int64_t first, int64_t second) { return static_cast<double>(first) / static_cast<double>(second); }
inline double gib(int64_t bytes) { return ratio(bytes, kGiB); }

inline constexpr double kLlama7bParameters = 6738415616;

inline Scenario llama_7b_job(const Settings& settings = {}) {
  return parse_scenario("{model: llama-2-7b, plan: {framework: generic}}", settings);
}

}  // namespace shardlab::testing
