#pragma once

#include <array>
#include <boost/algorithm/string/replace.hpp>
#include <string>

namespace shardlab::cli {

/// A flag that is short for --set KEY=VALUE.
struct KeyFlag {
  const char* name;
  const char* value_name;
  const char* key;
  const char* help;
  bool may_be_path = false;

  /// --set reads its value as YAML, in which a path with ": " or " #" would be something else unless quoted.
  [[nodiscard]] std::string setting(const std::string& value) const {
    return std::string(key) + "=" + (may_be_path ? "'" + boost::replace_all_copy(value, "'", "''") + "'" : value);
  }
};

inline constexpr auto kKeyFlags = std::to_array<KeyFlag>({
    {"model", "NAME", "model.from", "a preset, or a Hugging Face config or folder", true},
    {"card", "NAME", "cluster.card", "a preset or a card file", true},
    {"cards", "N", "cluster.cards", "how many cards"},
    {"zero", "STAGE", "plan.zero", "1 shards optimizer state, 2 gradients too, 3 weights too"},
    {"micro-batch", "N", "plan.micro_batch", "sequences in one forward pass"},
    {"recompute", "MODE", "plan.recompute", "none, selective or full"},
    {"dtype", "TYPE", "precision.dtype", "fp32, bf16 or fp16"},
    {"seq", "N", "train.seq", "tokens in a sequence"},
    {"global-batch", "N", "train.global_batch", "sequences in an optimizer step"},
    {"steps", "N", "train.steps", "optimizer steps"},
    {"lr", "RATE", "train.lr", "learning rate"},
    {"seed", "N", "train.seed", "of the initial weights and the built-in language"},
    {"data", "FILE", "train.data", "text, or token ids in .npy", true},
});

}  // namespace shardlab::cli
