#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "scenario/emit/formats.h"
#include "scenario/emit/remarks.h"
#include "scenario/import/deepspeed.h"

namespace shardlab::emitting {
namespace {

using Json = nlohmann::ordered_json;

Json zero_section(const Scenario& scenario) {
  const Plan& plan = scenario.plan;
  Json zero = {{"stage", plan.zero}, {"overlap_comm", plan.overlap_dp}, {"reduce_bucket_size", plan.bucket_elements}};
  if (plan.zero == 1 || plan.zero == 2) zero["allgather_bucket_size"] = plan.bucket_elements;
  if (plan.zero == 3) zero["stage3_prefetch_bucket_size"] = plan.prefetch * import::layer_elements(scenario.model);
  if (plan.regather_group) zero["zero_hpz_partition_size"] = *plan.regather_group;
  if (plan.offload.optimizer) zero["offload_optimizer"] = {{"device", "cpu"}, {"pin_memory", true}};
  if (plan.offload.weights) zero["offload_param"] = {{"device", "cpu"}, {"pin_memory", true}};
  return zero;
}

Json fp16_section(const LossScale& scale) {
  if (scale.rule == ScalerRule::fixed) return {{"enabled", true}, {"loss_scale", scale.initial}};
  // DeepSpeed takes only whole scales of 1 or more.
  return {{"enabled", true},
          {"loss_scale", 0},
          {"initial_scale_power", std::max<int64_t>(0, std::llround(std::ceil(std::log2(scale.initial))))},
          {"loss_scale_window", scale.window},
          {"hysteresis", scale.hysteresis},
          {"consecutive_hysteresis", scale.consecutive_hysteresis},
          {"min_loss_scale", std::max(1.0, std::floor(scale.min))}};
}

/// The training script, and not this file, sets the sequence, the kernels and recompute.
Json remarks_section(const Scenario& scenario) {
  Names keys = {"train.seq", "plan.recompute", "plan.recompute_layers",  "plan.flash",
                "plan.fuse", "plan.fuse_loss", "plan.recompute_interval"};
  if (scenario.plan.zero == 2 && scenario.plan.overlap_dp) keys.emplace_back("profile.memory.reduce_buffers");
  if (scenario.cluster.allocator != AllocatorKind::caching) keys.emplace_back("cluster.allocator");
  keys.insert(keys.end(), {"cluster.max_split_mib", "cluster.hccl_buffer_mib", "cluster.p2p_hccl_buffer_mib"});
  Json section;
  for (const WrittenKey& key : remarks(scenario, "deepspeed", keys, {})) section[key.key] = Json::parse(key.json);
  return section;
}

}  // namespace

std::optional<std::string> deepspeed_plan_fault(const Plan& plan) {
  const bool has_tp = plan.tp > 1;
  for (const auto& [is_used, what] :
       {std::pair{plan.pp > 1, "a pipeline, which the model's code builds"},
        {plan.ep > 1, "expert parallelism, which the model's code builds"},
        {plan.cp > 1, "context parallelism, which the model's code builds"},
        {has_tp && plan.zero == 3, "tensor parallelism with ZeRO-3"},
        {has_tp && (plan.sp || plan.overlap_tp), "sequence parallelism or overlapped tensor collectives"},
        {has_tp && plan.order != kTensorFirst, "another order of the axes"},
        {plan.shard_group.has_value(), "a shard group, since DeepSpeed has removed MiCS"},
        {plan.offload.optimizer && plan.zero == 0, "optimizer offload without ZeRO"},
        {plan.offload.activations, "activation offload"},
        {plan.recompute == Recompute::selective, "selective recompute"}}) {
    if (is_used) return what;
  }
  return std::nullopt;
}

std::optional<std::string> deepspeed_fault(const Scenario& scenario) {
  if (auto fault = deepspeed_plan_fault(scenario.plan)) return fault;
  if (scenario.plan.zero > 0 || scenario.precision.grad_dtype == scenario.precision.dtype) return std::nullopt;
  return "fp32 gradients of 16-bit weights under ZeRO-0; raise plan.zero, or set precision.grad_dtype to same";
}

Emitted deepspeed_config(const Scenario& scenario, const Inputs& /*inputs*/) {
  const Train& train = scenario.train;
  const Precision& precision = scenario.precision;
  Json config = {
      {"train_batch_size", train.global_batch},
      {"train_micro_batch_size_per_gpu", scenario.plan.micro_batch},
      {"gradient_accumulation_steps", scenario.micro_batches()},
      {"gradient_clipping", train.clip},
      {"zero_optimization", zero_section(scenario)},
      {"bf16", {{"enabled", precision.dtype == DType::bf16}}},
      {"fp16", precision.dtype == DType::fp16 ? fp16_section(precision.loss_scale) : Json{{"enabled", false}}},
      {"data_types", {{"grad_accum_dtype", name_of(precision.grad_dtype)}}}};
  if (scenario.plan.tp > 1) config["tensor_parallel"] = {{"autotp_size", scenario.plan.tp}};
  config["optimizer"] = {{"type", "AdamW"},
                         {"params",
                          {{"lr", train.lr},
                           {"betas", {train.beta1, train.beta2}},
                           {"eps", train.eps},
                           {"weight_decay", train.weight_decay}}}};
  config["shardlab"] = remarks_section(scenario);
  return {config.dump(2) + "\n"};
}

std::string trainer_deepspeed_config(const Scenario& scenario) {
  const Precision& precision = scenario.precision;
  Json config = {{"train_batch_size", "auto"},
                 {"train_micro_batch_size_per_gpu", "auto"},
                 {"gradient_accumulation_steps", "auto"},
                 {"gradient_clipping", "auto"},
                 {"zero_allow_untested_optimizer", true},
                 {"zero_optimization", zero_section(scenario)},
                 {"data_types", {{"grad_accum_dtype", name_of(precision.grad_dtype)}}}};
  if (precision.dtype == DType::fp16) config["fp16"] = fp16_section(precision.loss_scale);
  config["fp16"]["enabled"] = "auto";
  config["bf16"]["enabled"] = "auto";
  if (scenario.plan.tp > 1) config["tensor_parallel"] = {{"autotp_size", scenario.plan.tp}};
  if (scenario.plan.zero == 3) {
    config["zero_optimization"]["stage3_param_persistence_threshold"] = "auto";
    config["zero_optimization"]["stage3_gather_16bit_weights_on_model_save"] = true;
  }
  return config.dump(2);
}

std::string json_text(const std::string& text) {
  return Json(text).dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace shardlab::emitting
