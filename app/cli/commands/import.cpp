#include "app/cli/support/arguments.h"
#include "app/cli/support/console.h"
#include "app/report/text/emitted_text.h"
#include "app/report/text/scenario_text.h"
#include "core/errors.h"
#include "frameworks/emit.h"
#include "frameworks/load.h"
#include "frameworks/scenario_file.h"
#include "scenario/files/usual_framework.h"

namespace shardlab::cli {
namespace {

void print_warnings(const Scenario& scenario) {
  for (const std::string& note : scenario.notes) print(fmt::format("shardlab: warning: {}\n", note), stderr);
  for (const std::string& sentence : report::unmodelled_sentences(scenario)) {
    print(fmt::format("shardlab: not modelled: {}\n", sentence), stderr);
  }
}

void print_emitted(const Arguments& arguments, EmitFormat format) {
  Names overrides = arguments.overrides;
  Scenario scenario = load_scenario(arguments.operands, overrides);
  const bool is_foreign =
      !scenario.stated.contains("plan.framework") && are_unrelated(scenario.framework.name, profile_of(format));
  if (format != EmitFormat::scenario && (!scenario.framework.is_named || is_foreign)) {
    overrides.push_back("plan.framework=" + profile_of(format));
    scenario = load_scenario(arguments.operands, overrides);
  }
  const Emitted emitted = emit(scenario, format, arguments.operands, overrides);
  print(emitted.text);
  print_warnings(scenario);
  print(report::emitted_text(emitted), stderr);
}

ExitStatus execute_import(const Arguments& arguments, Processes& /*processes*/) {
  if (arguments.operands.empty()) {
    refuse("name a config.json, a DeepSpeed JSON, a LLaMA-Factory file, a launch script or a Megatron log");
  }
  const bool json = arguments.switches.contains("json");
  const auto format = arguments.values.find("emit");
  const bool emits = format != arguments.values.end();
  if (emits && json) refuse("--emit and --json each choose what is printed; keep one");
  if (emits) {
    print_emitted(arguments, emit_format(format->second));
  } else {
    const Scenario scenario = load_partial_scenario(arguments.operands, arguments.overrides);
    print(json ? emitting::written_json(scenario) : emitting::written_yaml(scenario));
    print_warnings(scenario);
  }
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
