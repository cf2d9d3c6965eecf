#include "app/cli/support/arguments.h"
#include "app/cli/support/console.h"
#include "app/report/calibration.h"
#include "core/errors.h"
#include "training/calibrate/inputs.h"
#include "training/calibrate/write_files.h"

namespace shardlab::cli {
namespace {

constexpr int kDefaultFolds = 5;

bool has(const Arguments& arguments, const std::string& name) {
  return arguments.switches.contains(name) || arguments.values.contains(name);
}

std::string text_of(const Arguments& arguments, const std::string& name) {
  return has(arguments, name) ? arguments.values.at(name) : "";
}

calibrate::Options read_options(const Arguments& arguments) {
  for (const auto& [name, value] : arguments.values) {
    if (value.empty()) refuse("--{} needs a value", name);
  }
  for (const char* name : {"fit", "hold", "from-neutral", "cross-validate", "out", "update"}) {
    if (has(arguments, "score-only") && has(arguments, name)) refuse("--score-only fits nothing; drop --{}", name);
  }
  if (has(arguments, "out") && has(arguments, "update")) refuse("give --out or --update, not both");
  calibrate::Options options{.choice = {items_of(arguments, "fit", ", "), items_of(arguments, "hold", ", "),
                                        has(arguments, "from-neutral") || has(arguments, "update")},
                             .score_only = has(arguments, "score-only"),
                             .folds = has(arguments, "cross-validate") ? kDefaultFolds : 0};
  if (const std::optional<Value> folds = option(arguments, "folds")) {
    if (options.folds == 0) folds->reject("it has an effect only with --cross-validate");
    options.folds = static_cast<int>(folds->integer(2, 1000));
  }
  return options;
}

ExitStatus execute_calibrate(const Arguments& arguments, Processes& /*processes*/) {
  if (arguments.operands.empty()) refuse("name a file of measurements; see `shardlab calibrate --help`");
  const calibrate::Options options = read_options(arguments);
  const calibrate::InputOptions inputs{arguments.overrides, text_of(arguments, "collective"),
                                       has(arguments, "skip-refused")};
  const calibrate::Calibration calibration =
      calibrate::calibrate(calibrate::read_measurements(arguments.operands, inputs), options);
  Names written;
  if (has(arguments, "out")) written = calibrate::write_derived_files(calibration, text_of(arguments, "out"));
  if (has(arguments, "update")) written = calibrate::update_presets(calibration, text_of(arguments, "update"));
  const auto describe = has(arguments, "json") ? report::calibration_json : report::calibration_text;
  print(describe(calibration, written, has(arguments, "rows")));
  return ExitStatus::answered;
}

}  // namespace

Command calibrate_command() {
  return {.name = "calibrate",
          .summary = "Fit a card's and a framework's figures to measurements from real cards",
          .operand = "FILE...",
          .operand_help =
              "FILE is runs as JSON lines, a Megatron or MindSpeed log and its scenario, the output of "
              "hccl_test or\nnccl-tests, or a CSV of GEMMs or collectives.",
          .examples = {"shardlab calibrate train.log job.yaml --out fitted",
                       "shardlab calibrate hccl.txt --collective all-reduce --card ascend-910b3 --cards 8",
                       "shardlab calibrate runs.jsonl --fit gemm_speed,attention_speed --cross-validate",
                       "shardlab calibrate runs.jsonl --score-only --rows"},
          .switches = {{"score-only", "print the errors, and fit nothing"},
                       {"rows", "list each row's emulated and measured figures"},
                       {"cross-validate", "also predict each run from a fit that left its model out"},
                       {"from-neutral", "start from what the files said before any fit"},
                       {"skip-refused", "leave out, with a note, rows that cannot be estimated"}},
          .options = {{"out", "DIR", "write the fitted cards and profiles there"},
                      {"update", "DIR", "rewrite the presets in DIR/cards and DIR/frameworks; implies --from-neutral"},
                      list_option("fit", "LIST", "fit only these: figures, owners or owner:figure, with commas"),
                      list_option("hold", "LIST", "leave these as they are"),
                      {"folds", "N", "of the cross-validation; 5 by default"},
                      {"collective", "KIND", "what hccl_test or nccl-tests ran, where its output does not say"}},
          .keys = Keys::cluster,
          .execute = execute_calibrate};
}

}  // namespace shardlab::cli
