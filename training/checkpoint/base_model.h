// The weights that a fine-tune starts from. Its checkpoints hold only what trains, and say where the rest is.
#pragma once

#include "scenario/scenario.h"
#include "training/execute/state/training_state.h"

namespace shardlab::checkpoint {

struct BaseParameter {
  std::string name;
  int64_t rows = 0;
  int64_t cols = 0;
  double mean = 0;  ///< of its seeded values, as is the deviation
  double deviation = 0;
};

struct BaseModel {
  std::string folder;   ///< absolute; empty for seeded weights
  std::string weights;  ///< what describe_weights() gave
  std::uint64_t seed = 0;
  std::vector<BaseParameter> parameters;  ///< with no adapters, and none of a vision tower's layers
};

/// By content, so that the folder may move, and by the ends of each tensor alone, so that it opens at once.
std::string describe_weights(const ModelShape& model);

/// Nothing where every parameter trains.
std::optional<BaseModel> base_model_of(const Scenario& trained);

/// Adds each parameter that `state` lacks. Throws InputError if the folder no longer holds the same weights.
void fill_from_base(const BaseModel& base, ModelShape model, WholeState& state);

/// Adds each adapter's product to the weight that it adapts, and removes the adapter.
void merge_adapters(const ModelShape& shape, const Lora& lora, WholeState& state);

}  // namespace shardlab::checkpoint
