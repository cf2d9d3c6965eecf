// Tells the kinds of file apart by their content, and hands each to its reader.
#pragma once

#include "frameworks/shell/reader.h"
#include "frameworks/trainer/import.h"
#include "scenario/loading/claims.h"

namespace shardlab::frameworks {

struct Source {
  std::string origin;
  std::string name;  ///< for the scenario; empty for a model's or DeepSpeed's config
  Claims claims;
  std::set<std::string> script_words;  ///< the names in a launch script, of which the user may set variables
  /// These two have no claims yet, since a Trainer job reads the DeepSpeed config that is passed beside it.
  std::optional<TrainerJob> trainer;
  std::optional<Value> deepspeed;
  std::string text;  ///< of a script, a Trainer job or a DeepSpeed config, as read_text gives it
  bool is_accelerate_config = false;
  std::optional<OptionJob> options;  ///< of a job that one of job_readers() has read
  ScriptVariables variables;         ///< those that the user's options give a script
};

// Among Scenario::switches, these say what kind of file the job has.
inline constexpr const char* kMegatronScript = "a Megatron script";
inline constexpr const char* kFactoryFile = "a LLaMA-Factory file";
inline constexpr const char* kDeepSpeedFile = "a DeepSpeed file";

/// Whether the override is "script.NAME=value", which sets a variable of the launch scripts.
bool is_script_variable(const std::string& assignment);
ScriptVariables script_variables(const Names& overrides);

/// Each operand is a file, a model's folder or a shipped scenario's name. Throws InputError.
std::vector<Source> read_sources(const Names& operands, const Names& overrides);

/// The first Trainer job, or null.
const Source* trainer_in(const std::vector<Source>& sources);
/// The first DeepSpeed config, or null.
const Value* deepspeed_in(const std::vector<Source>& sources);
/// That config, or else the one that the Trainer job names.
std::optional<TrainerConfig> config_of(const std::vector<Source>& sources);

/// The Trainer job, with its DeepSpeed and accelerate configs among its documents.
OptionJob editable_trainer_job(const std::vector<Source>& sources);

/// The keys that the scenario lists under `imported` count as another tool's.
Source read_scenario(const Value& document, const std::filesystem::path& folder = {});

/// Reads the one job that the script starts. `overrides` give its variables and its counts of cards.
Source read_script(const std::string& text, const std::string& origin, const Names& overrides);

// Each refuses the file of a trainer that is not read by its name, and not as a faulty scenario.
void refuse_toml(std::string_view text, const std::string& origin);
void refuse_unread_script(std::string_view text, const std::string& origin);
void refuse_unread_document(const Value& document, std::string_view text);

}  // namespace shardlab::frameworks
