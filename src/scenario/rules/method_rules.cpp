#include "scenario/rules/method_rules.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/errors.h"
#include "core/shipped.h"
#include "scenario/files/card_file.h"
#include "scenario/rules/rules.h"

namespace shardlab {
namespace {

bool has_fp8(const CardSpec& card) { return card.compute.matrix_fp8_flops > 0; }
bool has_mx(const CardSpec& card) { return card.has_mx; }

std::string cards_where(bool (*holds)(const CardSpec&)) {
  Names names = shipped_names("cards");
  std::erase_if(names, [&](const std::string& name) { return !holds(load_card(name)); });
  return one_of(names);
}

void check_fp8(const Scenario& scenario, const Settings& written) {
  if (!scenario.precision.fp8.is_on) return;
  const CardSpec& card = scenario.cluster.card;
  if (!has_fp8(card)) {
    blame(written, {"precision.gemm", "cluster.card"},
          fmt::format("{} has no fp8; set precision.gemm to same, or cluster.card to {}", printable(card.name),
                      cards_where(has_fp8)));
  }
  if (scenario.precision.fp8.scaling == Fp8Scaling::mx && !has_mx(card)) {
    blame(written, {"precision.fp8_scaling", "cluster.card"},
          fmt::format("{} has no MX scales; set precision.fp8_scaling to block, or cluster.card to {}",
                      printable(card.name), cards_where(has_mx)));
  }
  if (scenario.train.is_quantized()) {
    blame(written, {"precision.gemm", "train.lora.quantize"},
          "no framework runs fp8 GEMMs on quantised weights; keep precision.gemm or train.lora.quantize");
  }
}

void check_pairs(const Scenario& scenario, const Settings& written) {
  const Train& train = scenario.train;
  if (!train.has_pairs()) return;
  if (scenario.model.mtp_layers > 0) {
    blame(written, {"train.objective", "model.mtp_layers"},
          "a loss over pairs has no multi-token prediction; set model.mtp_layers to 0");
  }
  if (train.batching == Batching::pack) {
    blame(written, {"train.batching", "train.objective"},
          "a loss over pairs needs one sample in each sequence; set train.batching to pad");
  }
  if (train.preference.prompt >= train.seq) {
    blame(written, {"train.dpo_prompt", "train.seq"},
          fmt::format("a prompt of {} leaves none of train.seq's {} tokens to score", train.preference.prompt,
                      train.seq));
  }
  if (train.preference.prompt > 0 && train.prompt_share > 0) {
    blame(written, {"train.dpo_prompt", "train.prompt_share"},
          "train.dpo_prompt and train.prompt_share both give the prompt; keep one");
  }
}

std::optional<PlanFault> early_update_fault(const Scenario& scenario) {
  if (!scenario.plan.update_in_backward) return {};
  const auto fault = [](KeyName other, std::string_view cause) {
    return PlanFault{{"plan.update_in_backward", other}, fmt::format("an update within the backward pass {}", cause)};
  };
  if (scenario.train.clip > 0) return fault("train.clip", "comes before the gradient norm; set train.clip to 0");
  if (scenario.precision.dtype == DType::fp16)
    return fault("precision.dtype", "cannot be skipped when fp16 overflows; set precision.dtype to bf16");
  if (scenario.plan.pp > 1) return fault("plan.pp", "leaves a pipeline one micro-batch; set plan.pp to 1");
  if (scenario.plan.offload.optimizer || scenario.plan.offload.weights)
    return fault("plan.offload", "needs its state on the card; offload neither the optimizer nor the weights");
  const auto drops_update = [](Policy policy) {
    return policy == Policy::skip || policy == Policy::lower_lr || policy == Policy::rewarm;
  };
  if (std::ranges::any_of(scenario.recovery.on_nan, drops_update))
    return fault("recovery.on_nan", "cannot be skipped once a NaN is seen; roll back instead");
  if (scenario.micro_batches() <= 1) return {};
  return fault("train.global_batch",
               fmt::format("cannot accumulate {} micro-batches; set train.global_batch to {}", scenario.micro_batches(),
                           scenario.replicas() * scenario.plan.micro_batch));
}

}  // namespace

void check_methods(const Scenario& scenario, const Settings& written) {
  check_fp8(scenario, written);
  check_pairs(scenario, written);
}

std::optional<PlanFault> method_fault(const Scenario& scenario) {
  const Plan& plan = scenario.plan;
  const Train& train = scenario.train;
  if (train.has_pairs() && plan.loss_chunk > 0) {
    return PlanFault{{"plan.loss_chunk", "train.objective"},
                     "a pair's gradient needs both its sequences' whole scores first, so the loss cannot be chunked; "
                     "set plan.loss_chunk to 0, and try plan.fuse_loss"};
  }
  if (train.optimizer == OptimizerKind::adamw_8bit && plan.offload.optimizer) {
    return PlanFault{{"plan.offload", "train.optimizer"},
                     "8-bit Adam runs only on the card; set train.optimizer to adamw, or do not offload the optimizer"};
  }
  if (train.optimizer == OptimizerKind::muon && plan.offload.weights) {
    return PlanFault{{"plan.offload", "train.optimizer"},
                     "Muon updates its matrices on the card; do not offload the weights"};
  }
  return early_update_fault(scenario);
}

}  // namespace shardlab
