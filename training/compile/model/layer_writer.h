// A pre-norm transformer layer, of the language model or of a vision tower. Each block has a write() of its own, which
// starts and ends outside the tensor-parallel region.
#pragma once

#include "io/document.h"
#include "model/weight_shapes.h"
#include "training/compile/model/unit_writer.h"

namespace shardlab {

class LayerWriter : public UnitWriter {
 public:
  /// `scope` starts the paths of its modules.
  LayerWriter(Draft& draft, Unit& unit, const LayerStack& stack, const LayerSpec& layer, std::optional<Lora> lora,
              std::string scope = "");

  /// The mixer and the feed-forward network, each added to the residual stream.
  TensorId write_blocks(TensorId x);

 private:
  // layer_writer.cpp
  TensorId residual(const std::string& name, const std::string& prefix, const auto& block, TensorId x);
  void enter_scope(const std::string& module) { set_scope(outer_scope_ + module); }
  /// A tower has none.
  [[nodiscard]] Dropout rates() const {
    return unit_.role == UnitRole::vision_layer ? Dropout{} : draft_.scenario.train.dropout;
  }
  [[nodiscard]] const WeightShape& shape_of(const std::string& name) const;
  TensorId enter_region(const std::string& module, TensorId x);
  TensorIds replicated(const Names& names, TensorId x);
  TensorIds column_parallel(const Names& names, TensorId x, int64_t head_rows = 0);
  TensorId row_parallel(const std::string& name, TensorId x);
  TensorId reduce(const std::string& name, TensorId partial);
  TensorIds project(const Names& names, TensorId x, const Parameter& like);
  TensorId add_expert_bias(const std::string& name, TensorId x, bool is_partial_sum);
  TensorId adapter_input(const Parameter& base, TensorId x, TensorId counts);
  TensorId adapt(const Parameter& base, TensorId low_rank, TensorId y, TensorId counts);

  // mixer_writer.cpp
  TensorId write(const GroupedAttention& attention, TensorId x);
  TensorId write(const LatentAttention& attention, TensorId x);
  TensorId write(const DeltaNet& net, TensorId x);
  TensorId attend_in_latent(const LatentAttention& attention, TensorId q, TensorId latent, TensorId shared_key);
  TensorId head_norm(const std::string& name, TensorId x, const GroupedAttention& attention);
  TensorId head_vector(const std::string& name, double mean, double deviation = 0);
  TensorId rope(TensorId x, const attr::Rotary& rotary);
  TensorId resize_heads(TensorId x, int64_t from, int64_t to);
  TensorId attend(TensorId q, TensorId k, TensorId v, attr::Attention attention, TensorId sinks = kNoTensor);

  // feed_forward_writer.cpp
  TensorId write(const Mlp& mlp, TensorId x);
  TensorId write(const Experts& experts, TensorId x);
  TensorId unreduced(const Mlp& mlp, TensorId x, const std::string& prefix = "");
  TensorId activated(const Mlp& mlp, TensorId x, const std::string& prefix);
  TensorId routed_experts(const Experts& experts, TensorId x);
  void balance(const attr::Router& router, TensorId logits, TensorId chosen, TensorId bias);

  const LayerStack& stack_;
  const LayerSpec& layer_;
  std::vector<WeightShape> weights_;
  int tp_;
  double init_std_;
  std::optional<Lora> lora_;
  std::string outer_scope_;
  /// Whether the tensor ranks share the block that is being written. If they cannot, each runs all of it. Only a
  /// tower's blocks come to that.
  bool is_split_ = true;
  TensorId counts_ = kNoTensor;  ///< of the tokens that each expert takes
};

}  // namespace shardlab
