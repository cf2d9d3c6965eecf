// Megatron-SWIFT, and LLaMA-Factory over mcore_adapter or Megatron-Bridge. Each passes its settings on to Megatron.
#include <boost/algorithm/string.hpp>

#include "frameworks/job_format.h"
#include "frameworks/megatron/foreign.h"
#include "frameworks/trainer/edit.h"
#include "frameworks/trainer/import.h"
#include "scenario/rules/launches.h"

namespace shardlab::frameworks {
namespace {

/// "swift", "mcore_adapter" or "bridge".
std::string passer_of(OptionJob& job) {
  if (job.dialect == "swift") return "swift";
  const bool has_bridges_own = job.find({"mixed_precision", "use_packed_sequences", "export_hf_on_finish",
                                         "megatron_pretrained_checkpoint"}) != nullptr;
  return job.flag({"use_megatron_bridge"}, has_bridges_own && !job.flag({"use_mca"})) ? "bridge" : "mcore_adapter";
}

std::map<std::string, std::string> defaults_of(const std::string& passer) {
  const auto pairs = option_list("trainer", passer + "_defaults").pairs();
  return {pairs.begin(), pairs.end()};
}

void pass_dtype(TrainerJob& job, MegatronJob& options) {
  const std::string loaded = job.word({"torch_dtype", "mixed_precision"}, "bf16");
  const bool is_fp16 = job.flag({"fp16"}, is_listed("float16 fp16*", loaded));
  job.find({"bf16"});
  if (loaded != "float32")
    options.add_from(is_fp16 ? "fp16" : "bf16", job.place_of({is_fp16 ? "fp16" : "bf16", "torch_dtype"}), "");
  if (job.word({"main_grads_dtype"}) == "bf16")
    options.add_from("grad-reduce-in-bf16", job.place_of({"main_grads_dtype"}), "");
}

/// What follows from other settings, as the tools work it out.
void complete_options(TrainerJob& job, MegatronJob& options) {
  if (job.tool == Tool::swift && options.text_of("recompute-granularity") == "selective" &&
      options.find({"recompute-method"}))
    job.place_of({"recompute_method"}).reject("Megatron-SWIFT stops at this unless recompute_granularity is full");
  if (options.text_of("optimizer").ends_with("muon")) options.remove("use-distributed-optimizer");
  if (!options.has({"use-megatron-fsdp"})) options.remove("data-parallel-sharding-strategy");
  if (options.text_of("num-virtual-stages-per-pipeline-rank", "1") == "1")
    options.remove("no-overlap-p2p-communication");
  if (job.tool == Tool::swift && !options.find({"lr"}))
    options.add_from("lr", job.place_of({"lr"}), job.claims.find("train.lora") == nullptr ? "1e-5" : "1e-4");
  if (job.disables_dropout || !options.find({"attention-dropout"}))
    options.add_from("attention-dropout", job.place_of({"attention_dropout"}), "0");
  options.add_from("hidden-dropout", job.place_of({"hidden_dropout"}), "0");
}

/// hparams/parser.py and train/megatron_bridge/config_builder.py
void keep_to_bridge(TrainerJob& job) {
  if (job.has_pairs) job.place_of({"stage"}).reject("LLaMA-Factory's Megatron-Bridge back end takes only pt and sft");
  if (job.claims.find("train.lora.targets") == nullptr || job.word({"lora_target"}) == "all") return;
  job.claims.withdraw("train.lora.targets");
  job.claims.notes.push_back(fmt::format("{} has no effect, since Megatron-Bridge adapts every projection",
                                         job.place_of({"lora_target"}).place()));
}

void write_on_megatron(JobEdit& edit, const Scenario& scenario, const KeySet& keys) {
  const bool is_swift = edit.job().dialect == "swift";
  OptionJob as_read = edit.job();
  const auto defaults = defaults_of(passer_of(as_read));
  const auto present = [&](const std::string& field) {
    const std::optional<std::string> given = edit.value({field});
    return given || !defaults.contains(field) ? given : std::optional(defaults.at(field));
  };
  KeySet of_trainer = keys;
  KeySet of_megatron = keys;
  for (const KeyName key : keys) {
    const bool is_trainers = KeyPatterns("train.seq train.lora*").contains(key) ||
                             (!is_swift && KeyPatterns("train.* plan.micro_batch").contains(key));
    (is_trainers ? of_megatron : of_trainer).erase(key);
  }
  if (of_trainer.erase("train.seq") > 0) write_sample_length(edit, scenario);
  edit.write_rows(scenario, of_trainer);
  if (!is_swift && has_any_of(keys, "plan.micro_batch plan.tp plan.pp plan.cp train.global_batch"))
    edit.set_unless({"gradient_accumulation_steps"}, scenario.micro_batches(), 1);
  if (keys.contains("plan.vpp")) {
    const Spellings chunks = {"virtual_pipeline_model_parallel_size"};
    scenario.plan.vpp > 1 ? edit.set(chunks, scenario.plan.vpp) : edit.remove(chunks);
  }
  if (keys.contains("plan.etp") || (keys.contains("plan.tp") && scenario.model.experts > 0 && is_swift))
    edit.set_unless({"expert_tensor_parallel_size"}, scenario.plan.expert_tp(), 1);
  // ms-swift turns the distributed optimizer off under Muon, and shards its state by another name.
  if (is_swift && scenario.train.optimizer == OptimizerKind::muon && has_any_of(keys, "plan.zero train.optimizer")) {
    edit.set({"optimizer"}, scenario.plan.zero > 0 ? "dist_muon" : "muon");
    of_megatron.erase("plan.zero");
    of_megatron.erase("train.optimizer");
  }
  for (const auto& [field, value] : megatron_changes(scenario, of_megatron, false, present)) {
    if (is_listed("num_layers_per_virtual_pipeline_stage expert_tensor_parallel_size", field)) continue;
    const std::string now = boost::to_lower_copy(present(field).value_or(""));
    if (value) {
      if (now != (value->empty() ? "true" : *value)) edit.set({field}, typed_option(*value));
    } else if (now == "true") {
      edit.set({field}, false);
    } else {
      is_swift&& field == "recompute_granularity" ? edit.set({field}, "none") : edit.remove({field});
    }
  }
}

std::optional<std::string> fault_on_megatron(const Scenario& scenario) {
  const Plan& plan = scenario.plan;
  return first_broken({
      {plan.zero > 1 && !scenario.switches.contains("--use-megatron-fsdp"), "ZeRO-2 or ZeRO-3"},
      {plan.pp > 1 && plan.schedule != PipelineSchedule::one_f_one_b, "a schedule other than 1F1B"},
      {plan.offload.weights || plan.offload.activations, "offload of weights or activations"},
      {scenario.model.experts > 0 && plan.tp > 1 && !plan.sp, "experts under tp without sequence parallelism"},
      {plan.recompute_layers.value_or(0) % plan.vpp != 0, "recompute of unlike counts of layers in a stage's chunks"},
      {plan.vpp > 1 && scenario.micro_batches() % plan.pp != 0,
       "chunks with micro-batches that the stages do not divide"},
  });
}

std::optional<std::string> swift_fault_on_megatron(const Scenario& scenario) {
  const Plan& plan = scenario.plan;
  if (scenario.train.optimizer == OptimizerKind::muon && plan.zero == 0 && plan.overlap_dp)
    return "overlapped gradients under a Muon whose state is not sharded";
  return fault_on_megatron(scenario);
}

/// Neither of LLaMA-Factory's back ends takes the layers of each stage.
std::optional<std::string> factory_fault_on_megatron(const Scenario& scenario) {
  const Plan& plan = scenario.plan;
  if (plan.stage_layers.empty() && scenario.model.layers % (int64_t{plan.pp} * plan.vpp) != 0)
    return "stages of unlike length";
  return fault_on_megatron(scenario);
}

}  // namespace

bool has_megatron_settings(const TrainerJob& job) {
  return std::ranges::any_of(job.options, [](const Value& option) {
    return option_list("trainer", "megatron_marks").knows(option.key) &&
           !(option.key.starts_with("use_m") && is_off(option));
  });
}

void read_megatron_backend(TrainerJob& job) {
  MegatronJob options{{job.place.origin, job.place.line}};
  const std::string passer = passer_of(job);
  pass_dtype(job, options);
  for (const auto& [field, value] : defaults_of(passer))
    pass_field(options, field, Claims::with_text(Value{.path = "without " + field, .origin = job.place.origin}, value));
  if (const Value* depth = job.find({"mtp_num_layers"}); depth != nullptr && !is_off(*depth))
    job.claims.add("model.mtp_layers", *depth);
  job.read.erase("micro_batch_size");  // which the padding has asked for
  const OptionList& own = option_list("trainer", "on_megatron");
  for (Value option : job.options) {
    const bool is_trainers = job.table->find_left_out(option.key) != nullptr ||
                             (job.table->knows(option.key) && !is_listed("fp8_*", option.key));
    if (job.read.contains(option.key) || (is_trainers && option.key != "optimizer" && !own.knows(option.key) &&
                                          own.find_left_out(option.key) == nullptr))
      continue;
    if (option.key == "attention_backend" && option.scalar.starts_with("flash")) option.scalar = "flash";
    if (own.leave_out(option, job.claims) || own.knows(option.key)) {
      job.read.insert(option.key);
    } else if (option_for_field(option.key) && !is_shape_field(option.key)) {
      job.read.insert(option.key);
      pass_field(options, option.key, option);
    }
  }
  complete_options(job, options);
  if (passer == "bridge") keep_to_bridge(job);
  Claims claims = read_megatron_beside_model(options);
  std::erase_if(claims.claims, [&](const Claim& claim) {
    const bool is_of_steps =
        KeyPatterns("train.* plan.micro_batch !train.*_dropout !train.balance_loss").contains(claim.key);
    return job.tool != Tool::swift && is_of_steps;
  });
  job.claims.append(claims);
  job.claims.switches.insert(kOwnChecks);
  if (job.flag({"use_packed_sequences"})) job.imply("train.batching", {"use_packed_sequences"}, "pack");
  // Experts need equal lengths on all cards: train/mca/workflow.py.
  if (passer == "mcore_adapter" && job.count({"expert_model_parallel_size"}, 1) > 1 &&
      job.claims.find("train.batching") == nullptr) {
    job.claims.withdraw("train.lengths_unknown");
    job.claims.derive_text("train.batching", job.place_of({"expert_model_parallel_size"}), Basis::written,
                           [](const Scenario& s) { return s.train.is_ragged() ? "pad_to_seq" : ""; });
  }
}

const JobFormat& megatron_swift_format() {
  static constexpr JobFormat kFormat{
      .name = "Megatron-SWIFT",
      .answers_to = "megatron",
      .is_command = is_trainer,
      .writes =
          "plan.tp plan.sp plan.cp plan.ep plan.etp plan.pp plan.vpp plan.stage_layers plan.zero plan.micro_batch "
          "plan.recompute plan.recompute_layers plan.offload plan.overlap_dp",
      .fault = swift_fault_on_megatron,
      .write = write_on_megatron};
  return kFormat;
}

const JobFormat& llamafactory_megatron_format() {
  static constexpr JobFormat kFormat{.name = "LLaMA-Factory on Megatron",
                                     .answers_to = "llamafactory megatron",
                                     .is_command = is_trainer,
                                     .writes =
                                         "plan.tp plan.sp plan.cp plan.ep plan.pp plan.vpp plan.zero plan.micro_batch "
                                         "plan.recompute plan.recompute_layers plan.overlap_dp",
                                     .fault = factory_fault_on_megatron,
                                     .write = write_on_megatron};
  return kFormat;
}

}  // namespace shardlab::frameworks
