// A LLaMA-Factory file with its DeepSpeed config inside it. Where the job came from such a file, only the plan and what
// the user has overridden are rewritten, so that its data and logging settings stay.
#include <fmt/core.h>

#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <map>
#include <tuple>

#include "core/errors.h"
#include "scenario/emit/formats.h"
#include "scenario/emit/remarks.h"
#include "scenario/import/merge.h"
#include "scenario/import/unknown.h"
#include "scenario/part_names.h"

namespace shardlab::emitting {
namespace {

std::string yaml_text(const std::string& text) {
  const bool is_plain = !text.empty() && text != "-" && !boost::iequals(text, "null") && text.front() != ',' &&
                        boost::all(text, boost::is_alnum() || boost::is_any_of("._-+/,"));
  return is_plain ? text : json_text(text);
}

std::string yaml_value(const Value& value) {
  if (value.kind == Value::Kind::null) return "null";
  // YAML 1.1 reads a bare no as false, which the Trainer does not take for save_strategy and its like.
  if (value.scalar == "no" && value.key.ends_with("_strategy")) return json_text(value.scalar);
  if (value.kind == Value::Kind::scalar) return yaml_text(value.scalar);
  const bool is_map = value.kind == Value::Kind::map;
  Names parts;
  for (const Value& child : value.children) {
    const bool has_comma = boost::contains(child.scalar, ",");
    parts.push_back((is_map ? json_text(child.key) + ": " : "") +
                    (has_comma ? json_text(child.scalar) : yaml_value(child)));
  }
  return (is_map ? "{" : "[") + boost::join(parts, ", ") + (is_map ? "}" : "]");
}

/// YAML 1.1 reads 1e-05 as text.
std::string yaml_number(double number) {
  std::string text = fmt::format("{}", number);
  if (!boost::contains(text, ".")) text.insert(std::min(text.find('e'), text.size()), ".0");
  return text;
}

bool freezes_layers(const ModelParts& freeze) { return freeze.end_layer > freeze.first_layer; }

bool freezes_language(const Scenario& scenario) {
  const ModelParts& freeze = scenario.train.freeze;
  return scenario.model.vision && freeze.embedding && freeze.head && freeze.first_layer == 0 &&
         freeze.end_layer == scenario.model.layers;
}

bool is_partly_frozen(const Scenario& scenario) {
  const ModelParts& freeze = scenario.train.freeze;
  return !scenario.train.lora && !freezes_language(scenario) &&
         (freeze.embedding || freeze.head || freezes_layers(freeze));
}

/// Otherwise PyTorch's DDP runs the same plan.
bool needs_deepspeed(const Scenario& scenario) {
  const Plan& plan = scenario.plan;
  const Precision& precision = scenario.precision;
  const ScalerRule rule = precision.loss_scale.rule;
  return plan.zero > 0 || plan.tp > 1 || !plan.overlap_dp || precision.grad_dtype != DType::fp32 ||
         precision.dtype == DType::fp32 ||
         (precision.dtype == DType::fp16 && rule != ScalerRule::pytorch && rule != ScalerRule::standard);
}

class LlamaFactoryWriter {
 public:
  LlamaFactoryWriter(const Scenario& scenario, const std::vector<Value>& options)
      : scenario_(scenario), original_(options) {
    for (const Value& option : options) {
      const bool is_known = !import::is_unknown(option.scalar);
      set(option.key, is_known ? yaml_value(option) : "null  # the launch script gives this");
    }
  }

  std::string write() {
    refuse_conflicts();
    write_model();
    if (original_.empty()) {
      set("stage", "sft");
      set("do_train", "true");
    }
    if (rewrites("train.lora") || rewrites("train.freeze")) write_method();
    write_training();
    write_plan();
    const int per_node = std::min(scenario_.cluster.cards, scenario_.cluster.cards_per_node);
    std::string text =
        fmt::format("# On each node: FORCE_TORCHRUN=1 NNODES={} NPROC_PER_NODE={} llamafactory-cli train FILE.yaml\n",
                    (scenario_.cluster.cards + per_node - 1) / per_node, per_node);
    if (original_.empty()) text += "# Add your dataset, template and output_dir.\n";
    for (const auto& [name, value] : lines_) text += fmt::format("{}: {}\n", yaml_text(name), value);
    text += "\n# What the estimate took as given, and LLaMA-Factory has no setting for.\n";
    for (const WrittenKey& key : carried()) text += fmt::format("# shardlab: {}: {}\n", key.key, key.json);
    return text;
  }

 private:
  void set(const std::string& name, const std::string& value) {
    for (auto& line : lines_) {
      if (line.first != name) continue;
      line.second = value;
      return;
    }
    lines_.emplace_back(name, value);
  }
  void set_flag(const std::string& name, bool value) { set(name, value ? "true" : "false"); }
  void drop(const Names& names) {
    std::erase_if(lines_, [&](const auto& line) { return std::ranges::count(names, line.first) > 0; });
  }

  [[nodiscard]] bool has_line(const std::string& name, std::string_view text) const {
    return std::ranges::any_of(
        lines_, [&](const auto& line) { return line.first == name && boost::iequals(line.second, text); });
  }
  [[nodiscard]] const Value* original(const std::string& name) const {
    const auto option = std::ranges::find(original_, name, &Value::key);
    return option == original_.end() || option->kind == Value::Kind::null ? nullptr : &*option;
  }
  [[nodiscard]] bool is_written(const std::string& key) const {
    return scenario_.stated.contains(key) || scenario_.imported.contains(key);
  }
  [[nodiscard]] bool rewrites(const std::string& section) const {
    const auto is_inside = [&](const std::string& key) { return key == section || key.starts_with(section + "."); };
    return original_.empty() || std::ranges::any_of(scenario_.stated, is_inside);
  }

  /// The job's own options that LLaMA-Factory does not take together with the new plan.
  void refuse_conflicts() const {
    const bool is_zero3 = scenario_.plan.zero == 3;
    for (const auto& [name, conflicts, what] : {std::tuple{"use_galore", needs_deepspeed(scenario_), "DeepSpeed"},
                                                {"use_apollo", needs_deepspeed(scenario_), "DeepSpeed"},
                                                {"use_unsloth", is_zero3, "ZeRO-3"},
                                                {"pissa_init", is_zero3 && scenario_.train.lora, "ZeRO-3"},
                                                {"predict_with_generate", is_zero3, "ZeRO-3"}}) {
      if (!conflicts || !has_line(name, "true")) continue;
      refuse("{}: LLaMA-Factory does not take this with {}, which the plan needs; remove it, or pass another --zero",
             original(name)->place(), what);
    }
  }

  void write_model() {
    if (original("model_name_or_path") != nullptr && !scenario_.stated.contains("model.from")) return;
    const ModelShape& model = scenario_.model;
    set("model_name_or_path", model.weights_folder.empty()
                                  ? yaml_text(model.name) + "  # write its hub name or its folder here"
                                  : yaml_text(std::filesystem::absolute(model.weights_folder).string()));
  }

  void write_lora(const Lora& lora) {
    const std::map<std::string, std::string> modules = {{"q", "q_proj"},      {"k", "k_proj"},       {"v", "v_proj"},
                                                        {"out", "o_proj"},    {"gate", "gate_proj"}, {"up", "up_proj"},
                                                        {"down", "down_proj"}};
    Names targets;
    for (const std::string& target : lora.targets) targets.push_back(modules.at(target));
    set("lora_rank", std::to_string(lora.rank));
    set("lora_alpha", fmt::format("{}", lora.alpha));
    set("lora_target", lora.targets == all_targets(scenario_.model.arch) ? "all" : boost::join(targets, ","));
    Names whole = table_modules(lora.also_trains.embedding, lora.also_trains.head);
    if (lora.also_trains.projector) {
      whole.emplace_back(scenario_.model.vision->family == VisionFamily::qwen ? "merger" : "multi_modal_projector");
    }
    if (!whole.empty()) set("additional_target", boost::join(whole, ","));
    if (!lora.folder.empty()) set("adapter_name_or_path", yaml_text(std::filesystem::absolute(lora.folder).string()));
  }

  [[nodiscard]] Names table_modules(bool embedding, bool head) const {
    Names names;
    if (embedding) names.emplace_back(scenario_.model.arch == Arch::gpt ? "wte" : "embed_tokens");
    if (head) names.emplace_back("lm_head");
    return names;
  }

  void write_method() {
    const Train& train = scenario_.train;
    const ModelParts& freeze = train.freeze;
    drop({"lora_rank", "lora_alpha", "lora_target", "additional_target", "freeze_trainable_layers",
          "freeze_extra_modules", "freeze_language_model"});
    set("finetuning_type", train.lora ? "lora" : is_partly_frozen(scenario_) ? "freeze" : "full");
    if (scenario_.model.vision) set_flag("freeze_vision_tower", freeze.vision);
    if (train.lora) return write_lora(*train.lora);
    drop({"lora_dropout", "adapter_name_or_path", "create_new_adapter", "use_dora", "use_rslora", "loraplus_lr_ratio",
          "loraplus_lr_embedding", "pissa_init", "pissa_iter", "pissa_convert"});
    if (scenario_.model.vision) {
      set_flag("freeze_multi_modal_projector", freeze.projector);
      set_flag("freeze_language_model", freezes_language(scenario_));
    }
    if (!is_partly_frozen(scenario_)) return;
    set("freeze_trainable_layers",
        std::to_string(freeze.first_layer == 0 ? scenario_.model.layers - freeze.end_layer : -freeze.first_layer));
    // A tied head has no parameter of its own to name. Llama's last norm stays frozen, since LLaMA-Factory matches
    // any part of a name, and "norm" would train those of every layer.
    Names extra = scenario_.model.tied ? table_modules(!freeze.embedding && !freeze.head, false)
                                       : table_modules(!freeze.embedding, !freeze.head);
    if (scenario_.model.arch == Arch::gpt && !freeze.embedding) extra.emplace_back("wpe");
    if (scenario_.model.arch == Arch::gpt && !freeze.head) extra.emplace_back("ln_f");
    if (!extra.empty()) set("freeze_extra_modules", boost::join(extra, ","));
  }

  void write_training() {
    const Train& train = scenario_.train;
    if (rewrites("train.seq")) set("cutoff_len", std::to_string(train.seq));
    if (rewrites("train.batching")) {
      drop({"packing", "neat_packing"});
      // Pre-training packs unless it is told not to, and refuses neat_packing.
      if (has_line("stage", "pt")) {
        set_flag("packing", train.batching == Batching::pack);
      } else if (train.batching == Batching::pack) {
        set("neat_packing", "true");
      }
    }
    for (const auto& [key, name, number] : {std::tuple{"train.lr", "learning_rate", train.lr},
                                            {"train.betas", "adam_beta1", train.beta1},
                                            {"train.betas", "adam_beta2", train.beta2},
                                            {"train.eps", "adam_epsilon", train.eps},
                                            {"train.weight_decay", "weight_decay", train.weight_decay},
                                            {"train.clip", "max_grad_norm", train.clip}}) {
      if (rewrites(key)) set(name, yaml_number(number));
    }
    const Names schedules = {"constant_with_warmup", "linear", "cosine"};
    if (rewrites("train.lr_schedule") ||
        (rewrites("train.warmup_steps") && train.lr_schedule == LrSchedule::constant)) {
      set("lr_scheduler_type", schedules[static_cast<std::size_t>(train.lr_schedule)]);
    }
    for (const auto& [key, name, count] : {std::tuple{"train.steps", "max_steps", std::to_string(train.steps)},
                                           {"train.warmup_steps", "warmup_steps", std::to_string(train.warmup_steps)},
                                           {"train.seed", "seed", std::to_string(train.seed)}}) {
      if (rewrites(key) && is_written(key)) set(name, count);
    }
    if (scenario_.stated.contains("train.warmup_steps")) drop({"warmup_ratio"});
  }

  void write_plan() {
    const Plan& plan = scenario_.plan;
    const DType dtype = scenario_.precision.dtype;
    drop({"fp16", "gradient_checkpointing", "low_cpu_mem_usage", "fsdp", "fsdp_config", "deepspeed"});
    if (dtype != DType::bf16 || plan.zero == 3) drop({"pure_bf16"});
    set_flag("bf16", dtype == DType::bf16);
    if (dtype == DType::fp16) set("fp16", "true");
    // With neat_packing, LLaMA-Factory's FlashAttention-2 takes one sequence at a time.
    const bool is_neat = has_line("neat_packing", "true");
    if (rewrites("plan.flash") || (is_neat && plan.micro_batch > 1 && has_line("flash_attn", "fa2"))) {
      set("flash_attn", plan.flash ? "auto" : "disabled");
    }
    if (rewrites("plan.fuse_loss")) {
      drop({"use_liger_kernel"});
      set_flag("enable_liger_kernel", plan.fuse_loss);
    }
    set("per_device_train_batch_size", std::to_string(plan.micro_batch));
    set("gradient_accumulation_steps", std::to_string(scenario_.micro_batches()));
    set_flag("disable_gradient_checkpointing", plan.recompute == Recompute::none);
    if (scenario_.load.weights == LoadMode::host) set("low_cpu_mem_usage", "false");
    if (needs_deepspeed(scenario_)) {
      set("deepspeed", boost::replace_all_copy(trainer_deepspeed_config(scenario_), "\n", "\n  "));
    }
  }

  /// A key that the settings above imply is carried only where the scenario has it otherwise.
  [[nodiscard]] std::vector<WrittenKey> carried() const {
    const Plan& plan = scenario_.plan;
    const FrameworkMemory& memory = scenario_.framework.memory;
    Names always = {"cluster.cards"};
    Names expressed = {"train.lora",         "train.lora.from",       "train.lora.rank", "train.lora.alpha",
                       "train.lora.targets", "train.lora.also_train", "train.freeze",    "train.batching"};
    const auto settle = [&](const char* key, bool is_implied) { (is_implied ? expressed : always).emplace_back(key); };
    for (const char* key : {"cluster.card", "cluster.cards_per_node", "cluster.allocator", "cluster.max_split_mib",
                            "cluster.hccl_buffer_mib", "cluster.p2p_hccl_buffer_mib", "plan.fuse"}) {
      if (is_written(key)) always.emplace_back(key);
    }
    settle("load.weights", (plan.zero == 3) == (scenario_.load.weights == LoadMode::sharded));
    settle("plan.bucket_elements", needs_deepspeed(scenario_) || plan.bucket_elements == Plan().bucket_elements);
    if (plan.zero == 2 && plan.overlap_dp) settle("profile.memory.reduce_buffers", memory.reduce_buffers == 2);
    if (plan.fuse_loss) {
      settle("profile.memory.fused_swiglu", memory.fused_swiglu);
      settle("profile.memory.hidden_copies", memory.hidden_copies == 0);
    }
    if (scenario_.train.lora && needs_deepspeed(scenario_)) {
      const Value* dropout = original("lora_dropout");
      const bool drops = dropout != nullptr && dropout->number(0, 1) > 0;
      if (!drops) settle("profile.memory.copies_adapter_inputs", !memory.copies_adapter_inputs);
    }
    return remarks(scenario_, "transformers", always, expressed);
  }

  const Scenario& scenario_;
  const std::vector<Value>& original_;
  std::vector<std::pair<std::string, std::string>> lines_;
};

}  // namespace

std::optional<std::string> llamafactory_fault(const Scenario& scenario) {
  const Plan& plan = scenario.plan;
  if (auto fault = needs_deepspeed(scenario) ? deepspeed_fault(scenario) : deepspeed_plan_fault(plan)) return fault;
  const ModelShape& model = scenario.model;
  const Train& train = scenario.train;
  const ModelParts& freeze = train.freeze;
  for (const auto& [is_used, what] :
       {std::pair{plan.tp > 1 && (train.lora || model.vision), "tensor parallelism with LoRA or a vision tower"},
        {plan.recompute_layers.value_or(model.layers) < model.layers || plan.recompute_interval > 1,
         "recompute of only some layers, or of several at a time"},
        {scenario.framework.memory.fp32_shards, "the fp32 shards of FSDP"},
        {train.batching == Batching::pad_to_seq, "padding to train.seq"},
        {train.lora && freezes_layers(freeze), "adapters on only some layers"},
        {train.lora && model.arch == Arch::gpt && train.lora->targets != all_targets(model.arch),
         "adapters on only some projections of a gpt model"},
        {freeze.first_layer > 0 && freeze.end_layer < model.layers, "frozen layers between trained ones"},
        {is_partly_frozen(scenario) && model.vision && !freeze.vision, "a trained tower with a partly frozen model"}}) {
    if (is_used) return what;
  }
  return std::nullopt;
}

Emitted llamafactory_file(const Scenario& scenario, const Inputs& inputs) {
  std::vector<Value> original;
  for (const import::Source& source : import::read_sources(inputs.sources, inputs.overrides)) {
    if (source.trainer && source.trainer->tool == import::Tool::llamafactory) original = source.trainer->options;
  }
  return {LlamaFactoryWriter(scenario, original).write()};
}

}  // namespace shardlab::emitting
