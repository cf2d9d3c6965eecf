// The models that a framework's options cannot describe.
#include <cmath>

#include "core/errors.h"
#include "frameworks/megatron/layer_patterns.h"
#include "scenario/rules/launches.h"

namespace shardlab::frameworks {
namespace {

using Lack = std::optional<std::string>;

bool is_whole(double number) { return number == std::floor(number); }

bool is_scaled_by(const ModelShape& model, RopeScalingType type) {
  return model.rope_scaling && model.rope_scaling->type == type;
}

Lack lacking_in_both(const ModelShape& model) {
  const RopeScaling rope = model.rope_scaling.value_or(RopeScaling());
  const bool is_yarn = is_scaled_by(model, RopeScalingType::yarn);
  return first_broken({
      {model.window_rope_theta > 0, "another rotary base in the sliding layers"},
      {model.score_cap > 0, "a cap on the scores, which its attention lacks or ignores; set model.score_cap to 0"},
      {model.latent && (!model.rope_pairs_neighbours || (model.rope_scaling && !is_yarn)),
       "latent attention that pairs halves, or with a rotary scaling other than YaRN"},
      {is_yarn && (rope.attention_factor > 0 || (rope.mscale > 0) != (rope.mscale_all_dim > 0)),
       "YaRN with an attention_factor, or with only one of mscale and mscale_all_dim"},
      {is_scaled_by(model, RopeScalingType::linear) && !is_whole(rope.factor),
       "a linear rotary scaling that is no whole number"},
      {model.router.scores == RouterScores::sigmoid && model.normalize_top_k != (model.top_k > 1),
       "sigmoid scores that are not normalised, or that are for a single expert"},
  });
}

Lack lacking_in_megatron(const ModelShape& model) {
  const RopeScaling rope = model.rope_scaling.value_or(RopeScaling());
  const RopeScaling usual;
  const bool is_yarn = is_scaled_by(model, RopeScalingType::yarn);
  return first_broken({
      {model.activation != kernels::Activation::none, "a gated tanh GELU"},
      {model.output_norms, "norms on the outputs of attention and the MLP"},
      {model.scaled_embedding || model.logit_cap > 0, "scaled embeddings or a cap on the logits"},
      {model.score_scalar > 0 && model.score_scalar != static_cast<double>(model.head_dim), "a model.score_scalar"},
      {model.qk_norm_spans_heads, "one norm over all the heads"},
      {is_scaled_by(model, RopeScalingType::longrope), "LongRoPE"},
      {is_scaled_by(model, RopeScalingType::llama3) &&
           (rope.low_freq_factor != 1 || rope.high_freq_factor != 4 || rope.original_positions != 8192),
       "a rotary scaling other than Llama 3.1's"},
      {is_yarn && model.latent &&
           (rope.original_positions != kLatentYarnPositions || rope.beta_fast != usual.beta_fast ||
            rope.beta_slow != usual.beta_slow || !rope.truncate),
       "latent attention with another ramp of YaRN than DeepSeek's"},
      {is_yarn && !model.latent && model.mtp_layers > 0, "multi-token prediction with YaRN"},
      {!is_ranked_as_in_megatron(model),
       "groups of experts that are ranked by other than their top_k / top_groups best"},
      {biases_a_softmax(model), "a selection bias on softmax scores"},
      {model.experts > 0 && model.router.has_bias != model.mlp_bias,
       "biases in only one of the router and the experts"},
  });
}

/// Each of its layer specs builds one of these.
int special_layers(const ModelShape& model) {
  const std::array kinds = {model.latent.has_value(), model.attention_gate, model.output_norms,
                            model.qk_norm_spans_heads, model.shared_gate && !model.attention_gate};
  return static_cast<int>(std::ranges::count(kinds, true));
}

Lack lacking_in_mindspeed(const Scenario& scenario) {
  const ModelShape& model = scenario.model;
  const Router& router = model.router;
  const RopeScaling rope = model.rope_scaling.value_or(RopeScaling());
  const bool alternates = has_layers_of(model, LayerType::sliding) && has_layers_of(model, LayerType::full);
  const bool has_dense = model.experts > 0 && !model.dense_layers.empty();
  const bool is_greedy = router.group_rank_by == 1 && router.scores == RouterScores::softmax &&
                         !router.has_selection_bias && (!model.normalize_top_k || router.scale == 1);
  return first_broken({
      {model.sinks || model.swiglu_limit > 0, "gpt-oss's sinks or its SwiGLU, which only its FSDP2 back end has"},
      {model.experts > 0 && (router.has_bias || model.mlp_bias), "biases in the router or the experts"},
      {special_layers(model) > 1, "this mix of blocks, which none of its layer specs has"},
      {has_layers_of(model, LayerType::linear) &&
           (!model.attention_gate || interval_of(layers_of_type(model, LayerType::linear)) == 0),
       "Gated DeltaNet other than between evenly spaced layers of gated attention"},
      {alternates && (!model.output_norms || interval_of(layers_of_type(model, LayerType::sliding)) != 2),
       "a window in only some layers, other than Gemma 2's"},
      {has_dense && (!model.has_dense_layers_first() || model.shared_gate),
       "dense layers that are not the first, or beside a gated shared expert"},
      {!is_whole(model.score_scalar), "a model.score_scalar that is no whole number"},
      {is_scaled_by(model, RopeScalingType::yarn) &&
           (!rope.truncate || !is_whole(rope.beta_fast) || !is_whole(rope.beta_slow) || model.rope_fraction != 1),
       "YaRN on a part of a head, or with a ramp of fractions"},
      {stretched_positions(model).value_or(scenario.train.seq) < scenario.train.seq,
       "a sequence that is longer than the stretched positions"},
      {!is_ranked_as_in_megatron(model) && !is_greedy, "this ranking of the groups of experts"},
      {biases_a_softmax(model) && (router.top_groups < router.groups || scenario.train.balance_loss > 0),
       "a selection bias on softmax scores, with groups or a balance loss"},
  });
}

}  // namespace

std::optional<std::string> model_fault(const Scenario& scenario, bool npu) {
  const Lack lack = npu ? lacking_in_mindspeed(scenario) : lacking_in_megatron(scenario.model);
  return lack ? lack : lacking_in_both(scenario.model);
}

void require_expressible(const Scenario& scenario, bool npu) {
  if (const Lack lack = model_fault(scenario, npu)) {
    refuse("the {} format cannot express {}", npu ? "mindspeed" : "megatron", *lack);
  }
}

}  // namespace shardlab::frameworks
