// Holds a script to the scenario that it must say, by importing it again.
#pragma once

#include "frameworks/emit.h"
#include "frameworks/megatron/import.h"
#include "frameworks/shell/editor.h"

namespace shardlab::emitting {

enum class Agreement {
  same,
  silent,  ///< the script does not say, and its silence implies no value
  differs,
};

/// Of the script's options, environment and comments, with `options` in place of the command's own. Nothing if they
/// cannot be read, as while a pipeline is half rewritten.
std::optional<import::Claims> claims_with(const import::ScriptEditor& script, const import::OptionValues& options,
                                          import::Dialect dialect);

/// Values that give the same job agree, as plan.sp does with anything while plan.tp is 1.
Agreement agreement(const import::Claims& claims, const std::string& path, const Scenario& wanted);

/// Adds `# shardlab:` comments for the keys that no option says. Refuses a script that is then still another job.
/// A user's script answers only for its plan and for the keys that the user has stated.
void finish_script(import::ScriptEditor& script, const Scenario& wanted, import::Dialect dialect, bool is_users);

/// What the user must know of the options that a script has gained.
Names script_notes(const import::OptionValues& before, const import::OptionValues& after);

Emitted edited_script(const Scenario& scenario, bool npu, const std::string& file,
                      const import::ScriptVariables& given);

}  // namespace shardlab::emitting
