#include "frameworks/mindformers/job.h"

#include "core/units.h"

namespace shardlab::frameworks {
namespace {

/// As in --options runner_config.epochs=2, which wins over the file.
void add_command_options(OptionJob& job) {
  const Value* listed = job.known({"options"});
  const Value options = listed == nullptr ? Value() : *listed;
  for (const std::string& word : words_in(options.scalar)) {
    Value option = Claims::with_text(options, word.substr(word.find('=') + 1));
    option.key = option.path = word.substr(0, word.find('='));
    job.put(option);
  }
}

void read_mindformers_precision(OptionJob& job) {
  const Names dtypes = {"bfloat16", "float16", "float32"};
  const auto dtype_of = [&](const Spellings& names) {
    const Value* value = job.known(names);
    return std::array{"bf16", "fp16", "fp32"}.at(value == nullptr ? 1 : value->choice(dtypes));
  };
  job.imply("precision.dtype", {model_field("compute_dtype")}, dtype_of({model_field("compute_dtype")}));
  const Names of_parameters = {model_field("param_init_type"), model_field("params_dtype")};
  const Spellings parameters(of_parameters.begin(), of_parameters.end());
  const bool is_wide = dtype_of(parameters) == std::string_view("fp32");
  job.imply("precision.grad_dtype", parameters, is_wide ? "fp32" : "same");
  // The master weights are 4 of at least 14 bytes for each parameter of a card's slice.
  if (!is_wide)
    job.claims.leave_out(job.place_of(parameters), Difference::less_memory, "keeps no fp32 copy of the weights",
                         4.0 / 14);
  for (const char* field : {"residual_dtype", "res_dtype"}) {
    if (job.choice({model_field(field)}, dtypes) != "float32") continue;
    job.claims.leave_out_at_most(
        job.place_of({model_field(field)}), Difference::more_memory, "keeps the residual stream in fp32",
        [](const Scenario& s) {
          // A first stage holds a micro-batch for each stage, and so as many inputs as the model has layers.
          const int64_t tokens = s.plan.micro_batch * s.train.seq / s.plan.cp / (s.plan.sp ? s.plan.tp : 1);
          const bool keeps_only_inputs = s.plan.recompute == Recompute::full && !s.plan.recompute_layers;
          return 2 * tokens * s.model.hidden * s.model.layers * (keeps_only_inputs ? 1 : 2);
        });
  }
  if (const Value* fixed = job.find({"runner_wrapper.scale_sense"})) job.claims.add("precision.loss_scale", *fixed);
}

void read_mindformers_memory(OptionJob& job) {
  if (const Value* limit = job.known({"context.max_device_memory"})) {
    const double pool_bytes =
        Claims::with_text(*limit, boost::ierase_last_copy(limit->text(), "GB")).number(0, 1e6) * kGiB;
    job.claims.leave_out_at_most(
        *limit, Difference::more_memory, "holds the job to a part of the card",
        [=](const Scenario& s) { return s.cluster.card.usable_hbm_bytes - static_cast<int64_t>(pool_bytes); });
  }
  if (!job.flag({"parallel_config.vocab_emb_dp"}, true)) return;
  job.claims.leave_out_at_most(job.place_of({"parallel_config.vocab_emb_dp"}), Difference::more_memory,
                               "keeps the embedding whole on each tp card", [](const Scenario& s) {
                                 constexpr int64_t kBytesOfEach = 18;
                                 return kBytesOfEach * s.model.vocab * s.model.hidden / s.plan.tp * (s.plan.tp - 1);
                               });
}

void read_mindformers_training(OptionJob& job) {
  const std::string optimizer = job.word({"optimizer.type"}, "adamw");
  if (optimizer == "muon") {
    job.imply("train.optimizer", {"optimizer.type"}, "muon");
  } else if (!boost::contains(optimizer, "adamw")) {
    job.claims.leave_out(job.place_of({"optimizer.type"}), Difference::other_job,
                         "chooses an optimizer other than AdamW and Muon");
  }
  if (job.find({"optimizer.betas"}) == nullptr) job.claim_betas({"optimizer.betas"}, {"optimizer.betas"}, 0.999);
  const bool clips = job.flag({"runner_wrapper.use_clip_grad"});
  const std::string limit = job.word({"runner_wrapper.max_grad_norm"}, "1");
  job.imply("train.clip", {"runner_wrapper.max_grad_norm", "runner_wrapper.use_clip_grad"}, clips ? limit : "0");
  const std::string schedule = job.word({"lr_schedule.type"});
  job.imply("train.lr_schedule", {"lr_schedule.type"},
            schedule.starts_with("cosine")               ? "cosine"
            : is_listed("linear* polynomial*", schedule) ? "linear"
                                                         : "constant");
  if (!schedule.empty() && !is_listed("cosinewithwarmuplr linear* polynomial* constantwarmuplr", schedule))
    job.claims.leave_out(job.place_of({"lr_schedule.type"}), Difference::other_values, "is a schedule that we lack");
  if (const double share = job.share({"lr_schedule.warmup_ratio"}, 0); share > 0) {
    job.claims.withdraw("train.warmup_steps");
    job.claim_warmup_share(job.place_of({"lr_schedule.warmup_ratio"}), share);
  }
}

/// The targets are a regular expression over its own names for the projections.
void read_mindformers_adapters(OptionJob& job) {
  const std::string type = job.word({model_field("pet_config.pet_type")});
  if (type.empty()) return;
  if (type != "lora") job.place_of({model_field("pet_config.pet_type")}).reject("only lora is modelled");
  job.read_rows("train.lora.*");
  const std::string pattern = job.word({model_field("pet_config.target_modules")});
  Names targets;
  for (const auto& [module, target] : {std::pair{"wq", "q"},
                                       {"wk", "k"},
                                       {"wv", "v"},
                                       {"qkv", "q,k,v"},
                                       {"query_key_value", "q,k,v"},
                                       {"wo", "out"},
                                       {"w1", "gate"},
                                       {"w3", "up"},
                                       {"w2", "down"}}) {
    if (boost::contains(pattern, module)) targets.emplace_back(target);
  }
  const Value source = job.place_of({model_field("pet_config.target_modules")});
  if (targets.empty()) source.reject("expected a pattern that names some of wq, wk, wv, wo, w1, w2 and w3");
  job.claims.add("train.lora.targets", source, boost::join(targets, ","));
}

void read_mindformers(OptionJob& job) {
  add_command_options(job);
  if (const Value* file = job.find({"config"})) job.add_named_file(Value(*file));
  if (is_listed("eval predict", job.choice({"run_mode"}, {"train", "finetune", "eval", "predict"})))
    job.place_of({"run_mode"}).reject("this job does not train");
  job.claims.add("plan.framework", {.path = "the kind of options", .origin = job.place.origin}, "mindformers",
                 Basis::by_default);
  job.read_rows("* !train.lora.*");
  read_mindformers_model(job);
  read_mindformers_plan(job);
  read_mindformers_precision(job);
  read_mindformers_memory(job);
  read_mindformers_training(job);
  read_mindformers_adapters(job);
}

}  // namespace

const JobReader& mindformers_reader() {
  static constexpr JobFormat kFormat{
      .name = "MindFormers",
      .is_command = [](const ShellCommand& command) { return runs_program(command, "run_mindformer.py"); },
      .writes =
          "plan.tp plan.sp plan.pp plan.vpp plan.stage_layers plan.ep plan.zero plan.shard_group plan.micro_batch "
          "plan.recompute plan.recompute_layers plan.recompute_activation",
      .fault = mindformers_fault,
      .write = write_mindformers};
  static const JobReader reader{&kFormat, "mindformers",
                                [](const Value& document) {
                                  return has_any(document, {"run_mode", "runner_config", "parallel_config"});
                                },
                                read_mindformers};
  return reader;
}

}  // namespace shardlab::frameworks
