// Tells the kinds of file apart by their content, and hands each to its reader.
#pragma once

#include "frameworks/claims.h"
#include "frameworks/shell/reader.h"
#include "frameworks/trainer/import.h"

namespace shardlab::import {

struct Source {
  std::string origin;
  std::string name;  ///< for the scenario; empty for a model's or DeepSpeed's config
  Claims claims;
  std::set<std::string> script_words;  ///< the names in a launch script, of which the user may set variables
  /// These two have no claims yet, since a Trainer job reads the DeepSpeed config that is passed beside it.
  std::optional<TrainerJob> trainer;
  std::optional<Value> deepspeed;
  std::string text;             ///< of a script, a Trainer job or a DeepSpeed config, as read_text gives it
  bool is_accelerates = false;  ///< a config of that launcher
};

/// `operand` is a file, a model's folder or a shipped scenario's name.
Source read_source(const std::string& operand, const ScriptVariables& given);

/// Of a scenario. The keys that it lists under `imported` count as another tool's.
Source read_scenario(const Value& document, const std::filesystem::path& folder = {});

}  // namespace shardlab::import
