#include <algorithm>

#include "app/cli/support/command.h"
#include "app/cli/support/console.h"
#include "app/report/json/json.h"
#include "core/errors.h"

namespace shardlab::cli {
namespace {

Names preset_kinds() { return {"cards", "frameworks", "models", "scenarios"}; }

ExitStatus execute_list(const Arguments& arguments, Processes& /*processes*/) {
  const Names kinds = preset_kinds();
  const Names listed = arguments.operands.empty() ? kinds : arguments.operands;
  if (std::ranges::count(kinds, listed[0]) == 0) {
    refuse("cannot list '{}': {}choose {}", printable(listed[0]), did_you_mean(listed[0], kinds), one_of(kinds));
  }
  print(arguments.has("json") ? report::presets_json(listed) : report::presets_text(listed));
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
