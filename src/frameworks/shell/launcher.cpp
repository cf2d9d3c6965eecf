#include "frameworks/shell/launcher.h"

#include <algorithm>
#include <boost/algorithm/string.hpp>

#include "frameworks/option_lists.h"
#include "frameworks/shell/flags.h"
#include "frameworks/shell/words.h"
#include "scenario/loading/unknown.h"
#include "scenario/text.h"

namespace shardlab::frameworks {
namespace {

constexpr int64_t kMostCards = 1 << 20;

/// Only the word after an option is its value: the next may be another program's name.
Flags launcher_flags(const Names& words, const ShellCommand& command) {
  const std::map<std::string, std::string> short_names = {{"-N", "--nodes"}, {"-np", "--ntasks"}, {"-n", "--ntasks"}};
  Names options;
  for (const std::string& word : words) {
    const bool is_value = !options.empty() && options.back().starts_with("--") && !boost::contains(options.back(), "=");
    if (short_names.contains(word)) {
      options.push_back(short_names.at(word));
    } else if (is_value || word.starts_with("--")) {
      options.push_back(word);
    }
  }
  return {command.origin, command.line, options};
}

Names sbatch_words(std::string_view script) {
  Names words;
  for (const std::string& line : split_at(script, "\n")) {
    if (!line.starts_with("#SBATCH ")) continue;
    for (const std::string& word : words_in(line.substr(0, line.find('#', 1)))) words.push_back(word);
  }
  return words;
}

void read_allocator(const Value& options, Claims& claims) {
  if (is_unknown(options.scalar)) return claims.add("cluster.allocator", options);
  for (const std::string& setting : split_at(boost::erase_all_copy(options.scalar, " "), ",")) {
    const std::string name = setting.substr(0, setting.find(':'));
    const Value value = Claims::with_text(options, setting.substr(std::min(name.size() + 1, setting.size())));
    if (name == "expandable_segments") {
      claims.add("cluster.allocator", value, value.flag() ? "expandable" : "caching");
    } else if (name == "max_split_size_mb") {
      claims.add("cluster.max_split_mib", value);
    } else if (!setting.empty() && !name.starts_with("pinned_")) {
      Value named = value;
      named.key = named.path = name;
      option_list("environment", "allocator").leave_out(named, claims);
    }
  }
}

/// A script that starts more than 8 processes on a node says that a node has that many cards.
bool is_large_node(const Value& per_node) {
  constexpr double kUsualCardsPerNode = 8;
  return number_in(per_node.scalar).value_or(0) > kUsualCardsPerNode;
}

void claim_cards(const Value& nodes, const Value& per_node, Claims& claims) {
  if ((nodes.scalar != "1" && !is_unknown(per_node.scalar)) || is_large_node(per_node))
    claims.add("cluster.cards_per_node", per_node);
  for (const Value& count : {nodes, per_node}) {
    if (is_unknown(count.scalar)) return claims.add("cluster.cards", count);
  }
  Value both = per_node;
  both.path = "nodes x processes";
  claims.add("cluster.cards", both, nodes.integer(1, kMostCards) * per_node.integer(1, kMostCards));
}

/// A node's processes where no option counts them. An unknown word among the launcher's options may hide such an
/// option.
std::optional<Value> usual_processes(const ShellCommand& command, const Names& words) {
  const auto launcher = std::ranges::find_if(words, [](const std::string& word) {
    return is_listed("torchrun */torchrun torch.distributed.run torch.distributed.launch deepspeed */deepspeed", word);
  });
  if (launcher == words.end()) return std::nullopt;
  const Value source{.path = "without a count of processes", .origin = command.origin, .line = command.line};
  for (auto word = std::next(launcher); word != words.end(); ++word) {
    const std::string& before = *std::prev(word);
    const bool is_value = before.starts_with('-') && !boost::contains(before, "=");
    if (is_unknown(*word) && without_unknowns(*word).empty() && !is_value) return Claims::with_text(source, *word);
  }
  if (launcher->ends_with("deepspeed")) return visible_cards(command);
  return variable_of(command, "PET_NPROC_PER_NODE").value_or(Claims::with_text(source, 1));
}

}  // namespace

std::optional<Value> variable_of(const ShellCommand& command, const std::string& name) {
  const auto entry = command.environment.find(name);
  if (entry == command.environment.end() || entry->second.empty()) return std::nullopt;
  return Claims::with_text({.path = name, .origin = command.origin}, entry->second);
}

std::size_t program_arguments_start(const ShellCommand& command) {
  const Names& words = command.words;
  const auto program = std::ranges::find_if(words, [](const std::string& word) { return word.ends_with(".py"); });
  return program == words.end() ? 0 : program - words.begin() + 1;
}

void read_launcher(const ShellCommand& command, std::string_view script, Claims& claims) {
  Names words = command.words;
  if (const std::size_t start = program_arguments_start(command); start > 0) words.resize(start);
  Flags own = launcher_flags(words, command);
  Flags batch = launcher_flags(sbatch_words(script), command);
  auto nodes = own.find({"nnodes", "num-nodes", "nodes"});
  auto per_node = own.find({"nproc-per-node", "num-gpus", "local-worker-num"});
  if (const auto total = own.find({"worker-num", "ntasks", "num-processes"});
      total && (!per_node || own.find({"worker-num"}))) {
    if (per_node && is_large_node(*per_node)) claims.add("cluster.cards_per_node", *per_node);
    return claims.add("cluster.cards", *total);
  }
  // As in --include node0:0,1@node1:0,1.
  if (const auto listed = own.find({"include"}); listed && boost::contains(listed->scalar, ":")) {
    if (is_unknown(listed->scalar)) return claims.add("cluster.cards", *listed);
    return claims.add("cluster.cards", *listed, 1 + std::ranges::count_if(listed->scalar, boost::is_any_of(",@")));
  }
  const bool under_slurm = std::ranges::count(words, "srun") > 0;
  const bool nodes_from_slurm =
      nodes && is_unknown(nodes->scalar) && boost::contains(unknown_name(nodes->scalar), "SLURM_");
  if (((!nodes && under_slurm) || nodes_from_slurm) && batch.find({"nodes"})) nodes = batch.find({"nodes"});
  if (!per_node) per_node = own.find({"ntasks-per-node"});
  if (!per_node) per_node = usual_processes(command, words);
  if (!per_node && under_slurm) per_node = batch.find({"ntasks-per-node", "gpus-per-node"});
  if (!per_node) {
    if (nodes) claims.add("cluster.cards", *nodes, unknown("the cards of a node"));
    if (words.front().starts_with("python") && std::ranges::count(words, "-m") == 0) {
      claims.add("cluster.cards", {.path = "no launcher", .origin = command.origin}, 1, Basis::by_default);
    }
    return;
  }
  if (boost::iequals(per_node->scalar, "auto") || per_node->scalar == "gpu") {
    per_node->scalar = visible_cards(command).value_or(Value{.scalar = unknown("the cards of a node")}).scalar;
  }
  if (!nodes) nodes = Claims::with_text(*per_node, own.find({"hostfile"}) ? unknown("the host file") : "1");
  nodes->scalar.erase(0, nodes->scalar.rfind(':') + 1);  // an elastic job's least:most
  claim_cards(*nodes, *per_node, claims);
}

LaunchCounts launch_counts(const ShellCommand& command, std::string_view script) {
  Names words = command.words;
  const std::size_t start = program_arguments_start(command);
  if (start == 0) return {variable_of(command, "NNODES"), variable_of(command, "NPROC_PER_NODE")};
  words.resize(start);
  Flags own = launcher_flags(words, command);
  Flags batch = launcher_flags(sbatch_words(script), command);
  std::optional<Value> nodes = own.find({"nnodes", "num-nodes", "nodes", "num-machines"});
  // msrun takes only the total, which is unknown for want of the nodes.
  if (const auto total = own.find({"worker-num"});
      total && is_unknown(total->scalar) && unknown_name(total->scalar).starts_with("$NNODES"))
    nodes = total;
  return {nodes, own.find({"nproc-per-node", "num-gpus", "local-worker-num", "ntasks-per-node"}),
          batch.find({"nodes"})};
}

std::optional<Value> visible_cards(const ShellCommand& command) {
  std::optional<Value> listed = variable_of(command, "ASCEND_RT_VISIBLE_DEVICES");
  if (!listed) listed = variable_of(command, "CUDA_VISIBLE_DEVICES");
  if (!listed || is_unknown(listed->scalar)) return listed;
  return Claims::with_text(*listed, words_in(listed->scalar, ", \t\n").size());
}

void read_launch_variables(const ShellCommand& command, Claims& claims) {
  const std::optional<Value> nodes = variable_of(command, "NNODES");
  std::optional<Value> per_node = variable_of(command, "NPROC_PER_NODE");
  if (!per_node) per_node = visible_cards(command);
  if (per_node) return claim_cards(nodes.value_or(Claims::with_text(*per_node, 1)), *per_node, claims);
  if (!nodes) return;
  if (is_unknown(nodes->scalar)) return claims.add("cluster.cards", *nodes);
  const int64_t count = nodes->integer(1, kMostCards);
  claims.derive("cluster.cards", *nodes, Basis::written,
                [=](const Scenario& s) { return count * s.cluster.cards_per_node; });
}

ScriptVariables environment_at(const ShellCommand& command, std::size_t end) {
  ScriptVariables environment = command.environment;
  for (const std::string& word : std::span(command.words).first(end)) {
    const std::size_t size = name_size(word);
    if (size > 0 && word[size] == '=') environment[word.substr(0, size)] = word.substr(size + 1);
  }
  return environment;
}

void read_environment(const ShellCommand& command, Claims& claims) {
  const ScriptVariables environment = environment_at(command, program_arguments_start(command));
  const OptionList& list = option_list("environment", "variables");
  const bool has_npu_allocator = environment.contains("PYTORCH_NPU_ALLOC_CONF");
  for (const auto& [name, text] : environment) {
    const Value value{.kind = Value::Kind::scalar, .scalar = text, .key = name, .path = name, .origin = command.origin};
    if (name == "HCCL_BUFFSIZE") claims.add("cluster.hccl_buffer_mib", value);
    if (name == "P2P_HCCL_BUFFSIZE") claims.add("cluster.p2p_hccl_buffer_mib", value);
    if (has_npu_allocator ? name == "PYTORCH_NPU_ALLOC_CONF"
                          : name == "PYTORCH_CUDA_ALLOC_CONF" || name == "PYTORCH_ALLOC_CONF") {
      read_allocator(value, claims);
    }
    if (!list.knows(name)) list.leave_out(value, claims);
  }
}

void account_for_source(const Value& file, const std::optional<std::string>& owed, Claims& claims) {
  const std::string missing = fmt::format("reads {}, which is not found", printable(file.scalar));
  if (owed) return claims.leave_out(file, Difference::other_job, fmt::format("{} and may set {}", missing, *owed));
  claims.notes.push_back(fmt::format("{} {} and is taken to change no setting", file.place(), missing));
}

}  // namespace shardlab::frameworks
