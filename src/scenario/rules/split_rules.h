// Whether a model's blocks and its sequences divide over the tensor, context and expert ranks.
#pragma once

#include <fmt/format.h>

#include "scenario/plan_options.h"
#include "scenario/rules/plan_rules.h"

namespace shardlab {

template <typename... Args>
std::optional<PlanFault> fault(KeyNames keys, fmt::format_string<Args...> reason, Args&&... args) {
  return PlanFault{std::move(keys), fmt::format(reason, std::forward<Args>(args)...)};
}

/// Data and context ranks both hold whole copies of the weights.
inline int copies_of(const Scenario& s) { return s.replicas() * s.plan.cp; }

/// The cards of a stage that hold different experts, or copies of the same part of them.
inline int expert_copies_of(const Scenario& s) { return copies_of(s) * (s.plan.tp / expert_tensor_ranks(s)); }

/// The valid values nearest to the plan's own, as text.
std::string nearest_tp(const Scenario& s);
std::string nearest_cp(const Scenario& s);

std::optional<PlanFault> split_fault(const Scenario& scenario);

/// A tower hands its extra features over on its own card. The plan's chunks must be valid.
std::optional<PlanFault> deepstack_fault(const Scenario& s);

}  // namespace shardlab
