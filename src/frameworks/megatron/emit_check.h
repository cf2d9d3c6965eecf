// Compares what a script claims with the scenario, key by key. Unlike Reimport it loads no scenario, so it works on a
// half-edited script, and it tells a key that differs from one that the script leaves to other files.
#pragma once

#include "frameworks/emit.h"
#include "frameworks/megatron/import.h"
#include "frameworks/shell/editor.h"
#include "scenario/plan_options.h"

namespace shardlab::frameworks {

enum class Agreement {
  same,
  silent,  ///< the script does not say, and its silence implies no value
  differs,
};

/// What has been written into a script, which it must answer for beside the keys that the user has stated.
enum class Written { plan, blocks_too, all };

/// The claims of the script, with `options` in place of the command's own. Nothing if they cannot be read, as while a
/// pipeline is half rewritten.
std::optional<Claims> claims_with(const ScriptEditor& script, const OptionValues& options, Dialect dialect);

/// Values that give the same job agree, as plan.sp does with anything while plan.tp is 1.
Agreement agreement(const Claims& claims, KeyName path, const Scenario& wanted);

/// Adds `# shardlab:` comments for the keys that no option says. Refuses a script that is then still another job.
void finish_script(ScriptEditor& script, const Scenario& wanted, Dialect dialect, Written written);

/// What the user must know of the options that a script has gained.
Names script_notes(const OptionValues& before, const OptionValues& after);

/// The value of PYTORCH_*_ALLOC_CONF, with the other settings of `present`.
std::string allocator_setting(const Cluster& cluster, const std::string& present = "");

Emitted edited_script(const Scenario& scenario, bool npu, const std::string& file, const ScriptVariables& given);

/// The value of --transformer-impl. The local layers cannot gather keys and values.
inline const char* mindspeed_layers(const Plan& plan) { return gathers_keys(plan) ? "transformer_engine" : "local"; }

}  // namespace shardlab::frameworks
