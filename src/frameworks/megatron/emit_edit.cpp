// The user's own script, with the options that the scenario needs.
#include <algorithm>
#include <boost/algorithm/string.hpp>

#include <fmt/format.h>
#include "core/errors.h"
#include "core/units.h"
#include "frameworks/megatron/emit_check.h"
#include "frameworks/megatron/table.h"
#include "frameworks/shell/launcher.h"
#include "frameworks/shell/launcher_edit.h"
#include "io/text_file.h"
#include "scenario/loading/unknown.h"
#include "scenario/text.h"

namespace shardlab::frameworks {
namespace {

/// A size that is not given is 1.
std::string value_in(const OptionValues& options, const std::string& name) {
  return options.contains(name) ? options.at(name) : "1";
}

class ScriptRevision {
 public:
  ScriptRevision(const Scenario& scenario, bool npu, ScriptEditor& script)
      : scenario_(scenario), npu_(npu), script_(script), origin_(printable(script.command().origin)) {}

  Names apply() {
    for (const std::string& name : script_.settle_given()) {
      notes_.push_back(fmt::format("run it with the {} that --set script.{} gave", printable(name), printable(name)));
    }
    const OptionValues before = options_ = options_of(script_.command());
    const Dialect own = dialect_of(script_.command(), script_.text());
    dialect_ = npu_ ? Dialect::mindspeed : own == Dialect::legacy ? own : Dialect::megatron;
    changes_framework_ = own != dialect_;
    replaces_model_ = scenario_.stated.contains("model.from") && has_other_shape(own);
    if (changes_framework_ || replaces_model_) require_expressible(scenario_, npu_);
    if (changes_framework_) change_framework();
    added_.clear();
    for (const OptionGroup& group : option_groups()) revise(group);
    const bool splits_tokens_anew =
        changes(before, "tensor-model-parallel-size context-parallel-size sequence-parallel");
    if (splits_tokens_anew && options_.contains("no-pad-to-seq-lengths") &&
        padding_unit(scenario_) != scenario_.train.pad_multiple) {
      put("pad-to-multiple-of", std::to_string(padding_unit(scenario_)), {"no-pad-to-seq-lengths"});
    }
    revise_cards();
    script_.rewrite(options_, neighbours_);
    widen_visible_cards(script_, scenario_.cluster);
    revise_environment();
    // Megatron asserts it under tensor and context parallelism.
    constexpr const char* kConnections = "CUDA_DEVICE_MAX_CONNECTIONS";
    if (splits_tokens_anew && scenario_.plan.tp * scenario_.plan.cp > 1 &&
        !script_.command().environment.contains(kConnections)) {
      script_.export_variable(kConnections, "1");
    }
    finish_script(script_, scenario_, dialect_,
                  changes_framework_ || replaces_model_ ? Written::blocks_too : Written::plan);
    add_notes(before);
    return notes_;
  }

 private:
  [[nodiscard]] bool changes(const OptionValues& before, const std::string& names) const {
    return std::ranges::any_of(
        words_in(names), [&](const std::string& name) { return value_in(before, name) != value_in(options_, name); });
  }

  [[nodiscard]] Agreement said(KeyName key) const {
    const auto claims = claims_with(script_, options_, dialect_);
    return claims ? agreement(*claims, key, scenario_) : Agreement::differs;
  }

  [[nodiscard]] bool has_other_shape(Dialect own) const {
    constexpr KeyPatterns kShape =
        "model.layers model.hidden model.heads model.kv_heads model.ffn model.experts model.arch model.tied "
        "model.qkv_bias model.qk_norm model.latent.* model.delta_net.*_heads model.attention_gate model.output_norms "
        "model.dense_* model.shared_*";
    const auto claims = claims_with(script_, options_, own);
    return options_.contains("hidden-size") && std::ranges::any_of(kShape.keys(), [&](KeyName key) {
             return !claims || agreement(*claims, key, scenario_) == Agreement::differs;
           });
  }

  [[nodiscard]] bool follows_pipeline(KeyName key) const {
    return options_.contains("num-layers") && (key == "model.layers" || kLayerKindKeys.contains(key));
  }

  /// A key of the plan is written whenever it differs. Any other only if the user stated it, and not if a file gave it.
  [[nodiscard]] bool must_change(KeyName key, bool is_plan) const {
    const bool is_model = key.starts_with("model.");
    const bool is_asked = scenario_.stated.contains(key) || (replaces_model_ && is_model);
    const bool is_respelled = changes_framework_ && (kBlockKeys.contains(key) || kRespelledKeys.contains(key));
    if (!is_asked && !is_respelled && (!is_plan || (is_model && !follows_pipeline(key)))) return false;
    const Agreement now = said(key);
    return now == Agreement::differs ||
           (now == Agreement::silent && is_asked && !KeyPatterns("plan.cp_style plan.ulysses_degree").contains(key));
  }

  void put(const std::string& name, const std::string& value, Names beside) {
    if (options_.contains(name) && is_same_value(without_unknowns(options_[name]), value)) return;
    const bool is_new = options_.insert_or_assign(name, value).second;
    if (!added_.empty()) beside.push_back(added_);
    if (is_new) added_ = name;
    beside.insert(beside.end(),
                  {"pipeline-model-parallel-size", "tensor-model-parallel-size", "micro-batch-size", "num-layers"});
    neighbours_.emplace_back(name, std::move(beside));
  }

  void revise(const OptionGroup& group) {
    const auto changed = std::ranges::find_if(group.keys, [&](KeyName key) { return must_change(key, group.is_plan); });
    if (changed == group.keys.end()) return;
    if (options_.contains("train-samples") && (*changed == "train.steps" || *changed == "train.warmup_steps")) {
      refuse("{}: it counts the run in samples, so {} cannot be written; change --train-samples or --lr-warmup-samples",
             origin_, *changed);
    }
    const OptionValues present = options_;
    OptionWriter writer{scenario_, npu_, present};
    write_group(group, writer);
    join_double_layers(writer);
    Names beside = words_in(group.replaces);
    for (const std::string& name : beside) {
      if (!writer.writes(name)) options_.erase(name);
    }
    for (const auto& [name, value] : writer.options) {
      put(name, value, beside);
      if (name != "num-layers") beside.insert(beside.begin(), name);
    }
  }

  /// Drops the options that the other framework would stop at. The table then writes its own for the modelled ones.
  void change_framework() {
    const char* framework = npu_ ? "MindSpeed-LLM" : "Megatron-LM";
    for (const char* name : {npu_ ? "sft" : "stage", "is-instruction-dataset"}) {
      if (!options_.contains(name) || options_[name] == "pt") continue;
      refuse("{}: {} has no --{}, and reads a fine-tune's data in another form", origin_, framework, name);
    }
    respell_tokenizer();
    Names dropped;
    for (const auto& [name, value] : OptionValues(options_)) {
      const bool is_own_layer = name == "spec" && boost::contains(value, "mindspeed_llm");
      const std::string option = fmt::format("{}={}", name, value);
      const OptionList& only = option_list("megatron", npu_ ? "nvidia_only" : "ascend_only");
      const bool is_foreign =
          only.knows(name) || only.knows(option) || (!npu_ && (is_mindspeed_option(name) || is_own_layer));
      if (!is_foreign) continue;
      const auto listed = std::ranges::find(scenario_.unmodelled, "--" + name, &Unmodelled::setting);
      if (listed != scenario_.unmodelled.end() &&
          (listed->difference == Difference::other_job || listed->difference == Difference::other_values)) {
        refuse("{}: {} has no --{}, which {}; remove it if the job can do without", origin_, framework, name,
               listed->does);
      }
      options_.erase(name);
      dropped.push_back(printable("--" + name));
    }
    if (!dropped.empty()) notes_.push_back(fmt::format("{} does without {}", framework, boost::join(dropped, ", ")));
    if (!npu_) return;
    put("transformer-impl", mindspeed_layers(scenario_.plan), {"bf16", "fp16"});
    if (!options_.contains("ckpt-format")) put("ckpt-format", "torch", {"save-interval", "save", "load"});
    if (const std::string spec = mindspeed_spec(scenario_.model); !spec.empty() && !options_.contains("spec")) {
      put("spec", spec_value(spec), {"qk-layernorm"});
    }
    notes_.push_back(fmt::format(
        "run it from MindSpeed-LLM's folder, with CANN's set_env.sh sourced. It takes the {} layers that "
        "MindSpeed's own examples use. MindSpeed-LLM builds on Megatron 0.12.1, and stops at any newer option",
        mindspeed_layers(scenario_.plan)));
  }

  void respell_tokenizer() {
    const std::pair megatrons{"HuggingFaceTokenizer", "tokenizer-model"};
    const std::pair mindspeeds{"PretrainedFromHF", "tokenizer-name-or-path"};
    const auto [old_type, old_path] = npu_ ? megatrons : mindspeeds;
    const auto [new_type, new_path] = npu_ ? mindspeeds : megatrons;
    if (value_in(options_, "tokenizer-type") != old_type || !options_.contains(old_path)) return;
    script_.rename(old_path, new_path);
    options_ = options_of(script_.command());
    options_["tokenizer-type"] = new_type;
  }

  void revise_cards() {
    const Cluster& cluster = scenario_.cluster;
    if (said("cluster.cards") == Agreement::same && said("cluster.cards_per_node") != Agreement::differs) return;
    if (resize_options(options_, cluster))
      put("nnodes", std::to_string(ceil_div(cluster.cards, cluster.cards_per_node)), {"nproc-per-node"});
    notes_.push_back(where_to_start(cluster, options_));
  }

  void revise_environment() {
    const Cluster& cluster = scenario_.cluster;
    const ScriptVariables environment = script_.command().environment;
    const std::string name = npu_ ? "PYTORCH_NPU_ALLOC_CONF" : "PYTORCH_CUDA_ALLOC_CONF";
    const bool is_unset = !environment.contains(name) && !allocator_setting(cluster).empty();
    if ((changes_framework_ && is_unset) || said("cluster.allocator") == Agreement::differs ||
        said("cluster.max_split_mib") == Agreement::differs) {
      const std::string value = allocator_setting(cluster, environment.contains(name) ? environment.at(name) : "");
      script_.export_variable(name, value.empty() ? "expandable_segments:False" : value);
    }
    for (const auto& [key, variable, mib] :
         {std::tuple{"cluster.hccl_buffer_mib"_key, "HCCL_BUFFSIZE", cluster.hccl_buffer_mib},
          {"cluster.p2p_hccl_buffer_mib"_key, "P2P_HCCL_BUFFSIZE", cluster.p2p_hccl_buffer_mib}}) {
      if (mib && said(key) != Agreement::same) script_.export_variable(variable, std::to_string(*mib));
    }
    // A count that the script fixes in some other way would start another job.
    const auto claims = claims_with(script_, options_, dialect_).value_or(Claims());
    const Claim* cards = claims.find("cluster.cards");
    if (cards != nullptr && !is_unknown(cards->setting.scalar) && cards->basis == Basis::written &&
        said("cluster.cards") == Agreement::differs) {
      refuse("{}: its launcher starts {} cards, which cannot be edited to {}; change the count in the script first",
             origin_, cards->setting.shown(), cluster.cards);
    }
  }

  void add_notes(const OptionValues& before) {
    std::ranges::copy(script_notes(before, options_), std::back_inserter(notes_));
    const bool reshards = changes(before,
                                  "tensor-model-parallel-size pipeline-model-parallel-size expert-model-parallel-size "
                                  "num-layers-per-virtual-pipeline-stage num-layer-list noop-layers "
                                  "expert-tensor-parallel-size schedules-method");
    if (reshards && options_.contains("load") && !options_.contains("enable-hf2mg-convert") &&
        (npu_ || value_in(options_, "ckpt-format") == "torch")) {
      notes_.emplace_back("the checkpoint that --load names must be converted to the new tp, pp, ep and chunks");
    }
    if (!options_.contains("eval-interval") && value_in(options_, "eval-iters") != "0") {
      notes_.emplace_back("it has no --eval-interval, without which today's Megatron-LM stops before the first step");
    }
    // An option that was idle may act under the new plan.
    for (const Unmodelled& each : claims_with(script_, options_, dialect_).value_or(Claims()).unmodelled) {
      if (scenario_.leaves_out(each.setting) || !before.contains(each.bare_name()) || !is_familiar(each.bare_name()))
        continue;
      if (each.difference == Difference::other_job || each.difference == Difference::more_memory) {
        refuse("{}: under this plan {} {}, which is not modelled; remove it first", origin_, each.setting, each.does);
      }
      notes_.push_back(fmt::format("under this plan {} {}", each.setting, each.effect()));
    }
  }

  const Scenario& scenario_;
  bool npu_;
  ScriptEditor& script_;
  std::string origin_;
  Dialect dialect_ = Dialect::megatron;
  bool changes_framework_ = false;
  bool replaces_model_ = false;
  OptionValues options_;
  std::vector<std::pair<std::string, Names>> neighbours_;
  std::string added_;  ///< the latest new option
  Names notes_;
};

}  // namespace

std::string allocator_setting(const Cluster& cluster, const std::string& present) {
  Names settings;
  if (cluster.allocator == AllocatorKind::expandable) settings.emplace_back("expandable_segments:True");
  if (cluster.max_split_mib) settings.push_back(fmt::format("max_split_size_mb:{}", *cluster.max_split_mib));
  const Names others = split_at(boost::erase_all_copy(present, " "), ",");
  std::ranges::copy_if(others, std::back_inserter(settings), [](const std::string& setting) {
    return is_plain_word(setting) && !setting.starts_with("expandable_segments") &&
           !setting.starts_with("max_split_size_mb");
  });
  return boost::join(settings, ",");
}

Emitted edited_script(const Scenario& scenario, bool npu, const std::string& file, const ScriptVariables& given) {
  const std::string original = file_bytes(file);
  ScriptEditor script(original, file, given, is_megatron);
  Names notes = ScriptRevision(scenario, npu, script).apply();
  return {script.bytes(), file, original, std::move(notes)};
}

}  // namespace shardlab::frameworks
