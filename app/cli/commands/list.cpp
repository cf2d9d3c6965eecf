#include "app/cli/support/command.h"
#include "app/cli/support/console.h"
#include "app/report/json/json.h"
#include "core/errors.h"

namespace shardlab::cli {
namespace {

Names preset_kinds() { return {"cards", "frameworks", "models", "scenarios"}; }

ExitStatus execute_list(const Arguments& arguments, Processes& /*processes*/) {
  const Names kinds = preset_kinds();
  std::vector<report::PresetGroup> groups;
  for (const std::string& kind : kinds) {
    if (arguments.operand_or(kind) == kind) groups.push_back(report::shipped_presets(kind));
  }
  if (groups.empty()) {
    refuse("cannot list '{}': {}choose {}", printable(arguments.operands[0]),
           did_you_mean(arguments.operands[0], kinds), one_of(kinds));
  }
  print(arguments.has("json") ? report::presets_json(groups) : report::presets_text(groups));
  return ExitStatus::answered;
}

}  // namespace

Command list_command() {
  return {.name = "list",
          .summary = "Show the shipped cards, frameworks, models and scenarios",
          .operand = "KIND",
          .examples = {"shardlab list", "shardlab list cards", "shardlab list models --json"},
          .execute = execute_list,
          .operand_names = preset_kinds};
}

}  // namespace shardlab::cli
