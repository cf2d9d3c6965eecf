// Writes a plan into a job of ms-swift, TRL or the Trainer, and into the configs that it names.
#include "frameworks/trainer/edit.h"

#include "core/units.h"
#include "frameworks/formats.h"
#include "frameworks/job_format.h"
#include "scenario/keys/written.h"
#include "scenario/rules/launches.h"

namespace shardlab::frameworks {
namespace {

void write_accelerate_file(JobEdit& edit, const Scenario& scenario, const KeySet& keys) {
  DocumentEdit* file = edit.document(kAcceleratePrefix);
  if (file == nullptr) return;
  const Plan& plan = scenario.plan;
  const auto change = [&](const Names& path, const Json& value) {
    if (file->find(path)) file->set(path, value);
  };
  if (keys.contains("cluster.cards")) {
    change({"num_processes"}, scenario.cluster.cards);
    change({"num_machines"}, ceil_div(scenario.cluster.cards, scenario.cluster.cards_per_node));
  }
  if (keys.contains("plan.recompute"))
    change({"fsdp_config", "fsdp_activation_checkpointing"}, plan.recompute == Recompute::full);
  if (keys.contains("plan.offload") && file->find({"fsdp_config"}))
    file->set({"fsdp_config", "fsdp_offload_params"}, plan.offload.weights);
  if (!keys.contains("plan.zero")) return;
  change({"deepspeed_config", "zero_stage"}, plan.zero);
  if (!file->find({"fsdp_config"})) return;
  const Json strategy = plan.zero == 3 ? "FULL_SHARD" : "SHARD_GRAD_OP";
  if (file->find({"fsdp_config", "fsdp_version"}).value_or(Value()).scalar == "2")
    return file->set({"fsdp_config", "fsdp_reshard_after_forward"}, plan.zero == 3);
  change({"fsdp_config", "fsdp_reshard_after_forward"}, strategy);
  file->set({"fsdp_config", "fsdp_sharding_strategy"}, strategy);
}

/// ms-swift names its own configs by their stage.
void write_stock_config(JobEdit& edit, const Plan& plan) {
  if (plan.zero == 0 && plan.tp == 1) return edit.remove({"deepspeed"});
  edit.set({"deepspeed"}, fmt::format("zero{}{}", plan.zero, plan.offload.optimizer ? "_offload" : ""));
}

void write_trainer_recompute(JobEdit& edit, bool recomputes) {
  if (edit.job().dialect == "llamafactory") return edit.set({"disable_gradient_checkpointing"}, !recomputes);
  const bool is_internvls = edit.value({"conv_style"}).has_value();
  for (const char* name : {"activation_checkpointing", is_internvls ? "gradient_checkpointing" : "grad_checkpoint"}) {
    if (edit.value({name})) edit.set({name}, recomputes);
  }
  if (!edit.value({"activation_checkpointing"}))
    edit.set({is_internvls ? "grad_checkpoint" : "gradient_checkpointing"}, recomputes);
}

void write_trainer_job(JobEdit& edit, const Scenario& scenario, const KeySet& keys) {
  const Plan& plan = scenario.plan;
  const bool is_swift = edit.job().dialect == "swift";
  KeySet rows = keys;
  if (rows.erase("train.seq") > 0) write_sample_length(edit, scenario);
  edit.write_rows(scenario, rows);
  if (has_any_of(keys, "plan.micro_batch plan.cp plan.tp train.global_batch"))
    edit.set({"gradient_accumulation_steps"}, scenario.micro_batches());
  if (keys.contains("plan.recompute")) write_trainer_recompute(edit, plan.recompute == Recompute::full);
  if (keys.contains("plan.cp") && is_swift) edit.set({"sequence_parallel_size"}, plan.cp);
  if (keys.contains("plan.fuse_loss")) edit.set({"use_liger_kernel"}, plan.fuse_loss);
  if (keys.contains("plan.tp") && is_swift && edit.document(kDeepSpeedPrefix) == nullptr)
    plan.tp > 1 ? edit.set({"deepspeed_autotp_size"}, plan.tp) : edit.remove({"deepspeed_autotp_size"});
  write_accelerate_file(edit, scenario, keys);
  if (write_deepspeed_file(edit, scenario, keys) || !has_any_of(keys, "plan.zero plan.offload plan.tp")) return;
  if (is_swift && !scenario.framework.memory.fp32_shards) write_stock_config(edit, plan);
}

std::optional<std::string> swift_fault(const Scenario& scenario) {
  const Plan& plan = scenario.plan;
  const bool offloads_as_stock =
      plan.offload.optimizer ? plan.zero >= 2 && plan.offload.weights == (plan.zero == 3) : !plan.offload.weights;
  if (!offloads_as_stock && !scenario.imported.contains("plan.offload"))
    return "another offload than that of zero2_offload or zero3_offload";
  return sharding_fault(scenario);
}

}  // namespace

void write_sample_length(JobEdit& edit, const Scenario& scenario) {
  const std::string& tool = edit.job().dialect;
  Spellings names = {"max_packed_tokens"};
  for (const KeyRow& row : trainer_options().rows) {
    if (row.key == "train.seq" && row.is_of(tool)) names.insert(names.end(), row.names.begin(), row.names.end());
  }
  if (!edit.value(names)) names = {tool == "llamafactory" ? "cutoff_len" : "max_length"};
  edit.set(names, scenario.train.seq * (scenario.switches.contains(kPacksPairs) ? 2 : 1));
}

bool write_deepspeed_file(JobEdit& edit, const Scenario& scenario, const KeySet& keys) {
  DocumentEdit* config = edit.document(kDeepSpeedPrefix);
  if (config != nullptr) write_deepspeed_plan(*config, {.under_trainer = true}, scenario, keys);
  return config != nullptr;
}

std::optional<std::string> sharding_fault(const Scenario& scenario) {
  const Plan& plan = scenario.plan;
  const WrittenKey* own = find_written(scenario, "plan.zero");
  const bool is_as_written =
      own != nullptr && !scenario.stated.contains("plan.zero") && own->json == std::to_string(plan.zero);
  const bool is_fsdp = scenario.framework.memory.fp32_shards;
  const bool is_editable =
      is_fsdp ? scenario.switches.contains(kEditsFsdp) && plan.zero >= 2 : scenario.switches.contains(kEditsDeepSpeed);
  return first_broken({
      {!is_editable && (!is_as_written || (plan.offload.optimizer && !scenario.imported.contains("plan.offload"))),
       "another stage of ZeRO or an offload, until it names a config file of DeepSpeed or accelerate"},
      {is_fsdp && plan.offload.optimizer != plan.offload.weights, "offload of the optimizer alone under FSDP"},
      {plan.offload.optimizer && plan.zero == 0, "optimizer offload without ZeRO"},
      {plan.pp > 1 || plan.offload.activations || plan.recompute == Recompute::selective,
       "a pipeline, offloaded activations or selective recompute"},
  });
}

const JobFormat& trainer_format() {
  static constexpr JobFormat kFormat{.name = "the Trainer",
                                     .is_command = is_trainer,
                                     .writes = kTrainerWrites,
                                     .fault = sharding_fault,
                                     .write = write_trainer_job};
  return kFormat;
}

const JobFormat& swift_format() {
  static constexpr JobFormat kFormat{.name = "ms-swift",
                                     .is_command = is_trainer,
                                     .writes = kTrainerWrites,
                                     .fault = swift_fault,
                                     .write = write_trainer_job};
  return kFormat;
}

}  // namespace shardlab::frameworks
