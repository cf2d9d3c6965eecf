#include <chrono>
#include <thread>

#include <fmt/core.h>
#include "app/cli/support/arguments.h"
#include "app/cli/support/console.h"
#include "app/cli/support/observers.h"
#include "app/cli/support/output_file.h"
#include "app/report/html/pages.h"
#include "app/report/json/json.h"

namespace shardlab::cli {
namespace {

/// Holds a run back to a multiple of emulated time, counted from its first call. A host that is behind never waits.
std::function<void(double)> pacer_of(Value given) {
  using Clock = std::chrono::steady_clock;
  using Seconds = std::chrono::duration<double>;
  if (given.scalar.ends_with('x')) given.scalar.pop_back();
  std::optional<std::chrono::time_point<Clock, Seconds>> began;
  return [speed = given.number(1e-6, 1e9), began](double clock_s) mutable {
    if (!began) began = Clock::now() - Seconds(clock_s / speed);
    const auto due = *began + Seconds(clock_s / speed);
    while (Clock::now() < due && !stop_was_asked())
      std::this_thread::sleep_for(std::min(Seconds(due - Clock::now()), Seconds(0.05)));
  };
}

void warn_of_restored_settings(const Job& job) {
  for (const std::string& setting : job.restored_settings()) {
    const std::size_t equals = setting.find('=');
    print_warnings({fmt::format("{} stays {}, as in the checkpoint", setting.substr(0, equals),
                                printable(setting.substr(equals + 1)))});
  }
}

/// Short enough to get through whole while mpirun is quitting.
std::string brief_json(Scenario scenario, RunResult result) {
  const auto keep_last = [](auto& list) { list.erase(list.begin(), list.end() - (list.empty() ? 0 : 1)); };
  keep_last(result.steps);
  keep_last(result.replica_losses);
  keep_last(result.events);
  result.gradients.clear();
  scenario.notes.emplace_back(
      "mpirun was quitting, so only the last step and event are listed, and no gradients; stop it with SIGUSR1 to get "
      "them all");
  return report::run_json(scenario, result);
}

ExitStatus execute_run(const Arguments& arguments, Processes& processes) {
  const bool resume = arguments.has("resume");
  const Job job = load_job(arguments).for_run(resume);
  if (processes.rank() == 0) warn_of_restored_settings(job);
  RunOptions options{.processes = &processes, .should_stop = stop_was_asked, .resume = resume};
  if (const std::optional<Value> speed = arguments.option("pace")) options.pace = pacer_of(*speed);
  const ReportFiles report_files(arguments, inputs_of(arguments, job.scenario()), processes);
  std::optional<Observers> observers;
  if (processes.rank() == 0) observers.emplace(arguments, job).attach(options);
  Arguments compared = arguments;
  if (resume) compared.values["resume"] = "";
  require_same_arguments(compared, processes);
  catch_stop_signals();
  const RunResult result = job.run(options);
  if (observers) observers->display().finish(result, processes.count());
  if (observers && arguments.has("json")) {
    print(mpirun_is_quitting() ? brief_json(job.scenario(), result) : report::run_json(job.scenario(), result));
  }
  report_files.write(
      job.scenario(),
      [&](const StepPicture& picture) { return report::run_page(job.scenario(), job.estimate(), picture, result); },
      &result);
  return is_failure(result.status) ? ExitStatus::job_failed : ExitStatus::answered;
}

}  // namespace

Command run_command() {
  return {.name = "run",
          .summary = "Train on emulated cards, in one process or under mpirun",
          .operand = "SCENARIO...",
          .operand_help = kSourcesHelp,
          .examples = {"shardlab run llama2-7b-zero3", "mpirun --oversubscribe -np 8 shardlab run llama2-7b-zero3",
                       "shardlab run llama2-7b-zero3 --set plan.zero=0     # runs out of HBM, and says why",
                       "shardlab run --model llama-2-7b --zero 3 --dtype fp16 --steps 20 --json",
                       "shardlab run tiny-llama --set checkpoint.dir=ckpt --resume",
                       "shardlab run llama2-7b-zero3 --monitor 9100 --pace 5 --report run.html"},
          .options = {kReportOption,
                      kTraceOption,
                      {"log-format", "FORMAT", "of the steps: table, or as in a real log, megatron or megatron-timers"},
                      {"metrics", "FILE", "stream a line for each step to a .jsonl or .csv file"},
                      {"monitor", "PORT", "serve the report, /metrics and /status on loopback, or on ADDRESS:PORT"},
                      {"pace", "SPEED", "run no faster than emulated time, or this multiple of it", "1"},
                      {"resume", "", "continue from the newest sound checkpoint in checkpoint.dir"},
                      kVerboseOption},
          .keys = Keys::all,
          .spans_processes = true,
          .execute = execute_run};
}

}  // namespace shardlab::cli
