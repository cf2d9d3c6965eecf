#include "scenario/rules/rules.h"

#include <algorithm>

#include "core/errors.h"
#include "scenario/keys/keys.h"
#include "scenario/plan_layers.h"
#include "scenario/rules/method_rules.h"
#include "scenario/rules/model_rules.h"
#include "scenario/rules/plan_rules.h"

namespace shardlab {
namespace {

void check_precision(const Scenario& scenario, const Settings& written) {
  const auto& [dtype, grad_dtype, master, scale, moment_dtype, also_train_master, fp8] = scenario.precision;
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
    return real(
        model.hidden + std::max<int64_t>(mlps, 1) * model.ffn + model.heads * model.head_dim + model.dense_ffn +
        model.shared_ffn + (model.latent ? model.heads * model.latent->value_dim : 0) +
        (model.delta_net ? model.delta_net->value_heads * (model.delta_net->key_dim + model.delta_net->value_dim) : 0));
  };
  if (real(model.layers) * real(model.hidden) * width(model.experts) > kMaxElements) {
    blame(written, {"model.hidden", "model.layers", "model.ffn", "model.head_dim", "model.heads", "model.experts"},
          fmt::format(
              "the model is past the limit of {:g} for layers x hidden x (hidden + experts x ffn + heads x head_dim)",
              kMaxElements));
  }
  const double scores = scenario.plan.flash ? 0 : real(model.heads * scenario.train.seq);
  if (real(scenario.micro_batch_sequences() * scenario.train.seq) *
          (real(model.layers) * (width(model.top_k) + real(model.top_k * model.hidden) + scores) + real(model.vocab)) >
      kMaxElements) {
    blame(written, {"train.seq", "plan.micro_batch"},
          fmt::format(
              "a micro-batch's activations are past the limit of {:g} elements; lower train.seq or plan.micro_batch",
              kMaxElements));
  }
  if (real(scenario.train.steps) * real(scenario.train.step_sequences() * scenario.train.seq) > 1e18) {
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
  if (cluster.cards_per_node > cluster.card.most_cards_per_node) {
    blame(written, {"cluster.cards_per_node", "cluster.card"},
          fmt::format("a node of {0} holds {1} cards, not {2}; name a card with larger nodes, such as ascend-910c, "
                      "or set cluster.cards_per_node to {1} or less",
                      printable(cluster.card.name), cluster.card.most_cards_per_node, cluster.cards_per_node));
  }
}

/// Papers give a batch in tokens, and even DeepSeek-V3's has only 63 million. Taken for a count of samples, such a
/// figure would be simulated for minutes before it showed in the step time.
void check_batch_size(const Scenario& scenario, const Settings& written) {
  constexpr int64_t kManySamples = 65'536;
  constexpr int64_t kManySamplesOfCard = 32;
  constexpr int64_t kManyTokens = int64_t{1} << 27;
  constexpr int64_t kMostMicroBatches = 65'536;
  const Train& train = scenario.train;
  const int64_t tokens = train.global_batch * train.seq;
  if (train.global_batch >= kManySamples && train.global_batch > kManySamplesOfCard * scenario.cluster.cards &&
      tokens >= kManyTokens) {
    blame(written, {"train.global_batch"},
          fmt::format("it counts samples, and {0} of {1} tokens each would be {2:.3g} tokens a step; if you mean {0} "
                      "tokens, set train.global_batch to {3}",
                      train.global_batch, train.seq, static_cast<double>(tokens),
                      std::max<int64_t>(1, train.global_batch / train.seq)));
  }
  if (scenario.micro_batches() > kMostMicroBatches) {
    blame(written, {"train.global_batch", "plan.micro_batch"},
          fmt::format("a step of {} micro-batches is past the limit of {}; lower train.global_batch, which counts "
                      "samples and not tokens, or raise plan.micro_batch",
                      scenario.micro_batches(), kMostMicroBatches));
  }
}

void check_rules(const Scenario& scenario, const Settings& written) {
  check_model(scenario, written);
  check_fine_tuning(scenario, written);
  check_methods(scenario, written);
  if (const Plan& plan = scenario.plan; written.find("plan.recompute_layers") != nullptr &&
                                        !plan.recompute_by_stage.empty() && !recomputes_by_stage(plan)) {
    blame(written, {"plan.recompute_layers", "plan.pp"},
          fmt::format("plan.recompute_layers has {} counts for {} stages; give one count, or one for each",
                      plan.recompute_by_stage.size(), plan.pp));
  }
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
