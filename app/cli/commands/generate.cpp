#include "app/cli/support/command.h"
#include "app/cli/support/console.h"
#include "core/errors.h"
#include "io/document.h"
#include "scenario/keys/keys.h"

namespace shardlab::cli {
namespace {

Names file_kinds() { return {"schema", "completion", "man"}; }

ExitStatus execute_generate(const Arguments& arguments, Processes& /*processes*/) {
  if (arguments.operands.empty()) refuse("say what to generate: {}", one_of(file_kinds()));
  const Value operand{.kind = Value::Kind::scalar, .scalar = arguments.operands[0], .origin = "generate"};
  const std::string kind = file_kinds()[operand.choice(file_kinds())];
  if (kind != "schema" && arguments.has("json")) refuse("of these files only the schema is JSON");
  print(kind == "schema" ? scenario_json_schema() : kind == "man" ? man_page() : bash_completion());
  return ExitStatus::answered;
}

}  // namespace

Command generate_command() {
  return {
      .name = "generate",
      .summary = "Print the scenarios' JSON Schema, shell completion or the man page",
      .operand = "KIND",
      .operand_help = "KIND is schema, completion or man.",
      .examples = {"shardlab generate schema > scenario.schema.json", "shardlab generate completion > shardlab.bash"},
      .execute = execute_generate,
      .operand_names = file_kinds};
}

}  // namespace shardlab::cli
