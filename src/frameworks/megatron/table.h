// Applies configs/options/megatron.yaml in both directions. Options' names have no leading dashes.
#pragma once

#include "frameworks/megatron/import.h"
#include "frameworks/option_lists.h"
#include "frameworks/shell/editor.h"
#include "scenario/rules/launches.h"
#include "scenario/text.h"

namespace shardlab::frameworks {

/// Gathers the options to write. Every value is a number or a name of ours, so none needs escaping.
struct OptionWriter {
  const Scenario& scenario;
  bool npu = false;             ///< for MindSpeed-LLM
  const OptionValues& present;  ///< what the user's script has; empty for a new one
  std::vector<std::pair<std::string, std::string>> options;

  template <typename T>
  void add(const std::string& name, const T& value) {
    options.emplace_back(name, fmt::format("{}", value));
  }
  /// Writes the option in the key's row.
  void put(KeyName key);
  void add_if(bool wanted, const std::string& name) {
    if (wanted) add(name, "");
  }
  [[nodiscard]] bool has(const std::string& name) const { return present.contains(name); }
  [[nodiscard]] bool leaves_out(const std::string& name) const { return scenario.leaves_out("--" + name); }
  [[nodiscard]] bool writes(const std::string& name) const {
    return std::ranges::any_of(options, [&](const auto& option) { return option.first == name; });
  }
  /// The value that the script will have, as far as it is written. Empty if it has none.
  [[nodiscard]] std::string value_of(const std::string& name) const;
  /// Writes the option as the user's script has it, if it does.
  void keep(const std::string& name) {
    if (has(name)) add(name, present.at(name));
  }
};

/// Their options count the layers, so an edit of the pipeline may have to change them too.
inline constexpr KeyPatterns kLayerKindKeys = "model.layer_types model.dense_layers";
/// The model's keys that a script leaves at their defaults unless an option sets them.
inline constexpr KeyPatterns kBlockKeys =
    "model.layer_types model.attention_gate model.sinks model.qk_norm_spans_heads model.score_* model.fused_* "
    "model.latent.* model.delta_net.* model.rope_fraction model.rope_pairs model.window_rope_theta "
    "model.rope_scaling.* model.activation model.swiglu_limit model.dense_* model.shared_* model.router.* "
    "model.zero_centred_norms model.output_norms model.scaled_embedding model.logit_cap model.mtp_layers";
/// The other keys whose options differ between the two frameworks.
inline constexpr KeyPatterns kRespelledKeys = "model.window model.normalize_top_k train.balance_loss";
/// Among Scenario::switches if a script or a log describes the model.
inline constexpr const char* kDescribesModel = "--num-layers";

/// Keys whose options an edit writes together, when any of them changes.
struct OptionGroup {
  KeyNames keys;
  std::string replaces;  ///< options that an edit removes unless it writes them, beside those of the keys' rows
  void (*write)(OptionWriter&) = nullptr;  ///< null where the keys' rows say it all
  bool is_plan = false;
};

/// The functions of the groups that are more than their rows, by each group's first key.
using GroupWriters = std::map<KeyName, void (*)(OptionWriter&)>;
GroupWriters model_writers();
GroupWriters mixer_writers();
GroupWriters rope_writers();
GroupWriters feed_forward_writers();
GroupWriters router_writers();
GroupWriters plan_writers();
GroupWriters expert_plan_writers();
GroupWriters training_writers();
GroupWriters method_writers();
GroupWriters fine_tuning_writers();
/// The table's groups, in the order of a new script, and then a group for each row that none of them has.
const std::vector<OptionGroup>& option_groups();

void read_rows(MegatronJob& job);
void write_group(const OptionGroup& group, OptionWriter& writer);
void write_pipeline(OptionWriter& w);
void write_context(OptionWriter& w);
void write_recompute(OptionWriter& w);

bool is_familiar(const std::string& name);
/// Null for an option that is modelled, harmless or unfamiliar.
const LeftOutOption* find_left_out(const std::string& name);
bool is_mindspeed_option(const std::string& name);

/// The words of a value, which a log prints as a Python list or set.
inline Names listed_words(const std::string& value) { return words_in(value, " ,[]{}'"); }
/// Compares them as text in any letter case, or as numbers.
bool is_same_value(const std::string& left, const std::string& right);

/// The value of --spec for a short name, and the reverse.
std::string spec_value(const std::string& name);
std::string spec_name(const std::string& value);
/// The short name of the layer that MindSpeed-LLM needs for the model. Empty if Megatron's own will do.
std::string mindspeed_spec(const ModelShape& model);
/// The length from which Megatron's latent attention takes YaRN to stretch.
inline constexpr int64_t kLatentYarnPositions = 4096;
/// The --max-position-embeddings from which MindSpeed-LLM works out the model's rotary factor, if it does.
std::optional<int64_t> stretched_positions(const ModelShape& model);
/// Whether the fused attention of the job would need heads of one width.
bool can_pad_latents(const Scenario& scenario);
/// What the options cannot say of the scenario's model.
std::optional<std::string> model_fault(const Scenario& scenario, bool npu);
/// Likewise of its objective, its optimizer and its formats.
std::optional<std::string> method_obstacle(const Scenario& scenario, bool npu);
void require_expressible(const Scenario& scenario, bool npu);

/// Among Scenario::switches if each of the script's layers is two of the model's.
inline constexpr const char* kDoubleLayers = "double layers";
/// Rewrites the options of such a script to count the model's layers, and then makes every second one dense.
void split_double_layers(MegatronJob& job);
void read_second_halves(MegatronJob& job);
/// The reverse, for the options that have been written.
void join_double_layers(OptionWriter& w);
bool splits_a_double_layer(const Scenario& scenario);

/// Whether the ranks are numbered as under that order.
bool is_ordered_as(const Scenario& scenario, const AxisOrder& order);
/// Whether the scenario's samples are those of a fine-tune.
bool is_fine_tune(const Scenario& scenario);
/// Whether its LoRA targets are whole modules of MindSpeed-LLM's.
bool adapts_whole_modules(const Scenario& scenario);
/// train.pad_multiple, raised so that the plan can cut any padded sample.
int64_t padding_unit(const Scenario& scenario);

}  // namespace shardlab::frameworks
