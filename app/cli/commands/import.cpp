#include "shardlab/import.h"
#include "app/cli/support/command.h"
#include "app/cli/support/console.h"
#include "app/cli/support/emitted_files.h"
#include "app/report/text/text.h"
#include "core/errors.h"

namespace shardlab::cli {
namespace {

ExitStatus execute_import(const Arguments& arguments, Processes& /*processes*/) {
  if (arguments.operands.empty() && arguments.overrides.empty()) {
    refuse("name a config.json, a DeepSpeed JSON, a job's YAML file, a launch script or a Megatron log");
  }
  const bool json = arguments.has("json");
  const std::optional<std::string> format = emit_format_of(arguments);
  if (format && json) refuse("--emit and --json each choose what is printed; keep one");
  const JobFile file =
      format ? emit_job(arguments.operands, arguments.overrides, *format)
             : import_job(arguments.operands, arguments.overrides, json ? ScenarioSyntax::json : ScenarioSyntax::yaml);
  if (!format) print(file.text);
  print_warnings(file.notes);
  for (const std::string& sentence : file.unmodelled) print("shardlab: not modelled: " + sentence + "\n", stderr);
  print(report::emitted_text(file), stderr);
  if (format) deliver(arguments, file);
  return ExitStatus::answered;
}

}  // namespace

Command import_command() {
  return {
      .name = "import",
      .summary = "Print the scenario for the files that a job already has",
      .operand = "FILE...",
      .operand_help =
          "FILE is a job of Megatron-LM, MindSpeed-LLM, MindSpeed-MM, MindFormers, LLaMA-Factory, ms-swift, TRL or\n"
          "the Hugging Face Trainer, as a launch script or a YAML file; a config of DeepSpeed or accelerate; a\n"
          "config.json or its folder; a Megatron log; or a scenario. A script is read and never run, and\n"
          "--set script.NAME=VALUE gives one of its variables. Options win over the files, and - is\n"
          "standard input.",
      .examples = {"shardlab import config.json ds_zero3.json --cards 16 > job.yaml",
                   "shardlab import pretrain.sh --set script.NNODES=4",
                   "shardlab import pretrain.sh --card ascend-910b3 --emit mindspeed"},
      .options = {{"emit", "FORMAT", "job, for its own format; or megatron, mindspeed, deepspeed or llamafactory"},
                  kWriteOption},
      .keys = Keys::all,
      .execute = execute_import};
}

}  // namespace shardlab::cli
