#include "app/cli/support/arguments.h"
#include "app/cli/support/console.h"
#include "app/cli/support/host_memory.h"
#include "app/cli/support/observers.h"
#include "app/cli/support/pacer.h"
#include "app/cli/support/pictures.h"
#include "app/cli/support/stop_signals.h"
#include "app/report/html/pages.h"
#include "app/report/json/json.h"
#include "core/errors.h"
#include "training/api/rehearsed.h"
#include "training/checkpoint/saved_keys.h"

namespace shardlab::cli {
namespace {

Pacer pacer_of(Value speed) {
  if (speed.scalar.ends_with('x')) speed.scalar.pop_back();
  return Pacer(speed.number(1e-6, 1e9));
}

Job load_resumed_job(const Arguments& arguments, const Processes& processes) {
  Job job = load_job(arguments);
  if (job.scenario().checkpoint.dir.empty()) {
    refuse("--resume needs the run's checkpoint.dir; add it to the scenario, or pass --set checkpoint.dir=DIR");
  }
  const auto load_with = [&](const Names& more) {
    Arguments extended = arguments;
    extended.overrides.insert(extended.overrides.end(), more.begin(), more.end());
    return load_job(extended);
  };
  const Names kept = overrides_to_resume(job.scenario(), [&](const Names& more) { return load_with(more).scenario(); });
  if (kept.empty()) return job;
  for (const std::string& setting : processes.rank() == 0 ? kept : Names()) {
    const std::size_t equals = setting.find('=');
    print(fmt::format("shardlab: warning: {} stays {}, as in the checkpoint\n", setting.substr(0, equals),
                      printable(setting.substr(equals + 1))),
          stderr);
  }
  return load_with(kept);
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
  const bool resume = arguments.switches.contains("resume");
  const Job job = as_rehearsed(resume ? load_resumed_job(arguments, processes) : load_job(arguments));
  RunOptions options{.should_stop = stop_was_asked, .resume = resume};
  RunWatch watch;
  if (const std::optional<Value> speed = option(arguments, "pace")) watch.pace = pacer_of(*speed);
  const Pictures pictures(arguments, inputs_of(arguments, job.scenario()), processes);
  std::optional<Onlookers> onlookers;
  if (processes.rank() == 0) onlookers.emplace(arguments, job).attach(options, watch);
  Arguments compared = arguments;
  if (resume) compared.values["resume"] = "";
  require_same_arguments(compared, processes);
  recycle_freed_memory();
  catch_stop_signals();
  const RunResult result = run_steps(job.scenario(), processes, options, watch);
  if (onlookers) onlookers->display().finish(result, processes.count());
  if (onlookers && arguments.switches.contains("json")) {
    print(mpirun_is_quitting() ? brief_json(job.scenario(), result) : report::run_json(job.scenario(), result));
  }
  pictures.write(
      job.scenario(),
      [&](const StepPicture& picture) { return report::run_page(job.scenario(), job.estimate(), picture, result); },
      &result);
  const RunStatus status = result.status;
  return status == RunStatus::completed || status == RunStatus::stopped ? ExitStatus::answered : ExitStatus::job_failed;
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
          .switches = {{"resume", "continue from the newest sound checkpoint in checkpoint.dir"}},
          .options = {kReportOption,
                      kTraceOption,
                      {"log-format", "FORMAT", "of the steps: table, or megatron for its iteration and memory lines"},
                      {"metrics", "FILE", "stream a line for each step to a .jsonl or .csv file"},
                      {"monitor", "PORT", "serve the report, /metrics and /status on loopback, or on ADDRESS:PORT"},
                      {"pace", "SPEED", "run no faster than emulated time, or this multiple of it", "1"}},
          .keys = Keys::all,
          .spans_processes = true,
          .execute = execute_run};
}

}  // namespace shardlab::cli
