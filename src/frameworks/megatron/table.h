// What configs/options/megatron.yaml says of each option of Megatron-LM and MindSpeed-LLM. Names have no dashes before.
#pragma once

#include "io/document.h"
#include "scenario/unmodelled.h"

namespace shardlab::import {

struct OptionRow {
  std::string pattern;
  bool is_mindspeeds = false;
  /// The rest is empty for an option that is modelled or harmless.
  std::string does;
  Difference difference = Difference::other_job;
  double most_share = kUnboundedShare;
  Names neutral;     ///< values that ask for nothing
  std::string with;  ///< an option that must be above 1 for this one to act

  [[nodiscard]] bool is_left_out(const std::string& value) const;
};

/// Null for an unfamiliar option.
const OptionRow* option_row(const std::string& name);
bool is_mindspeed_option(const std::string& name);
bool is_nvidia_option(const std::string& name);
bool is_switch(const std::string& name);
/// For did_you_mean.
Names familiar_options();

/// The words of a value, which a log prints as a Python list or set.
Names listed_words(const std::string& value);
/// As text in any letter case, or as numbers.
bool is_same_value(const std::string& left, const std::string& right);

}  // namespace shardlab::import
