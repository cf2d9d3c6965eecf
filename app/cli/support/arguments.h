#pragma once

#include "app/cli/support/command.h"
#include "app/report/text/text.h"
#include "io/quoted_setting.h"
#include "shardlab/job.h"

namespace shardlab::cli {

/// For a command whose operand is "SCENARIO...".
inline constexpr const char* kSourcesHelp =
    "SCENARIO is a YAML or JSON file, a shipped scenario's name, or any mix of the files that `shardlab import`\n"
    "reads, and - is standard input. Options win over them.";

inline const Option kVerboseOption = {"verbose,v", "", "list every default that was relied on"};
report::Verbosity verbosity_of(const Arguments& arguments);

/// A flag that is short for --set KEY=VALUE.
struct KeyFlag {
  const char* names;       ///< the long one first
  const char* value_name;  ///< null for a flag that sets its key to true
  const char* key;
  const char* help;
  bool may_be_path = false;

  [[nodiscard]] std::string setting(const std::string& value) const {
    return std::string(key) + "=" + (may_be_path ? quoted_setting(value) : value);
  }
};

inline constexpr auto kKeyFlags = std::to_array<KeyFlag>({
    {"model", "NAME", "model.from", "a preset, or a Hugging Face config or folder", true},
    {"card", "NAME", "cluster.card", "a preset or a card file", true},
    {"cards", "N", "cluster.cards", "how many cards"},
    {"nodes", "N", "cluster.nodes", "how many nodes, in place of --cards"},
    {"cards-per-node,npus,p", "N", "cluster.cards_per_node", "cards used in each node"},
    {"algorithm", "NAME", "cluster.algorithm", "force this on the collectives, such as ring or nhr"},
    {"framework", "NAME", "plan.framework", "a profile such as megatron or deepspeed, or a profile file", true},
    {"tp", "N", "plan.tp", "tensor parallelism"},
    {"sp", nullptr, "plan.sp", "sequence parallelism"},
    {"overlap-tp", nullptr, "plan.overlap_tp", "overlap tp's collectives with their GEMMs"},
    {"cp", "N", "plan.cp", "context parallelism"},
    {"cp-style", "STYLE", "plan.cp_style", "ring, ulysses, hybrid or allgather"},
    {"ep", "N", "plan.ep", "expert parallelism"},
    {"pp", "N", "plan.pp", "pipeline stages"},
    {"vpp", "N", "plan.vpp", "interleaved chunks in a stage"},
    {"schedule", "NAME", "plan.schedule", "1f1b, gpipe, zero-bubble or dualpipev"},
    {"stage-layers", "N,N", "plan.stage_layers", "layers in each stage"},
    {"order", "AXES", "plan.order", "of the axes over the cards, such as tp,cp,dp,pp"},
    {"zero", "STAGE", "plan.zero", "1 shards optimizer state, 2 gradients too, 3 weights too"},
    {"shard-group", "N", "plan.shard_group", "shard within groups of this many cards"},
    {"offload", "WHAT", "plan.offload", "any of optimizer,weights,activations, or none"},
    {"micro-batch", "N", "plan.micro_batch", "sequences in one forward pass"},
    {"recompute", "MODE", "plan.recompute", "none, selective or full"},
    {"dtype", "TYPE", "precision.dtype", "fp32, bf16 or fp16"},
    {"seq", "N", "train.seq", "tokens in a sequence"},
    {"global-batch", "N", "train.global_batch", "sequences in an optimizer step"},
    {"steps", "N", "train.steps", "optimizer steps"},
    {"lr", "RATE", "train.lr", "learning rate"},
    {"seed", "N", "train.seed", "of the initial weights and the built-in language"},
    {"data", "FILE", "train.data", "text, or token ids in .npy", true},
    {"ignore", "NAME", "ignore", "answer although a file's setting NAME is not modelled; may repeat"},
});

/// The options that set keys, those of every command, and all of one command's.
std::vector<Option> key_options(Keys keys);
std::vector<Option> common_options();
std::vector<Option> options_of(const Command& command);

/// `words` follow the command's name. Throws InputError.
Arguments parse_arguments(const Command& command, const std::vector<std::string>& words);

/// The part of --help that lists the options.
std::string options_help(const Command& command);

/// Every process calls it. It also keeps rank 0 from printing before every process has accepted its input.
void require_same_arguments(const Arguments& arguments, Processes& processes);

/// The value of --tokens, such as "1.4T", "300B" or "2e12".
std::int64_t token_count(const std::string& text);

Job load_job(const Arguments& arguments);
/// Throws InputError if they name none.
void require_scenario(const Arguments& arguments);

}  // namespace shardlab::cli
