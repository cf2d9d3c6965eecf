// A model as a list of layers. The compiler, and the readers and writers of weights, know a model only by this.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "model/model_shape.h"

namespace shardlab {

struct LayerSpec {
  std::string name = "layer";  ///< of its blocks in a program
  std::variant<GroupedAttention, LatentAttention, DeltaNet> mixer;
  std::variant<Mlp, Experts> feed_forward;
  NormSpec norm;                  ///< before each of the two
  bool has_layer_scale = false;   ///< a learned gain on each of their outputs
  bool has_output_norms = false;  ///< a norm on each of those
  int deepstack = -1;  ///< which of a tower's extra features it makes, or in the language model adds to its output
};

/// The layers of a language model or of a vision tower.
struct LayerStack {
  int64_t hidden = 0;
  std::vector<LayerSpec> kinds;
  std::vector<std::uint8_t> kind_of_layer;

  [[nodiscard]] int depth() const { return static_cast<int>(kind_of_layer.size()); }
};

/// A vision tower, and the projector that turns its patches into tokens of the language model.
struct Tower {
  LayerStack layers;
  int tile_rows = 0;
  int64_t patch_values = 0;
  int64_t merge = 1;  ///< patches that make one token
  bool has_class_token = false;
  bool has_patch_bias = false;
  int64_t positions = 0;  ///< rows of a learned position table; 0 for none
  NormSpec projector_norm;
  bool norms_before_merge = false;
  int64_t projector_width = 0;
  int deepstack = 0;  ///< layers whose outputs have a projector of their own
};

struct Model {
  LayerStack layers;
  int64_t vocab = 0;
  int64_t positions = 0;  ///< rows of a learned position table; 0 for none
  bool tied = false;
  NormSpec final_norm;
  double init_std = 0.02;
  std::optional<Tower> tower;
  double embedding_scale = 1;
  double logit_cap = 0;
  int mtp_layers = 0;  ///< of multi-token prediction, each of the last layer's kind

  [[nodiscard]] const LayerSpec& last_layer() const { return layers.kinds[layers.kind_of_layer.back()]; }
  [[nodiscard]] bool head_reads_embedding() const { return tied || mtp_layers > 0; }
};

Model model_of(const ModelShape& shape);

}  // namespace shardlab
