#include "frameworks/shell/scheduler.h"

#include <boost/algorithm/string.hpp>

#include "core/errors.h"
#include "frameworks/shell/launcher.h"
#include "scenario/loading/unknown.h"
#include "scenario/text.h"

namespace shardlab::frameworks {
namespace {

std::optional<int64_t> whole_count(const std::string& text) {
  const double count = number_in(text).value_or(0);
  return count >= 1 && count <= 1e9 ? std::optional(static_cast<int64_t>(count)) : std::nullopt;
}

std::optional<int64_t> overridden_count(const Names& overrides, const std::string& key) {
  std::optional<int64_t> count;
  for (const std::string& setting : overrides) {
    if (setting.starts_with(key + "=")) count = whole_count(setting.substr(key.size() + 1));
  }
  return count;
}

/// The variable that is the whole of the count, and whose value only running the script would give.
std::optional<std::string> variable_behind(const std::optional<Value>& count) {
  if (!count || !is_unknown(count->scalar) || count->scalar != unknown(unknown_name(count->scalar)))
    return std::nullopt;
  const std::string name = unknown_name(count->scalar);
  if (name.size() < 2 || !name.starts_with('$') || boost::contains(name, kFromMissingFile)) return std::nullopt;
  return name.substr(1, name.find(' ') - 1);
}

}  // namespace

ScriptVariables scheduled_variables(const ShellCommand& command, std::string_view script, const Names& overrides) {
  const LaunchCounts counts = launch_counts(command.at_face_value(), script);
  const auto of_nodes = variable_behind(counts.nodes);
  const auto of_processes = variable_behind(counts.per_node);
  if (!of_nodes && !of_processes) return {};
  const auto cards = overridden_count(overrides, "cluster.cards");
  auto nodes = overridden_count(overrides, "cluster.nodes");
  auto per_node = overridden_count(overrides, "cluster.cards_per_node");
  if (!nodes && !of_nodes) nodes = counts.nodes ? whole_count(counts.nodes->scalar) : 1;
  if (!nodes && !cards && counts.batch_nodes && of_nodes.value_or("").starts_with("SLURM_"))
    nodes = whole_count(counts.batch_nodes->scalar);
  if (!per_node && counts.per_node) per_node = whole_count(counts.per_node->scalar);
  if (cards && !nodes && per_node) nodes = (*cards + *per_node - 1) / *per_node;
  if (cards && !per_node && nodes && *cards % *nodes == 0) per_node = *cards / *nodes;

  ScriptVariables filled;
  Names variables;
  Names flags;
  for (const auto& [variable, count, flag] :
       {std::tuple{of_nodes, nodes, "--nodes N"}, {of_processes, per_node, "--cards-per-node N"}}) {
    if (variable && count) filled[*variable] = std::to_string(*count);
    if (!variable || count) continue;
    variables.push_back("$" + printable(*variable));
    flags.emplace_back(flag);
  }
  if (flags.empty() || cards) return filled;
  throw InputError(
      fmt::format("{}:{}: the count of cards depends on {}, which is filled in when the job starts; pass {}",
                  printable(command.origin), command.line, boost::join(variables, " and "), boost::join(flags, " ")),
      {command.origin, command.line, "cluster.cards"});
}

}  // namespace shardlab::frameworks
