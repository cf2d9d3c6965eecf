#include <algorithm>

#include "app/cli/commands/sweep_options.h"
#include "app/cli/support/arguments.h"
#include "app/cli/support/console.h"
#include "app/report/json/json.h"
#include "frameworks/load.h"

namespace shardlab::cli {
namespace {

ExitStatus execute_collective(const Arguments& arguments, Processes& processes) {
  const Sweep sweep = read_sweep(arguments);
  const Cluster cluster = load_cluster("", arguments.overrides);
  require_same_arguments(arguments, processes);
  const report::CollectiveTable table = run_sweep(sweep, cluster, processes);
  if (processes.rank() == 0) {
    print(arguments.switches.contains("json") ? report::collective_json(cluster, table)
                                              : report::collective_text(cluster, table));
  }
  const bool wrong = std::ranges::any_of(table.rows, [](const auto& row) { return row.wrong_elements > 0; });
  return wrong ? ExitStatus::our_fault : ExitStatus::answered;
}

}  // namespace

Command collective_command() {
  return {.name = "collective",
          .summary = "Time a collective over a range of sizes, as hccl_test and nccl-tests do",
          .operand = "KIND",
          .operand_help =
              "KIND is all-reduce (the default), reduce-scatter, all-gather, all-to-all, broadcast or send-recv.",
          .examples = {"shardlab collective all-reduce -b 8K -e 1G -f 2",
                       "shardlab collective all-gather --card a100-80g --cards 32 --algorithm ring",
                       "mpirun --oversubscribe -np 4 shardlab collective all-to-all -e 1M -d bf16 --check"},
          .options = sweep_options(),
          .keys = Keys::cluster,
          .spans_processes = true,
          .execute = execute_collective};
}

}  // namespace shardlab::cli
