#include "scenario/rules/rules.h"

#include <algorithm>

#include "core/errors.h"
#include "scenario/keys/keys.h"
#include "scenario/rules/plan_rules.h"

namespace shardlab {
namespace {

void check_heads(const ModelShape& model, const Settings& written) {
  if (model.head_dim == 0) {
    blame(written, {"model.heads", "model.hidden"},
          fmt::format("a hidden size of {} does not divide into {} heads; set model.heads to {}, or set model.head_dim",
                      model.hidden, model.heads, nearest_divisors(model.hidden, model.heads)));
  }
  if (model.heads % model.kv_heads != 0) {
    blame(written, {"model.kv_heads", "model.heads"},
          fmt::format("{} heads cannot share {} KV heads evenly; set model.kv_heads to {}", model.heads, model.kv_heads,
                      nearest_divisors(model.heads, model.kv_heads)));
  }
  if (model.arch.has_rope && model.head_dim % 2 != 0) {
    blame(written, {"model.head_dim", "model.heads", "model.hidden"},
          fmt::format("RoPE turns pairs, so a head cannot be {} wide; set model.head_dim to {}", model.head_dim,
                      nearest_multiples(2, model.head_dim)));
  }
}

void check_architecture(const Scenario& scenario, const Settings& written) {
  const ModelShape& model = scenario.model;
  if (const auto& rope = model.rope_scaling;
      rope && (rope->original_positions == 0 || rope->high_freq_factor <= rope->low_freq_factor)) {
    blame(written,
          {"model.rope_scaling.high_freq_factor", "model.rope_scaling.low_freq_factor", "model.rope_scaling.factor",
           "model.rope_scaling.original_positions"},
          "rope_scaling needs original_positions, and a high_freq_factor above its low_freq_factor");
  }
  for (const auto& [key, has_bias] : {std::pair{"model.qkv_bias"_key, model.qkv_bias},
                                      {"model.attention_out_bias"_key, model.attention_out_bias},
                                      {"model.mlp_bias"_key, model.mlp_bias}}) {
    if (has_bias || !model.arch.is_always_biased) continue;
    blame(written, {key, "model.arch"}, fmt::format("{} always has biases; set {} to true", model.arch.name, key));
  }
  if (!model.arch.has_rope && scenario.train.seq > model.positions) {
    blame(written, {"train.seq", "model.positions"},
          fmt::format(
              "a sequence of {0} is longer than the model's {1} learned positions; set train.seq to {1} or less{2}",
              scenario.train.seq, model.positions, model.weights_folder.empty() ? ", or raise model.positions" : ""));
  }
}

void check_experts(const ModelShape& model, const Settings& written) {
  if (model.experts == 0) {
    if (model.top_k == 0) return;
    blame(written, {"model.top_k", "model.experts"},
          "a dense MLP routes nothing; set model.top_k to 0, or set model.experts");
  }
  if (model.top_k < 1 || model.top_k > model.experts) {
    blame(written, {"model.top_k", "model.experts"},
          fmt::format("a token cannot go to {} of {} experts; set model.top_k to {}", model.top_k, model.experts,
                      std::clamp<int64_t>(model.top_k, 1, model.experts)));
  }
  if (model.mlp_bias)
    blame(written, {"model.mlp_bias", "model.experts"}, "experts have no biases; set model.mlp_bias to false");
}

void check_precision(const Scenario& scenario, const Settings& written) {
  const auto& [dtype, grad_dtype, master, scale, moment_dtype, also_train_master] = scenario.precision;
  if (dtype == DType::bf16 && !scenario.cluster.card.has_bf16) {
    blame(written, {"precision.dtype", "cluster.card"},
          fmt::format("{} has no bf16; set precision.dtype to fp16 or fp32", printable(scenario.cluster.card.name)));
  }
  if (!master && dtype == DType::fp16) {
    blame(written, {"precision.master", "precision.dtype"},
          "Adam's variance underflows in fp16, and PyTorch's scaler refuses fp16 gradients; set precision.master to "
          "true, or precision.dtype to bf16");
  }
  if (!master && grad_dtype != dtype) {
    blame(
        written, {"precision.grad_dtype", "precision.master"},
        fmt::format("without a master copy the gradients are {}, as the weights are; set precision.grad_dtype to same, "
                    "or precision.master to true",
                    name_of(dtype)));
  }
  if (grad_dtype != DType::fp32 && grad_dtype != dtype) {
    blame(written, {"precision.grad_dtype", "precision.dtype"},
          fmt::format("{} weights cannot have {} gradients; set precision.grad_dtype to {}", name_of(dtype),
                      name_of(grad_dtype), dtype == DType::fp32 ? "fp32" : fmt::format("fp32 or {}", name_of(dtype))));
  }
  if ((dtype == DType::fp16) == (scale.rule == ScalerRule::none)) {
    blame(written, {"precision.loss_scale"}, "fp16 needs a loss scale, and no other dtype takes one");
  }
  if (scale.rule != ScalerRule::fixed && (scale.initial < scale.min || scale.initial > scale.max)) {
    blame(written, {scale.initial < scale.min ? "precision.loss_scale.min"_key : "precision.loss_scale.max"_key},
          fmt::format("the initial scale, {}, is outside {} to {}; set precision.loss_scale.initial within them",
                      scale.initial, scale.min, scale.max));
  }
}

void check_size(const Scenario& scenario, const Settings& written) {
  const ModelShape& model = scenario.model;
  const auto real = [](int64_t count) { return static_cast<double>(count); };
  const auto width = [&](int64_t mlps) {
    return real(model.hidden + std::max<int64_t>(mlps, 1) * model.ffn + model.heads * model.head_dim);
  };
  if (real(model.layers) * real(model.hidden) * width(model.experts) > kMaxElements) {
    blame(written, {"model.hidden", "model.layers", "model.ffn", "model.head_dim", "model.heads", "model.experts"},
          fmt::format(
              "the model is past the limit of {:g} for layers x hidden x (hidden + experts x ffn + heads x head_dim)",
              kMaxElements));
  }
  const double scores = scenario.plan.flash ? 0 : real(model.heads * scenario.train.seq);
  if (real(scenario.plan.micro_batch * scenario.train.seq) *
          (real(model.layers) * (width(model.top_k) + real(model.top_k * model.hidden) + scores) + real(model.vocab)) >
      kMaxElements) {
    blame(written, {"train.seq", "plan.micro_batch"},
          fmt::format(
              "a micro-batch's activations are past the limit of {:g} elements; lower train.seq or plan.micro_batch",
              kMaxElements));
  }
  if (real(scenario.train.steps) * real(scenario.train.global_batch * scenario.train.seq) > 1e18) {
    blame(written, {"train.steps", "train.global_batch", "train.seq"},
          "the run is past the limit of 1e+18 tokens; lower train.steps, train.global_batch or train.seq");
  }
}

}  // namespace

void blame(const Settings& written, const KeyNames& keys, const std::string& reason) {
  const Setting* culprit = nullptr;
  for (const KeyName key : keys) {
    const Setting* setting = written.find(key);
    if (setting != nullptr && (culprit == nullptr || setting->layer > culprit->layer)) culprit = setting;
  }
  if (culprit != nullptr) culprit->reject(reason);
  refuse("{}: {}", keys.front(), reason);
}

void check_cluster(const Cluster& cluster, const Settings& written) {
  if (cluster.cards_per_node > cluster.card.cards_per_node) {
    blame(written, {"cluster.cards_per_node", "cluster.card"},
          fmt::format("a node of {0} links {1} cards, not {2}; name a card with larger nodes, such as ascend-910c, "
                      "or set cluster.cards_per_node to {1} or less",
                      printable(cluster.card.name), cluster.card.cards_per_node, cluster.cards_per_node));
  }
}

void check_rules(const Scenario& scenario, const Settings& written) {
  check_heads(scenario.model, written);
  check_architecture(scenario, written);
  check_experts(scenario.model, written);
  check_fine_tuning(scenario, written);
  if (const auto fault = plan_fault(scenario)) blame(written, fault->keys, fault->reason);
  check_cluster(scenario.cluster, written);
  check_precision(scenario, written);
  check_size(scenario, written);
}

void validate(const Scenario& scenario) {
  Scenario scratch = scenario;
  for (const Key& key : scenario_keys()) {
    const std::string value = key.field.round_trips ? key.field.show(scenario) : "";
    if (value.empty()) continue;
    key.set(scratch, {{.kind = Value::Kind::scalar, .scalar = value, .path = key.path, .origin = "scenario"}});
  }
  check_rules(scenario, {});
}

bool is_valid(const Scenario& scenario) {
  try {
    validate(scenario);
  } catch (const InputError&) {
    return false;
  }
  return true;
}

}  // namespace shardlab
