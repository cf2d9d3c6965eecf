#include "app/cli/support/arguments.h"
#include "app/cli/support/console.h"
#include "app/cli/support/output_file.h"
#include "app/cli/support/sweeps.h"
#include "app/report/html/pages.h"
#include "app/report/json/json.h"

namespace shardlab::cli {
namespace {

ExitStatus execute_estimate(const Arguments& arguments, Processes& processes) {
  const int64_t tokens =
      arguments.has("tokens") ? token_count(*arguments.text("tokens")) : report::kDefaultTrainingTokens;
  if (const std::optional<SweepRequest> request = sweep_of(arguments)) {
    const report::SweepReport swept = print_sweep(arguments, *request, {"trace", "verbose"}, tokens);
    const bool all_run = std::ranges::all_of(swept.rows, report::would_run);
    return !all_run && arguments.has("require-fit") ? ExitStatus::job_failed : ExitStatus::answered;
  }
  const Job job = load_job(arguments);
  const ReportFiles report_files(arguments, inputs_of(arguments, job.scenario()), processes);
  const Estimate estimate = job.estimate();
  print(arguments.has("json") ? report::estimate_json(job.scenario(), estimate, tokens)
                              : report::estimate_text(job.scenario(), estimate, tokens, verbosity_of(arguments)));
  report_files.write(job.scenario(), [&](const StepPicture& picture) {
    return report::estimate_page(job.scenario(), estimate, picture);
  });
  const bool would_run = estimate.fits && estimate.launch_fault.empty();
  return !would_run && arguments.has("require-fit") ? ExitStatus::job_failed : ExitStatus::answered;
}

}  // namespace

Command estimate_command() {
  return {.name = "estimate",
          .summary = "Predict fit, memory, step time and traffic, with no training",
          .operand = "SCENARIO...",
          .operand_help = std::string(kSourcesHelp) + kSweepHelp,
          .examples = {"shardlab estimate --model llama-2-7b --cards 8 --zero 3",
                       "shardlab estimate llama2-7b-zero3 --card a100-80g --recompute full",
                       "shardlab estimate --model llama-3-8b --cards 8 --seq 4096,8192 --zero 2,3 --csv",
                       "shardlab estimate --model llama-2-70b --cards 64 --tp 8 --sp --pp 4 --zero 1 --tokens 2T",
                       "shardlab estimate llama2-7b-zero3 --set cluster.hbm=48GiB --require-fit --json"},
          .options = {{"tokens", "COUNT", "give the days to train on this many, such as 300B; 1T by default"},
                      kReportOption,
                      kTraceOption,
                      {"require-fit", "", "exit with status 3 if the job does not fit, or cannot be launched"},
                      kCsvOption,
                      kVerboseOption},
          .keys = Keys::all,
          .execute = execute_estimate};
}

}  // namespace shardlab::cli
