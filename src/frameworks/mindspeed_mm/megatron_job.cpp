// MindSpeed-MM's jobs under Megatron's options. The model and the data are in JSON files that the script names, or
// share one YAML file with the options.
#include "frameworks/fsdp2/options.h"
#include "frameworks/megatron/foreign.h"
#include "frameworks/mindspeed_mm/data.h"
#include "frameworks/mindspeed_mm/tower.h"
#include "frameworks/shell/launcher.h"
#include "scenario/plan_layers.h"
#include "scenario/rules/launches.h"

namespace shardlab::frameworks {
namespace {

constexpr std::string_view kDecoder = "model.text_decoder.";
// Among Scenario::switches.
constexpr const char* kUnderFsdp2 = "MindSpeed-MM under FSDP2";
constexpr const char* kAlwaysRecomputes = "MindSpeed-MM always recomputes";
constexpr const char* kListsRecompute = "MindSpeed-MM lists modules to recompute";

const Fsdp2Names& fsdp2_file_names() {
  static const Fsdp2Names names{.shard_size = {"fsdp2.sharding_size"},
                                .reshards = {"fsdp2.reshard_after_forward"},
                                .weights_dtype = {"fsdp2.param_dtype"},
                                .reduce_dtype = {"fsdp2.reduce_dtype"},
                                .offload = {"fsdp2.offload_to_cpu"},
                                .prefetch = {"fsdp2.num_to_forward_prefetch"}};
  return names;
}

/// Whether the JSON gives the whole language model. Other programs build it from a Hugging Face config.
bool describes_decoder(OptionJob& job) {
  return job.find({"model.init_from_hf_path"}) == nullptr &&
         is_listed("qwen2lm qwen2_5_lm qwen3_lm internllm", job.word({"model.text_decoder.model_id"}));
}

/// The language model's settings win over the command's, so they are passed last.
MegatronJob megatron_options(OptionJob& job, bool has_shape) {
  MegatronJob options{{job.place.origin, job.place.line}, Dialect::mindspeed};
  for (const std::string_view prefix :
       {std::string_view("gpt_args."), std::string_view("lora_args."), std::string_view(), kDecoder}) {
    for (const Value& option : job.options) {
      const std::string field = option.key.starts_with(prefix) ? option.key.substr(prefix.size()) : ".";
      if (boost::contains(field, ".") || job.read.contains(option.key) || job.table->knows(option.key) ||
          !option_for_field(field))
        continue;
      job.read.insert(option.key);
      // The layers take these from the model's file alone: utils/transformer_model_config.py.
      if (has_shape && prefix != kDecoder &&
          is_listed("recompute_granularity recompute_method recompute_num_layers", field)) {
        job.claims.notes.push_back(fmt::format(
            "{} has no effect; MindSpeed-MM takes it from text_decoder in the model's file", option.place()));
        continue;
      }
      if (has_shape || !is_shape_field(field)) pass_field(options, field, option);
    }
  }
  return options;
}

void read_described_model(OptionJob& job, MegatronJob options) {
  // Qwen's positions on three axes are rotary ones, whose sections the tower has.
  if (options.text_of("position-embedding-type") == "mrope") options.add("position-embedding-type", {"rope"}, 0);
  job.claims = read_megatron(std::move(options));
  read_mm_tower(job);
}

void read_named_model(OptionJob& job, MegatronJob options) {
  for (const char* name : {"attention-dropout", "hidden-dropout"})
    options.add_from(name, job.place_of({"a dropout"}), "0");
  job.claims = read_megatron_beside_model(options);
  const Spellings path = {"model.init_from_hf_path", "data.dataset_param.preprocess_parameters.model_name_or_path"};
  claim_model_or_files_name(job, path);
  if (job.word({"model.text_decoder.gdn_implementation"}, "eager") != "eager")
    job.imply("profile.memory.fused_delta_rule", {"model.text_decoder.gdn_implementation"}, "true");
  // Beside a Hugging Face model the file's sizes are idle.
  const Value* layers = job.find({"model.text_decoder.num_layers"});
  if (layers != nullptr && job.find({"model.init_from_hf_path"}) == nullptr) job.claims.add("model.layers", *layers);
}

void read_frozen_parts(OptionJob& job) {
  Names frozen;
  for (const auto& [part, own, whole] :
       {std::tuple{"vision", "model.image_encoder.vision_encoder.freeze", "model.freeze_vision_model"},
        {"projector", "model.image_encoder.vision_projector.freeze", "model.freeze_vision_projection"},
        {"language", "model.text_decoder.freeze", "model.freeze_language_model"}}) {
    if (job.flag({own, whole})) frozen.emplace_back(part);
  }
  if (frozen.empty()) return;
  job.imply("train.freeze", {"model.image_encoder.vision_encoder.freeze", "model.freeze_vision_model"},
            boost::join(frozen, ","));
}

void read_chunked_loss(OptionJob& job) {
  const int64_t chunk = job.count({"model.loss_cfg.chunk_size", "model.text_decoder.chunk_size"}, 1024);
  const bool is_chunked =
      job.choice({"model.loss_cfg.compute_mode"}, {"default", "chunk", "dynamic_chunk"}).ends_with("chunk");
  if (job.flag({"model.text_decoder.use_chunk_loss"}) || is_chunked)
    job.imply("plan.loss_chunk", {"model.text_decoder.use_chunk_loss", "model.loss_cfg.compute_mode"},
              std::to_string(chunk));
}

/// FSDP2 then shards and recomputes by a file of its own, and Megatron's options for those are idle.
void read_fsdp2_file(OptionJob& job) {
  std::erase_if(job.claims.claims, [](const Claim& claim) {
    return KeyPatterns(
               "profile.* precision.* plan.framework plan.zero plan.bucket_elements plan.overlap_dp plan.fuse* "
               "plan.recompute* "
               "plan.dispatcher plan.grouped_gemm plan.ep")
        .contains(claim.key);
  });
  job.claims.switches.insert(kUnderFsdp2);
  read_fsdp2(job, fsdp2_file_names(), "bf16");
  claim_fused_norms(job.place, true, job.claims);
  const bool lists_modules = job.find({"fsdp2.recompute_modules"}) != nullptr;
  // Its Qwen3-VL wraps every layer, whatever the file lists: models/transformers/qwen3vl/qwen3vl.py.
  if (job.word({"model.model_id"}).starts_with("qwen3_vl")) {
    job.imply("plan.recompute", {"model.model_id"}, "full");
    job.claims.switches.insert(kAlwaysRecomputes);
  } else if (lists_modules) {
    claim_recomputed_modules(job, {"fsdp2.recompute_modules"}, true);
    job.claims.switches.insert(kListsRecompute);
  }
  const Spellings attention = {"model.text_decoder.attn_implementation"};
  job.claims.withdraw("plan.flash");
  job.imply("plan.flash", attention, job.word(attention) == "eager" ? "false" : "true");
  job.imply("plan.ep", {"fsdp2.expert_parallel_size"}, std::to_string(job.count({"fsdp2.expert_parallel_size"}, 1)));
  const Spellings grouped = {"model.text_decoder.use_npu_fused_moe"};
  if (job.find(grouped) != nullptr) job.imply("plan.grouped_gemm", grouped, job.flag(grouped) ? "true" : "false");
  if (job.flag({"model.text_decoder.activation_offload"}) && !job.flag(fsdp2_file_names().offload))
    job.imply("plan.offload", {"model.text_decoder.activation_offload"}, "activations");
}

void read_mm_adapters(OptionJob& job) {
  const Value* targets = job.known({"lora_args.lora_target_modules", "lora_target_modules"});
  if (targets == nullptr) return;
  job.claims.add("train.lora.targets", *targets, adapter_targets(*targets));
  job.imply("train.lora.rank", {"lora_args.lora_r", "lora_r"}, job.word({"lora_args.lora_r", "lora_r"}, "8"));
  job.imply("train.lora.alpha", {"lora_args.lora_alpha", "lora_alpha"},
            job.word({"lora_args.lora_alpha", "lora_alpha"}, "16"));
  job.imply("train.lora.dropout", {"lora_args.lora_dropout", "lora_dropout"},
            job.word({"lora_args.lora_dropout", "lora_dropout"}, "0"));
}

void read_mm_megatron(OptionJob& job) {
  for (const auto& [name, prefix] : {std::pair{"mm_model", "model."}, {"mm_data", "data."}}) {
    if (const Value* file = job.find({name})) job.add_named_file(Value(*file), prefix);
  }
  require_known_model(job);
  const bool is_sharded = job.flag({"gpt_args.use_torch_fsdp2", "use_torch_fsdp2"});
  const Value* fsdp2_file = job.find({"gpt_args.fsdp2_config_path", "fsdp2_config_path"});
  if (is_sharded && fsdp2_file != nullptr) job.add_named_file(Value(*fsdp2_file), "fsdp2.");
  const bool has_shape = describes_decoder(job);
  const MegatronJob options = megatron_options(job, has_shape);
  const Claims earlier = job.claims;
  (has_shape ? read_described_model : read_named_model)(job, options);
  job.claims.append(earlier);
  job.claims.switches.insert(kOwnChecks);
  if (is_sharded) read_fsdp2_file(job);
  const std::string tower_mode = job.word({"model.image_encoder.vision_encoder.recompute_granularity"});
  if (!is_sharded)
    job.imply("plan.recompute_vision", {"model.image_encoder.vision_encoder.recompute_granularity"},
              tower_mode == "full" ? "true" : "false");
  read_frozen_parts(job);
  read_chunked_loss(job);
  read_mm_adapters(job);
  read_mm_data(job);
}

/// The command's own options stand in the YAML file's gpt_args, if it has those.
Names places_of_field(const JobEdit& edit, const std::string& field) {
  const std::string of_decoder = fmt::format("{}{}", kDecoder, field);
  const bool has_yaml = std::ranges::count(edit.job().documents, "", &JobDocument::prefix) > 0;
  Names places = {has_yaml && !edit.script_has(field) ? "gpt_args." + field : field};
  if (field.starts_with("recompute_"))
    return edit.value({places[0]}) ? Names{of_decoder, places[0]} : Names{of_decoder};
  if (edit.value({of_decoder})) places.insert(places.begin(), of_decoder);
  return places;
}

void write_stages(JobEdit& edit, const Scenario& scenario) {
  std::vector<int64_t> tower(scenario.plan.pp);
  tower[0] = scenario.model.vision ? scenario.model.vision->layers : 0;
  edit.set({"model.text_decoder.pipeline_num_layers"}, layers_by_stage(scenario.plan, scenario.model.layers));
  edit.set({"model.image_encoder.vision_encoder.pipeline_num_layers"}, tower);
}

void write_mm_megatron(JobEdit& edit, const Scenario& scenario, const KeySet& keys) {
  KeySet of_megatron = keys;
  of_megatron.erase("plan.loss_chunk");
  if (keys.contains("train.seq") && edit.value({"data.dataset_param.dataset_type"}) == "huggingface")
    edit.set({kCutoffOption}, scenario.train.seq);
  if (scenario.switches.contains(kUnderFsdp2)) {
    write_fsdp2(edit, fsdp2_file_names(), scenario, keys);
    if (keys.contains("plan.recompute") && scenario.plan.recompute == Recompute::none)
      edit.remove({"fsdp2.recompute_modules"});
    std::erase_if(of_megatron,
                  [](KeyName key) { return !KeyPatterns("train.* plan.micro_batch plan.cp*").contains(key); });
  } else if (has_any_of(keys, "plan.pp plan.stage_layers")) {
    write_stages(edit, scenario);
  }
  if (has_any_of(keys, "plan.tp plan.pp plan.stage_layers plan.ep"))
    edit.notes.emplace_back("the checkpoint that --load names must be converted to the new tp, pp, ep and stages");
  const auto present = [&](const std::string& field) { return edit.value({places_of_field(edit, field).front()}); };
  for (const auto& [field, value] : megatron_changes(scenario, of_megatron, true, present)) {
    if (is_listed("num_layer_list noop_layers", field)) continue;
    for (const std::string& place : places_of_field(edit, field))
      value ? edit.set({place}, typed_option(*value)) : edit.remove({place});
  }
}

std::optional<std::string> mm_megatron_fault(const Scenario& scenario) {
  const Plan& plan = scenario.plan;
  if (scenario.switches.contains(kUnderFsdp2)) {
    if (scenario.switches.contains(kAlwaysRecomputes))
      return plan.recompute == Recompute::full ? fsdp2_fault(scenario) : "layers that are not recomputed";
    const bool had_recompute = scenario.switches.contains(kListsRecompute);
    if (plan.recompute != Recompute::none && !had_recompute)
      return "recompute, until its FSDP2 file has recompute_modules";
    return fsdp2_fault(scenario);
  }
  return first_broken({{plan.zero > 1, "ZeRO-2 or ZeRO-3"}, {plan.vpp > 1, "interleaved chunks"}});
}

bool is_mm_command(const ShellCommand& command) {
  const bool names_model =
      std::ranges::any_of(command.words, [](const std::string& word) { return word.starts_with("--mm-model"); });
  const std::size_t start = program_arguments_start(command);
  const bool takes_file = start > 0 && start < command.words.size() && names_document(command.words[start]);
  return names_model || (takes_file && mentions_any(command.words[start - 1],
                                                    {"pretrain_transformers.py", "pretrain_vlm.py", "mindspeed_mm/"}));
}

}  // namespace

const JobReader& mindspeed_mm_reader() {
  static constexpr JobFormat kFormat{
      .name = "MindSpeed-MM",
      .answers_to = "mindspeed",
      .is_command = is_mm_command,
      .writes = "plan.tp plan.pp plan.stage_layers plan.zero plan.micro_batch plan.recompute plan.recompute_layers",
      .fault = mm_megatron_fault,
      .write = write_mm_megatron,
      .has_megatron_flags = true};
  static const JobReader reader{&kFormat, "mindspeed-mm",
                                [](const Value& document) { return has_any(document, {"gpt_args"}); },
                                read_mm_megatron};
  return reader;
}

}  // namespace shardlab::frameworks
