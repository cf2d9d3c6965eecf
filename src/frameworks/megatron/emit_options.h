// The options of Megatron-LM and MindSpeed-LLM that say a scenario's keys, in groups that are written together.
#pragma once

#include "frameworks/megatron/import.h"
#include "frameworks/shell/editor.h"

namespace shardlab::emitting {

/// Every value is a number or a name of ours.
struct OptionWriter {
  const Scenario& scenario;
  bool npu = false;
  const import::OptionValues& present;  ///< what the user's script has; empty for a new one
  std::vector<std::pair<std::string, std::string>> options;

  template <typename T>
  void add(const std::string& name, const T& value) {
    options.emplace_back(name, fmt::format("{}", value));
  }
  void add_if(bool wanted, const std::string& name) {
    if (wanted) add(name, "");
  }
  /// Only if the script has it, and as it is.
  void keep(const std::string& name) {
    if (present.contains(name)) add(name, present.at(name));
  }
};

struct OptionGroup {
  std::string keys;   ///< that it says, with spaces between
  std::string owned;  ///< the options that it replaces; what it writes replaces its namesake too
  void (*write)(OptionWriter&);
};

/// The model's, then the plan's, then the training's. A group may depend on the keys of earlier ones.
const std::vector<OptionGroup>& model_option_groups();
const std::vector<OptionGroup>& plan_option_groups();
const std::vector<OptionGroup>& training_option_groups();

/// Whether the ranks are numbered as under that order.
bool is_ordered_as(const Scenario& scenario, const AxisOrder& order);
/// Whether the scenario's samples are those of a fine-tune.
bool is_fine_tune(const Scenario& scenario);
/// train.pad_multiple, raised so that the plan can cut any padded sample.
int64_t padding_unit(const Scenario& scenario);
/// The value of PYTORCH_*_ALLOC_CONF, with the other settings of `present`.
std::string allocator_setting(const Cluster& cluster, const std::string& present = "");

}  // namespace shardlab::emitting
