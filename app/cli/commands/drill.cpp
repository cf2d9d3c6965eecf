#include <algorithm>
#include <boost/algorithm/string/erase.hpp>
#include <cmath>

#include "app/cli/support/arguments.h"
#include "app/cli/support/console.h"
#include "app/cli/support/output_file.h"
#include "app/report/html/pages.h"
#include "app/report/json/json.h"
#include "core/errors.h"

namespace shardlab::cli {
namespace {

constexpr double kSecondsPerDay = 86'400;

double time_between_failures(const Value& value) {
  try {
    if (value.seconds() >= 1) return value.seconds();
  } catch (const InputError&) {
    value.reject("expected a duration with its unit, such as 45min, 8h, 3d or 5y");
  }
  value.reject("expected 1 s or more");
}

/// The mean time between failures of the whole job, if a projection is asked for.
std::optional<double> mtbf_of(const Arguments& arguments, int cards) {
  const std::optional<Value> of_job = arguments.option("mtbf");
  const std::optional<Value> of_card = arguments.option("card-mtbf");
  if (of_job && of_card) refuse("--mtbf and --card-mtbf each give the failure rate; keep one");
  if (of_job) return time_between_failures(*of_job);
  if (of_card) return time_between_failures(*of_card) / cards;
  for (const char* length : {"days", "tokens"}) {
    if (arguments.option(length))
      refuse("--{} is the length of a projection, which needs --mtbf or --card-mtbf", length);
  }
  return std::nullopt;
}

int64_t steps_of(const Arguments& arguments, const Estimate& estimate) {
  constexpr double kDefaultDays = 30;
  constexpr double kMostSteps = 1e15;
  const std::optional<Value> days = arguments.option("days");
  const std::optional<Value> tokens = arguments.option("tokens");
  if (days && tokens) refuse("--days and --tokens each give the job's length; keep one");
  const double steps =
      tokens ? static_cast<double>(token_count(tokens->scalar)) / static_cast<double>(estimate.tokens_per_step)
             : (days ? days->number(1e-3, 1e4) : kDefaultDays) * kSecondsPerDay / estimate.step_s;
  if (steps > kMostSteps) refuse("the job is past the limit of {:g} steps; give fewer --tokens or --days", kMostSteps);
  return std::llround(std::ceil(steps));
}

/// For the command that reproduces the page.
std::string own_options(const Arguments& arguments) {
  std::string text;
  for (const char* name : {"seeds", "mtbf", "card-mtbf", "days", "tokens"}) {
    if (const std::optional<Value> value = arguments.option(name))
      text += fmt::format(" --{} {}", name, boost::erase_all_copy(value->scalar, " "));
  }
  return text;
}

bool has_survivor(const Drill& drill) {
  const auto survives = [](const DrillRow& row) { return row.score().survived > 0; };
  return survives(drill.fault_free) || std::ranges::any_of(drill.strategies, survives);
}

ExitStatus execute_drill(const Arguments& arguments, Processes& processes) {
  const Job job = load_job(arguments).for_run();
  const ReportFiles report_files(arguments, inputs_of(arguments, job.scenario()), processes);
  require_same_arguments(arguments, processes);
  const Scenario& scenario = job.scenario();
  const std::optional<double> mtbf_s = mtbf_of(arguments, scenario.cluster.cards);
  const std::optional<Value> seeds = arguments.option("seeds");
  const int seed_count = seeds ? static_cast<int>(seeds->integer(1, 1000)) : 1;
  // Policies with no fault are worth a drill too: the job may not fit, or diverge, on its own.
  const bool has_policies = !scenario.strategies.empty() || scenario.recovery.has_policies();
  const bool runs = !scenario.faults.empty() || (has_policies && (!mtbf_s || seeds));
  if (!runs && !mtbf_s) {
    refuse(
        "there is nothing to drill: give the scenario faults and strategies, as in `shardlab drill nan-drill`, or "
        "pass --mtbf to project a long job");
  }
  if (!runs && seeds) refuse("--seeds needs faults or policies to run; a projection is exact and has no seed");

  const bool prints = processes.rank() == 0;
  const bool json = arguments.has("json");
  report::DrillReport report{.estimate = job.estimate()};
  if (mtbf_s)
    report.projection = project_goodput(scenario, report.estimate, steps_of(arguments, report.estimate), *mtbf_s);
  if (prints && !json)
    print(report::drill_header(scenario, report.estimate, runs, mtbf_s.has_value(), verbosity_of(arguments)));
  if (runs) {
    const int total = seed_count * static_cast<int>(strategies_of(scenario).size() + 1);
    report.drill =
        run_drill(scenario, processes, seed_count, [&, done = 0](const std::string& name, const DrillRun& run) mutable {
          if (prints) print(fmt::format("[{}/{}] {}", ++done, total, report::drill_run_line(name, run)), stderr);
        });
  }
  if (prints && json) print(report::drill_json(scenario, report));
  if (prints && !json && report.drill) print(report::drill_text(*report.drill));
  if (prints && !json && report.projection) print(report::projection_text(*report.projection, report.estimate));
  report_files.write(scenario, [&](const StepPicture& picture) {
    return report::drill_page(scenario, report, picture, own_options(arguments));
  });
  return (report.drill ? has_survivor(*report.drill) : report.estimate.fits) ? ExitStatus::answered
                                                                             : ExitStatus::job_failed;
}

}  // namespace

Command drill_command() {
  return {.name = "drill",
          .summary = "Compare recovery strategies on the same faults, and choose a checkpoint interval",
          .operand = "SCENARIO...",
          .operand_help = kSourcesHelp,
          .examples = {"shardlab drill oom-drill", "shardlab drill nan-drill --seeds 3 --json",
                       "mpirun -np 2 shardlab drill card-loss-drill",
                       "shardlab drill llama2-70b-3d --mtbf 8h --days 21 --set checkpoint.storage=5GB/s"},
          .options = {{"seeds", "N", "repeat every run with this many seeds, from train.seed up; 1 by default"},
                      {"mtbf", "DURATION", "project goodput for a job that fails once in this time, such as 8h"},
                      {"card-mtbf", "DURATION", "the same from the time for one card, such as 5y"},
                      {"days", "DAYS", "the projected job's length with no failure; 30 by default"},
                      {"tokens", "COUNT", "or its length in tokens, such as 300B"},
                      kReportOption,
                      kTraceOption,
                      kVerboseOption},
          .keys = Keys::all,
          .spans_processes = true,
          .execute = execute_drill};
}

}  // namespace shardlab::cli
