#include "app/cli/support/arguments.h"
#include "app/cli/support/console.h"
#include "app/report/json/json.h"
#include "core/errors.h"
#include "io/document.h"
#include "training/compile/inspect.h"
#include "training/compile/recipe.h"

namespace shardlab::cli {
namespace {

ExitStatus execute_program(const Arguments& arguments, Processes& /*processes*/) {
  const Names passes = pass_names();
  const Value after{
      .kind = Value::Kind::scalar, .scalar = arguments.text("after").value_or(passes.back()), .origin = "--after"};
  const std::string& pass = passes[after.choice(passes)];
  const std::string block = arguments.text("block").value_or("");
  const Job job = load_job(arguments);
  const Scenario& scenario = job.scenario();
  if (!scenario.pitfalls.empty())
    print("shardlab: warning: this is the correct program, without the pitfalls\n", stderr);
  const std::string text = print_after(scenario, recipe_of(scenario), pass, block);
  if (text.empty())
    refuse("after {}, no block has '{}' in its name; leave --block out to see them all", pass, printable(block));
  print(arguments.has("json") ? report::program_json(pass, text) : text);
  return ExitStatus::answered;
}

}  // namespace

Command program_command() {
  return {
      .name = "program",
      .summary = "Print the ops that a scenario compiles to",
      .operand = "SCENARIO...",
      .operand_help = kSourcesHelp,
      .examples = {"shardlab program tiny-llama", "shardlab program tp-in-node --block 'layer forward' --after fuse"},
      .options = {{"after", "PASS", "stop after this compiler pass, such as place_tensors or differentiate"},
                  {"block", "TEXT", "print only the blocks that have this in their names"}},
      .keys = Keys::all,
      .execute = execute_program};
}

}  // namespace shardlab::cli
