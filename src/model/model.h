// A model as a list of layers. The compiler, and the readers and writers of weights, know a model only by this.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "model/model_shape.h"

namespace shardlab {

struct LayerSpec {
  std::string name = "layer";  ///< of its blocks in a program
  std::variant<GroupedAttention> mixer;
  std::variant<Mlp, Experts> feed_forward;
  NormSpec norm;                 ///< before each of the two
  bool has_layer_scale = false;  ///< a learned gain on each of their outputs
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
  int64_t merge = 1;             ///< patches that make one token
  bool has_class_token = false;  ///< and with it learned positions, and a bias on the patches
  NormSpec projector_norm;
  bool norms_before_merge = false;
  int64_t projector_width = 0;
};

struct Model {
  LayerStack layers;
  int64_t vocab = 0;
  int64_t positions = 0;  ///< rows of a learned position table; 0 for none
  bool tied = false;
  NormSpec final_norm;
  double init_std = 0.02;
  std::optional<Tower> tower;
};

Model model_of(const ModelShape& shape);

/// A module that has weights: `name.weight`, and perhaps `name.bias`.
struct WeightShape {
  std::string name;
  int64_t rows = 0;  ///< outputs
  int64_t cols = 0;  ///< inputs; 0 for a vector
  bool has_bias = false;
  int64_t experts = 0;  ///< that each have one; 0 outside the experts
};

/// Those of one layer.
std::vector<WeightShape> weights_of(const LayerSpec& layer, int64_t hidden);

/// Those of the language model outside its layers.
std::vector<WeightShape> end_weights_of(const Model& model);

}  // namespace shardlab
