#include "app/cli/arguments.h"
#include "app/cli/console.h"
#include "app/cli/host_memory.h"
#include "app/cli/onlookers.h"
#include "app/cli/pacer.h"
#include "app/cli/pictures.h"
#include "app/cli/stop_signals.h"
#include "app/report/html/pages.h"
#include "app/report/json.h"
#include "core/errors.h"
#include "training/resilience/saved_batch.h"

namespace shardlab::cli {
namespace {

Pacer pacer_of(Value speed) {
  if (speed.scalar.ends_with('x')) speed.scalar.pop_back();
  return Pacer(speed.number(1e-6, 1e9));
}

/// The default global batch follows the card count, but a resumed run keeps the one that it had.
Job load_resumed_job(Arguments arguments, const Processes& processes) {
  Job job = load_job(arguments);
  const Scenario& scenario = job.scenario();
  if (scenario.checkpoint.dir.empty()) {
    refuse("--resume needs the run's checkpoint.dir; add it to the scenario, or pass --set checkpoint.dir=DIR");
  }
  const std::string key = "train.global_batch";
  if (scenario.stated.contains(key) || scenario.imported.contains(key)) return job;
  const std::optional<int64_t> saved = saved_global_batch(scenario.checkpoint.dir);
  if (!saved || *saved == scenario.train.global_batch) return job;
  if (processes.rank() == 0)
    print(fmt::format("shardlab: warning: {} stays {}, as in the checkpoint\n", key, *saved), stderr);
  arguments.overrides.push_back(fmt::format("{}={}", key, *saved));
  return load_job(arguments);
}

ExitStatus execute_run(const Arguments& arguments, Processes& processes) {
  const bool resume = arguments.switches.contains("resume");
  const Job job = resume ? load_resumed_job(arguments, processes) : load_job(arguments);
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
  if (onlookers && arguments.switches.contains("json")) print(report::run_json(job.scenario(), result));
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
