#include "shardlab/import.h"
#include "app/cli/support/command.h"
#include "app/cli/support/console.h"
#include "app/report/text/text.h"
#include "core/errors.h"

namespace shardlab::cli {
namespace {

ExitStatus execute_import(const Arguments& arguments, Processes& /*processes*/) {
  if (arguments.operands.empty()) {
    refuse("name a config.json, a DeepSpeed JSON, a LLaMA-Factory file, a launch script or a Megatron log");
  }
  const bool json = arguments.has("json");
  const std::optional<std::string> format = arguments.text("emit");
  if (format && json) refuse("--emit and --json each choose what is printed; keep one");
  const JobFile file =
      format ? emit_job(arguments.operands, arguments.overrides, *format)
             : import_job(arguments.operands, arguments.overrides, json ? ScenarioSyntax::json : ScenarioSyntax::yaml);
  print(file.text);
  print_warnings(file.notes);
  for (const std::string& sentence : file.unmodelled) print("shardlab: not modelled: " + sentence + "\n", stderr);
  print(report::emitted_text(file), stderr);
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
