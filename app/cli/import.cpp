#include "app/cli/arguments.h"
#include "app/cli/console.h"
#include "core/errors.h"
#include "scenario/emit.h"
#include "scenario/emit/scenario_file.h"
#include "scenario/load.h"

namespace shardlab::cli {
namespace {

ExitStatus execute_import(const Arguments& arguments, Processes& /*processes*/) {
  if (arguments.operands.empty()) {
    refuse("name a config.json, a DeepSpeed JSON, a LLaMA-Factory file, a launch script or a Megatron log");
  }
  const bool json = arguments.switches.contains("json");
  const auto format = arguments.values.find("emit");
  const bool emits = format != arguments.values.end();
  if (emits && json) refuse("--emit and --json each choose what is printed; keep one");
  const Scenario scenario = emits ? load_scenario(arguments.operands, arguments.overrides)
                                  : load_partial_scenario(arguments.operands, arguments.overrides);
  if (emits) {
    print(emit(scenario, emit_format(format->second), arguments.operands, arguments.overrides).text);
  } else {
    print(json ? emitting::written_json(scenario) : emitting::written_yaml(scenario));
  }
  for (const std::string& note : scenario.notes) print(fmt::format("shardlab: warning: {}\n", note), stderr);
  return ExitStatus::answered;
}

}  // namespace

Command import_command() {
  return {.name = "import",
          .summary = "Print the scenario for the files that a job already has",
          .operand = "FILE...",
          .operand_help =
              "FILE is a Hugging Face config.json or folder, a DeepSpeed JSON, a LLaMA-Factory YAML file, a\n"
              "Megatron log, a scenario, or a launch script of Megatron-LM, MindSpeed-LLM, LLaMA-Factory, ms-swift or\n"
              "the Hugging Face Trainer. A script is read and never run; --set script.NAME=VALUE gives one of its\n"
              "variables. Options win over the files.",
          .examples = {"shardlab import config.json ds_zero3.json --cards 16 > job.yaml",
                       "shardlab import pretrain.sh --set script.NNODES=4",
                       "shardlab import pretrain.sh --card ascend-910b3 --emit mindspeed"},
          .options = {{"emit", "FORMAT", "write the job for megatron, mindspeed, deepspeed or llamafactory"}},
          .keys = Keys::all,
          .execute = execute_import};
}

}  // namespace shardlab::cli
