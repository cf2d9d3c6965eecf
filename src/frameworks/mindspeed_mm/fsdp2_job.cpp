// MindSpeed-MM's own FSDP2 trainer, which takes one YAML file. Defaults are those of mindspeed_mm/fsdp/params/.
#include "frameworks/fsdp2/options.h"
#include "frameworks/mindspeed_mm/data.h"
#include "scenario/rules/launches.h"

namespace shardlab::frameworks {
namespace {

const Fsdp2Names& mm_names() {
  static const Fsdp2Names names{.micro_batch = {"training.micro_batch_size"},
                                .accumulation = {"training.gradient_accumulation_steps"},
                                .shard_size = {"parallel.fully_shard_parallel_size"},
                                .reshards = {"parallel.fsdp_plan.reshard_after_forward"},
                                .weights_dtype = {"parallel.fsdp_plan.param_dtype"},
                                .reduce_dtype = {"parallel.fsdp_plan.reduce_dtype"},
                                .offload = {"parallel.fsdp_plan.cpu_offload"},
                                .prefetch = {"parallel.fsdp_plan.num_to_forward_prefetch"}};
  return names;
}

Spellings recompute_switch() { return {"features.recompute", "parallel.recompute"}; }
Spellings recompute_list() {
  return {"features.recompute_plan.apply_modules", "parallel.recompute_plan.apply_modules"};
}

void read_mm_context(OptionJob& job) {
  const int64_t ulysses = job.count({"parallel.ulysses_parallel_size"}, 1);
  const int64_t ring = job.count({"parallel.ring_attention_size"}, 1);
  const Spellings source = {ulysses > 1 ? "parallel.ulysses_parallel_size" : "parallel.ring_attention_size"};
  job.imply("plan.cp", source, std::to_string(ulysses * ring));
  if (ulysses * ring > 1) job.imply("plan.cp_style", source, ring == 1 ? "ulysses" : ulysses == 1 ? "ring" : "hybrid");
  if (ulysses > 1 && ring > 1) job.imply("plan.ulysses_degree", source, std::to_string(ulysses));
}

void read_mm_savers(OptionJob& job) {
  claim_recomputed_modules(job, recompute_list(), job.flag(recompute_switch()));
  const int64_t chunk = job.count({"features.chunkloss_plan.chunk_size"}, 1024);
  if (job.flag({"features.enable_chunk_loss"}))
    job.imply("plan.loss_chunk", {"features.enable_chunk_loss"}, std::to_string(chunk));
  if (job.flag({"features.enable_activation_offload"})) {
    const Spellings offloaded = {"features.activation_offload_plan.apply_modules"};
    if (std::ranges::none_of(modules_in(job, offloaded),
                             [](const std::string& module) { return module.ends_with("layers.{*}"); }))
      job.claims.leave_out(job.place_of(offloaded), Difference::more_memory, "offloads only some of the layers");
    const bool has_state = job.flag(mm_names().offload);
    job.claims.withdraw("plan.offload");
    job.imply("plan.offload", {"features.enable_activation_offload"},
              has_state ? "optimizer,weights,activations" : "activations");
  }
}

/// Layers then run on a few samples at a time, as they would under a smaller micro-batch.
void read_mm_chunks(OptionJob& job) {
  const int64_t samples = job.count(mm_names().micro_batch, 1);
  const int64_t at_once = job.count({"features.chunkmbs_plan.chunk_mbs"}, 1);
  if (!job.flag({"features.enable_chunk_mbs"}) || at_once >= samples) return;
  const Value source = job.place_of({"features.enable_chunk_mbs"});
  // Without these the layers' inputs and the logits of the whole micro-batch stay on the card.
  if (samples % at_once != 0 || !job.flag({"features.enable_activation_offload"}) ||
      !job.flag({"features.enable_chunk_loss"}) || !job.flag(recompute_switch())) {
    return job.claims.leave_out(source, Difference::less_memory, "runs each layer on a few samples at a time",
                                1 - static_cast<double>(at_once) / static_cast<double>(samples));
  }
  job.claims.withdraw("plan.micro_batch");
  job.claims.add("plan.micro_batch", source, at_once);
  job.claims.leave_out(source, Difference::faster,
                       "is taken as a smaller micro-batch, but gathers a layer's weights once for all its chunks");
}

void read_mm_kernels(OptionJob& job) {
  claim_fused_norms(job.place, true, job.claims);
  job.imply("plan.flash", {"model.attn_implementation"},
            job.word({"model.attn_implementation"}) == "eager" ? "false" : "true");
  if (job.word({"model.gdn_implementation"}, "eager") != "eager")
    job.imply("profile.memory.fused_delta_rule", {"model.gdn_implementation"}, "true");
  const Spellings grouped = {"model.use_grouped_expert_matmul"};
  // Its Qwen3-VL always has the fused experts: fsdp/models/qwen3vl/npu_patch.py.
  const bool is_grouped = job.flag(grouped) || job.word({"model.model_id"}) == "qwen3_vl_moe";
  job.imply("plan.grouped_gemm", grouped, is_grouped ? "true" : "false");
}

/// A target is a projection's name, or its path with {*} for the layer. True if the tower may gain adapters.
bool read_mm_lora(OptionJob& job) {
  job.read_rows("train.lora.*");
  const Spellings option = {"training.lora.target_modules"};
  Names targets = modules_in(job, option);
  const bool adapts_tower = std::erase_if(targets, is_of_tower) > 0;
  for (std::string& target : targets) {
    if (boost::contains(target, "layers.{*}.")) target.erase(0, target.rfind('.') + 1);
  }
  if (targets.empty() && adapts_tower) job.place_of(option).reject("adapters on the tower alone are not modelled");
  job.imply("train.lora.targets", option, targets.empty() ? "q,k,v" : boost::join(targets, ","));
  return adapts_tower;
}

void read_mm_method(OptionJob& job) {
  Names frozen;
  const Value* modules = job.known({"model.freeze"});
  for (const Value& module : modules == nullptr ? std::vector<Value>() : one_or_many(*modules)) {
    const std::string& path = module.text();
    if (is_listed("*visual *vision_model *vision_tower", path)) {
      frozen.emplace_back("vision");
      if (path.ends_with("visual")) frozen.emplace_back("projector");  // Qwen's tower holds its merger
    } else if (is_listed("*merger *mlp1 *projector", path)) {
      frozen.emplace_back("projector");
    } else if (path.ends_with("language_model")) {
      frozen.emplace_back("embedding,layers");
    } else {
      job.claims.leave_out(*modules, Difference::less_memory,
                           fmt::format("freezes {}, which trains here", module.shown()));
    }
  }
  if (job.flag({"training.lora.enable"}) && !read_mm_lora(job)) frozen.emplace_back("vision");
  if (!frozen.empty()) job.claims.add("train.freeze", job.place_of({"model.freeze"}), boost::join(frozen, ","));
  const std::string kind = job.word({"training.optimizer"}, "adamw");
  if (kind != "adamw") job.claims.add("train.optimizer", job.place_of({"training.optimizer"}));
}

void read_mm_fsdp2(OptionJob& job) {
  require_known_model(job);
  job.read_rows("* !train.lora.*");
  claim_model_or_files_name(job, {"model.model_name_or_path"});
  read_mm_context(job);
  read_fsdp2(job, mm_names(), "fp32");
  read_mm_savers(job);
  read_mm_chunks(job);
  read_mm_kernels(job);
  read_mm_method(job);
  read_mm_data(job);
  job.claim_betas({"training.adam_beta1"}, {"training.adam_beta2"}, 0.999);
  read_lr_schedule(job, {"training.lr_decay_style"}, "constant", {"training.lr_warmup_ratio"}, 0);
  read_mx_recipe(job, {"training.quantization_plan.recipe_name"},
                 {"training.quantization_plan.enable_fsdp_low_precision_all_gather"});
}

void write_mm_fsdp2(JobEdit& edit, const Scenario& scenario, const KeySet& keys) {
  const Plan& plan = scenario.plan;
  KeySet rows = keys;
  if (has_any_of(keys, "plan.micro_batch train.global_batch")) {
    rows.insert("plan.micro_batch");
    edit.set_unless({"features.enable_chunk_mbs"}, false, false);
  }
  edit.write_rows(scenario, rows);
  write_fsdp2(edit, mm_names(), scenario, keys);
  if (keys.contains("train.seq")) edit.set({kCutoffOption}, scenario.train.seq);
  if (keys.contains("plan.recompute")) {
    edit.set(recompute_switch(), plan.recompute == Recompute::full);
    if (!edit.value(recompute_list()))
      edit.set(recompute_list(), Names{"model.visual.blocks.{*}", "model.language_model.layers.{*}"});
  }
  if (has_any_of(keys, "plan.cp plan.cp_style")) {
    const bool is_ring = plan.cp_style == ContextStyle::ring;
    edit.set_unless({"parallel.ulysses_parallel_size"}, is_ring ? 1 : plan.cp, 1);
    edit.set_unless({"parallel.ring_attention_size"}, is_ring ? plan.cp : 1, 1);
  }
  if (keys.contains("plan.offload"))
    edit.set_unless({"features.enable_activation_offload"}, plan.offload.activations, false);
  if (!keys.contains("plan.loss_chunk")) return;
  edit.set({"features.enable_chunk_loss"}, plan.loss_chunk > 0);
  if (plan.loss_chunk > 0) edit.set({"features.chunkloss_plan.chunk_size"}, plan.loss_chunk);
}

}  // namespace

const JobReader& mindspeed_mm_fsdp2_reader() {
  static constexpr JobFormat kFormat{
      .name = "MindSpeed-MM's FSDP2 trainer",
      .answers_to = "mindspeed",
      .is_command = [](const ShellCommand& command) { return runs_program(command, "fsdp/train/trainer.py"); },
      .writes = "plan.ep plan.zero plan.shard_group plan.micro_batch plan.recompute plan.loss_chunk",
      .fault = fsdp2_fault,
      .write = write_mm_fsdp2};
  const auto is_document = [](const Value& document) {
    return has_any(document, {"training"}) && has_any(document, {"data"}) &&
           has_any(document.at("data"), {"dataset_param"});
  };
  static const JobReader reader{&kFormat, "mindspeed-mm", is_document, read_mm_fsdp2};
  return reader;
}

}  // namespace shardlab::frameworks
