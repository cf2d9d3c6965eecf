// The plans that a real framework can launch. Another is still estimated, and its verdict says so.
#pragma once

#include <algorithm>
#include <optional>
#include <string>

#include "io/document.h"
#include "scenario/scenario.h"

namespace shardlab {

/// Why the scenario's framework cannot launch its plan. Cheap enough to ask of every plan in a search.
std::optional<std::string> launch_fault(const Scenario& scenario);

/// What the job asks for that a framework with these `launches` cannot do, such as "ZeRO-3".
std::optional<std::string> launch_obstacle(const Scenario& scenario, const Launches& launches);

/// Whether the framework can launch `changed`, or else could not launch `original` for the very same reason.
bool adds_no_launch_fault(const Scenario& original, const Scenario& changed);

/// A profile's `launches` section. Each list that it has replaces that list of `inherited`.
Launches read_launches(const Value& section, Launches inherited);

/// Each rule is whether it is broken, and the phrase that says so. Gives the phrase of the first that is.
inline std::optional<std::string> first_broken(std::initializer_list<std::pair<bool, const char*>> rules) {
  const auto* const broken = std::ranges::find(rules, true, &std::pair<bool, const char*>::first);
  return broken == rules.end() ? std::nullopt : std::optional<std::string>(broken->second);
}

/// What Megatron-LM or MindSpeed-LLM stops at beyond its profile's lists, such as "context parallelism without flash
/// attention". The options that an imported script keeps count too. Cheap enough to ask of each plan in a search.
std::optional<std::string> megatron_launch_fault(const Scenario& scenario, bool mindspeed);

/// The part of that which is about experts, latent attention, Gated DeltaNet and DualPipeV.
std::optional<std::string> megatron_block_fault(const Scenario& scenario, bool mindspeed);

/// The keys of the plan that act only on experts, beside plan.ep and plan.dispatcher.
inline constexpr KeyPatterns kExpertPlanKeys =
    "plan.grouped_gemm plan.fuse_permute plan.etp plan.expert_capacity plan.drop_policy plan.pad_to_capacity "
    "plan.overlap_ep plan.overlap_micro_batches plan.recompute_experts";

/// Megatron ranks a group of experts by the sum of its top_k / top_groups best.
inline bool is_ranked_as_in_megatron(const ModelShape& model) {
  const Router& router = model.router;
  return router.top_groups >= router.groups || router.group_rank_by == model.top_k / router.top_groups;
}

inline bool biases_a_softmax(const ModelShape& model) {
  return model.router.has_selection_bias && model.router.scores == RouterScores::softmax;
}

/// Whether the plan has a level of MindSpeed's --moe-zero-memory.
inline bool frees_dispatched_tokens(const Plan& plan) {
  return plan.recompute_experts == ExpertRecompute::level0 || plan.recompute_experts == ExpertRecompute::level1;
}

/// Whether the plan is beyond PyTorch's DDP, so that a Trainer job needs a DeepSpeed config for it, or else FSDP.
inline bool outgrows_ddp(const Plan& plan) { return plan.zero > 0 || plan.tp > 1; }

/// An option of the job's file that does not go with the plan, as in "use_galore with DeepSpeed". A job that
/// `leaves_ddp` runs under DeepSpeed, unless its shards are FSDP's.
std::optional<std::string> trainer_launch_fault(const Scenario& scenario, bool leaves_ddp);

/// The extras that the job uses and the framework lacks, in words.
std::optional<std::string> lacking_extras(const Scenario& scenario, const Framework& framework);

/// Whether its `launches.extras` lists that name, so that searches and remedies try the option.
bool offers_extra(const Framework& framework, std::string_view name);

/// Among Scenario::switches if a tool builds Megatron's layers itself, so that the checks of Megatron-LM's and
/// MindSpeed-LLM's arguments, and their lists of objectives, do not hold.
inline constexpr const char* kOwnChecks = "builds its own layers";

}  // namespace shardlab
