#include <malloc.h>

#include "app/cli/arguments.h"
#include "app/cli/console.h"
#include "app/cli/run_display.h"
#include "app/report/json.h"
#include "core/units.h"

namespace shardlab::cli {
namespace {

/// Each step frees and allocates the same tensors and messages. By default glibc returns them to the kernel, and
/// faulting the pages in again takes longer than sending them.
void recycle_freed_memory() {
  mallopt(M_MMAP_THRESHOLD, 32 * kMiB);  // the most that it accepts
  mallopt(M_TRIM_THRESHOLD, 512 * kMiB);
}

RunResult run_and_show(const Job& job, Processes& processes, bool json) {
  RunDisplay display(job.scenario(), json ? stderr : stdout);
  RunResult result = job.run({.processes = &processes,
                              .on_start = std::bind_front(&RunDisplay::start, &display),
                              .on_step = std::bind_front(&RunDisplay::step, &display)});
  display.finish(result, processes.count());
  if (json) print(report::run_json(job.scenario(), result));
  return result;
}

ExitStatus execute(const Arguments& arguments, Processes& processes) {
  const Job job = load_job(arguments);
  require_same_arguments(arguments, processes);
  recycle_freed_memory();
  const RunResult result = processes.rank() == 0 ? run_and_show(job, processes, arguments.switches.contains("json"))
                                                 : job.run({.processes = &processes});
  return result.status == RunStatus::completed ? ExitStatus::answered : ExitStatus::job_failed;
}

}  // namespace

Command run_command() {
  return {.name = "run",
          .summary = "Train on emulated cards, in one process or under mpirun",
          .operand = "SCENARIO...",
          .operand_help = kSourcesHelp,
          .examples = {"shardlab run llama2-7b-zero3", "mpirun --oversubscribe -np 8 shardlab run llama2-7b-zero3",
                       "shardlab run llama2-7b-zero3 --set plan.zero=0     # runs out of HBM, and says why",
                       "shardlab run --model llama-2-7b --zero 3 --dtype fp16 --steps 20 --json"},
          .keys = Keys::all,
          .spans_processes = true,
          .execute = execute};
}

}  // namespace shardlab::cli
