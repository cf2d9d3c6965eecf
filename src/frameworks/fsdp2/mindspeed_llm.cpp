// MindSpeed-LLM's FSDP2 back end: train_fsdp2.py, with a YAML file and options that win over it.
#include "frameworks/fsdp2/options.h"
#include "scenario/rules/launches.h"

namespace shardlab::frameworks {
namespace {

const Fsdp2Names& llm_names() {
  static const Fsdp2Names names{.micro_batch = {"training.per_device_train_batch_size"},
                                .accumulation = {"training.gradient_accumulation_steps"},
                                .shard_size = {"parallel.fsdp_size"},
                                .reshards = {"parallel.reshard_after_forward"},
                                .weights_dtype = {"parallel.param_dtype"},
                                .reduce_dtype = {"parallel.reduce_dtype"},
                                .prefetch = {"parallel.num_to_forward_prefetch"}};
  return names;
}

void read_llm_samples(OptionJob& job) {
  const bool fine_tunes = job.choice({"training.stage"}, {"pt", "sft"}, "sft") == "sft";
  const bool masks_samples = job.flag({"data.reset_attention_mask"});
  const bool is_neat = job.flag({"data.neat_packing"}) || masks_samples;
  if (job.flag({"data.packing"}) || is_neat) return job.imply("train.batching", {"data.packing"}, "pack");
  if (fine_tunes) job.imply("train.lengths_unknown", {"training.stage"}, "true");
}

void read_llm_kernels(OptionJob& job) {
  // Only its own classes, which model_id names, look at these options.
  const bool has_own_code = job.find({"model.model_id"}) != nullptr;
  const auto is_on = [&](std::string_view name) { return job.flag({name}) && has_own_code; };
  claim_fused_norms(job.place_of({"optimization.use_fused_rmsnorm"}), is_on("optimization.use_fused_rmsnorm"),
                    job.claims);
  if (has_own_code) {
    const bool is_grouped =
        job.flag({"optimization.moe_grouped_gemm"}) || job.word({"parallel.ep_dispatcher"}, "eager") != "eager";
    job.imply("plan.grouped_gemm", {"optimization.moe_grouped_gemm"}, is_grouped ? "true" : "false");
  }
  if (is_on("optimization.use_triton_gdn") || is_on("optimization.use_flash_gdn"))
    job.imply("profile.memory.fused_delta_rule", {"optimization.use_triton_gdn", "optimization.use_flash_gdn"}, "true");
  // PyTorch's own fused attention has no sinks. Context parallelism brings a kernel of its own.
  job.claims.derive_text("plan.flash", job.place_of({"optimization.use_flash_attn"}), Basis::by_default,
                         [asks = is_on("optimization.use_flash_attn")](const Scenario& s) {
                           return asks || !s.model.sinks || s.plan.cp > 1 ? "true" : "false";
                         });
  const Value* chunk = job.find({"optimization.chunk_loss_size"});
  if (chunk != nullptr && job.word({"training.stage"}, "sft") == "pt") job.claims.add("plan.loss_chunk", *chunk);
}

void read_llm_optimizer(OptionJob& job) {
  const Spellings option = {"training.optimizer"};
  const std::string kind = job.word(option, "adamw");
  job.claim_betas({"training.adam_beta1"}, {"training.adam_beta2"}, 0.95);
  read_lr_schedule(job, {"training.lr_scheduler_type"}, "cosine", {"training.warmup_ratio"}, 0.03);
  if (kind == "muon") return job.imply("train.optimizer", option, "muon");
  if (!kind.ends_with("adamw")) job.place_of(option).reject("expected adamw, fused_adamw, npu_fused_adamw or muon");
  job.imply("plan.fuse_update", option, kind == "adamw" ? "false" : "true");
  // On an NPU it updates one parameter at a time: fsdp2/optim/optimizer.py.
  job.claims.derive_text("profile.memory.optimizer_temporaries", job.place_of(option), Basis::by_default,
                         [](const Scenario& s) { return s.cluster.ascend ? "0" : ""; });
}

void read_llm_plan(OptionJob& job) {
  Names recomputed = modules_in(job, {"parallel.recompute_modules"});
  std::erase_if(recomputed, [](const std::string& module) { return module.starts_with("mtp."); });
  if (recomputed.empty()) recomputed.emplace_back("model.layers.{*}");
  if (job.flag({"parallel.recompute"})) {
    claim_recomputed_layers(job.place_of({"parallel.recompute"}), recomputed, job.claims);
  } else {
    job.imply("plan.recompute", {"parallel.recompute"}, "none");
  }
  const std::string style = job.word({"parallel.cp_type"}, "ulysses");
  if (job.count({"parallel.cp_size"}, 1) > 1)
    job.imply("plan.cp_style", {"parallel.cp_type"}, style == "kvallgather" ? "allgather" : style);
  const int64_t ep = job.count({"parallel.ep_size"}, 1);
  const int64_t sharing = ep * job.count({"parallel.ep_fsdp_size"}, 1);
  if (ep > 1 && sharing < job.count({"parallel.fsdp_size"}, 1))
    job.claims.leave_out(job.place_of({"parallel.ep_fsdp_size"}), Difference::more_memory,
                         "shards the experts over fewer cards than the rest");
}

void read_llm(OptionJob& job) {
  job.read_rows("*");
  claim_model_or_files_name(job, {"model.model_name_or_path"});
  read_fsdp2(job, llm_names(), "bf16");
  read_llm_plan(job);
  read_llm_samples(job);
  read_llm_kernels(job);
  read_llm_optimizer(job);
  read_mx_recipe(job, {"model.quant_recipe_name"}, {"model.enable_fsdp_low_precision_all_gather"});
}

void write_llm(JobEdit& edit, const Scenario& scenario, const KeySet& keys) {
  const Plan& plan = scenario.plan;
  edit.write_rows(scenario, keys);
  write_fsdp2(edit, llm_names(), scenario, keys);
  if (keys.contains("plan.recompute")) edit.set({"parallel.recompute"}, plan.recompute == Recompute::full);
  if (keys.contains("plan.cp_style"))
    edit.set({"parallel.cp_type"}, plan.cp_style == ContextStyle::ring ? "ring" : "ulysses");
  if (has_any_of(keys, "plan.ep plan.shard_group cluster.cards"))
    edit.set_unless({"parallel.ep_fsdp_size"},
                    plan.ep == 1 ? 1 : plan.shard_group.value_or(scenario.cluster.cards) / plan.ep, 1);
  if (!keys.contains("plan.loss_chunk")) return;
  const Spellings chunk = {"optimization.chunk_loss_size"};
  plan.loss_chunk == 0 ? edit.remove(chunk) : edit.set(chunk, plan.loss_chunk);
}

std::optional<std::string> llm_fault(const Scenario& scenario) {
  const Plan& plan = scenario.plan;
  if (auto fault = fsdp2_fault(scenario)) return fault;
  return first_broken({{plan.loss_chunk > 0 && scenario.train.lengths.unknown, "a chunked loss in a fine-tune"}});
}

}  // namespace

const JobReader& mindspeed_fsdp2_reader() {
  static constexpr JobFormat kFormat{
      .name = "MindSpeed-LLM's FSDP2 back end",
      .answers_to = "mindspeed",
      .is_command = [](const ShellCommand& command) { return runs_program(command, "train_fsdp2.py"); },
      // Only some of its models have code for cp, so that is left to the user.
      .writes = "plan.ep plan.zero plan.shard_group plan.micro_batch plan.recompute plan.loss_chunk",
      .fault = llm_fault,
      .write = write_llm};
  static const JobReader reader{&kFormat, "mindspeed-fsdp2",
                                [](const Value& document) {
                                  return has_any(document, {"data"}) && has_any(document, {"parallel", "training"});
                                },
                                read_llm};
  return reader;
}

}  // namespace shardlab::frameworks
