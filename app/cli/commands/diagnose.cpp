#include "shardlab/diagnose.h"
#include "app/cli/support/command.h"
#include "app/cli/support/console.h"
#include "app/report/json/diagnosis_json.h"
#include "app/report/text/diagnosis_text.h"

namespace shardlab::cli {
namespace {

ExitStatus execute_diagnose(const Arguments& arguments, Processes& /*processes*/) {
  const Diagnosis diagnosis = diagnose(arguments.operands, arguments.overrides);
  print(arguments.has("json") ? report::diagnosis_json(diagnosis) : report::diagnosis_text(diagnosis));
  return ExitStatus::answered;
}

}  // namespace

Command diagnose_command() {
  return {
      .name = "diagnose",
      .summary = "Say why a real job failed or is slow, from its logs",
      .operand = "FILE...",
      .operand_help =
          "FILE is a log, which may be gzip, JSONL or trainer_state.json; a folder of the ranks' or nodes' logs;\n"
          "- for standard input; or a file of the job, as `shardlab import` reads them. A Megatron log's own table\n"
          "of arguments serves as its job. Options describe the job, and win over its files.",
      .examples = {"shardlab diagnose train.log", "shardlab diagnose logs/ job.yaml --card ascend-910b4",
                   "kubectl logs trainer-0 | shardlab diagnose -"},
      .keys = Keys::all,
      .reads_logs = true,
      .execute = execute_diagnose};
}

}  // namespace shardlab::cli
