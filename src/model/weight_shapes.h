// The weights of each block. The model's writers and the names of checkpoint tensors both take their shapes from here.
#pragma once

#include "model/model.h"

namespace shardlab {

/// A module that has weights: `name.weight`, and perhaps `name.bias`.
struct WeightShape {
  std::string name;
  int64_t rows = 0;  ///< outputs
  int64_t cols = 0;  ///< inputs; 0 for a vector
  bool has_bias = false;
  int64_t experts = 0;  ///< that each have one; 0 outside the experts
  /// The module whose LoRA target and A matrix it takes: itself, or the first that a checkpoint stacks it with. Empty
  /// where it takes no adapter.
  std::string adapter;
  int64_t groups = 1;    ///< in a checkpoint, modules of one tensor take turns in so many runs of rows
  bool is_bare = false;  ///< a checkpoint has it as a parameter, and not as a module's `weight`
  /// A checkpoint's shape for it, where that has more axes. A 0 stands for the rows of all that it stacks.
  std::vector<int64_t> stored_shape;

  /// A shared expert goes by a dense MLP's targets.
  [[nodiscard]] std::string lora_target() const { return adapter.starts_with("shared_") ? adapter.substr(7) : adapter; }
};

/// Those of one layer.
std::vector<WeightShape> weights_of(const LayerSpec& layer, int64_t hidden);

/// Those of the language model outside its layers.
std::vector<WeightShape> end_weights_of(const Model& model);

/// Those of one depth of multi-token prediction, apart from its layer.
std::vector<WeightShape> mtp_weights_of(const Model& model);

/// Those of a tower before its layers.
std::vector<WeightShape> stem_weights_of(const Tower& tower);

/// Those that turn a tower's patches into tokens `width` wide.
std::vector<WeightShape> projector_weights_of(const Tower& tower, int64_t width, bool norms_before_merge);

}  // namespace shardlab
