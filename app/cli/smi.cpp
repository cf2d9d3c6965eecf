#include "app/cli/command.h"
#include "app/cli/console.h"
#include "app/report/json.h"
#include "core/errors.h"
#include "scenario/load.h"

namespace shardlab::cli {
namespace {

ExitStatus execute_smi(const Arguments& arguments, Processes& /*processes*/) {
  if (!arguments.switches.contains("topo")) refuse("smi shows only the links so far; run `shardlab smi --topo`");
  const Cluster cluster = load_cluster(arguments.operand.value_or(""), arguments.overrides);
  const report::LinkMatrix matrix = report::link_matrix(cluster);
  print(arguments.switches.contains("json") ? report::link_matrix_json(cluster, matrix)
                                            : report::link_matrix_text(cluster, matrix));
  return ExitStatus::answered;
}

}  // namespace

Command smi_command() {
  return {.name = "smi",
          .summary = "Show how the cards are linked, as npu-smi info -t topo does",
          .operand = "SCENARIO",
          .operand_help = kScenarioHelp,
          .examples = {"shardlab smi --topo", "shardlab smi --topo --card ascend-910a --cards 16",
                       "shardlab smi --topo pcie-only --json"},
          .switches = {{"topo", "print the card-to-card matrix"}},
          .keys = Keys::cluster,
          .execute = execute_smi};
}

}  // namespace shardlab::cli
