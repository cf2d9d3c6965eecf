#include "frameworks/shell/launcher_edit.h"

#include <fmt/format.h>

#include <boost/algorithm/string.hpp>
#include <numeric>

#include "core/units.h"
#include "frameworks/shell/launcher.h"
#include "scenario/loading/unknown.h"

namespace shardlab::frameworks {
namespace {

int processes_of(const Cluster& cluster) { return std::min(cluster.cards, cluster.cards_per_node); }
int nodes_of(const Cluster& cluster) { return static_cast<int>(ceil_div(cluster.cards, cluster.cards_per_node)); }

void list_cards(ScriptEditor& script, const std::string& variable, int count) {
  std::vector<int> cards(count);
  std::iota(cards.begin(), cards.end(), 0);
  script.export_variable(variable, fmt::format("{}", fmt::join(cards, ",")));
}

void resize_variables(ScriptEditor& script, const Cluster& cluster) {
  for (const auto& [name, count] :
       {std::pair{"NPROC_PER_NODE", processes_of(cluster)}, {"NNODES", nodes_of(cluster)}}) {
    const std::optional<Value> now = variable_of(script.command(), name);
    const bool is_schedulers = now && (is_unknown(now->scalar) || now->scalar == std::to_string(count));
    if (!is_schedulers && (now || count > 1)) script.export_variable(name, std::to_string(count));
  }
  // ms-swift would spread each process over the cards that are left.
  const std::optional<Value> visible = visible_cards(script.command());
  if (visible && !is_unknown(visible->scalar) && std::stoi(visible->scalar) > processes_of(cluster))
    list_cards(script, visible->path, processes_of(cluster));
}

}  // namespace

bool resize_options(OptionValues& options, const Cluster& cluster) {
  const int per_node = processes_of(cluster);
  const int nodes = nodes_of(cluster);
  int counts = 0;
  for (const auto& [name, count] : {std::pair{"nproc-per-node", per_node},
                                    {"num-gpus", per_node},
                                    {"local-worker-num", per_node},
                                    {"ntasks-per-node", per_node},
                                    {"nnodes", nodes},
                                    {"num-nodes", nodes},
                                    {"nodes", nodes},
                                    {"num-machines", nodes},
                                    {"worker-num", cluster.cards},
                                    {"ntasks", cluster.cards},
                                    {"num-processes", cluster.cards}}) {
    // What a scheduler fills in is left to it.
    if (!options.contains(name) || !is_plain_word(options[name]) || !boost::all(options[name], boost::is_digit()))
      continue;
    ++counts;
    options[name] = std::to_string(count);
  }
  if (nodes > 1) options.erase("standalone");  // each node would meet only itself
  return counts == 1 && nodes > 1 && options.contains("nproc-per-node") && !options.contains("nnodes");
}

void widen_visible_cards(ScriptEditor& script, const Cluster& cluster) {
  const std::optional<Value> visible = visible_cards(script.command());
  if (visible && !is_unknown(visible->scalar) && std::stoi(visible->scalar) < processes_of(cluster))
    list_cards(script, visible->path, processes_of(cluster));
}

std::string where_to_start(const Cluster& cluster, const OptionValues& options) {
  const int nodes = nodes_of(cluster);
  const bool is_untold =
      options.contains("nproc-per-node") && !options.contains("node-rank") && !options.contains("rdzv-endpoint");
  const std::string meeting = fmt::format(", each with its own rank and the first one's address{}",
                                          is_untold ? ", in PET_NODE_RANK and PET_MASTER_ADDR" : "");
  return fmt::format("start it on {} node{} of {} cards{}", nodes, nodes == 1 ? "" : "s", processes_of(cluster),
                     nodes == 1 ? "" : meeting);
}

std::string resize_launch(ScriptEditor& script, const Cluster& cluster, bool starts_ranks) {
  OptionValues options = options_of(script.command());
  if (starts_ranks) {
    resize_variables(script, cluster);
  } else {
    if (resize_options(options, cluster)) options["nnodes"] = std::to_string(nodes_of(cluster));
    script.rewrite(options, {{"nnodes", {"nproc-per-node"}}});
  }
  widen_visible_cards(script, cluster);
  return where_to_start(cluster, options);
}

}  // namespace shardlab::frameworks
