// The plans that a search may choose from. docs/planning.md states the limits.
//
// A plan is a frame (tp, sp, cp, its style, ep, pp and the micro-batch), a pipeline (schedule, chunks and stage sizes),
// a sharding (ZeRO stage, shard group and offload) and a rung of a ladder of recompute.
#pragma once

#include <set>

#include "frameworks/emit.h"

namespace shardlab::search {

/// The keys that a search sets, each as "plan.tp".
const std::vector<std::string>& searched_keys();

struct Pipeline {
  PipelineSchedule schedule = PipelineSchedule::one_f_one_b;
  int vpp = 1;
  std::vector<int> stage_layers;
};

struct Sharding {
  int zero = 0;
  std::optional<int> shard_group;
  Offload offload;
};

struct Rung {
  Recompute recompute = Recompute::none;
  std::optional<int> layers;
};

/// Each rung saves memory and costs time, so only the first that fits is of interest.
using Ladder = std::vector<Rung>;

void apply(const Pipeline& pipeline, Plan& plan);
void apply(const Sharding& sharding, Plan& plan);
void apply(const Rung& rung, Plan& plan);

/// How many features the plan uses that a plain data-parallel job does not.
int complexity(const Plan& plan);

class Space {
 public:
  /// The keys in `held` keep the scenario's values. With a format, only the plans that it can express count.
  Space(Scenario scenario, std::set<std::string> held, std::optional<EmitFormat> format = {});

  /// Why the plan is invalid, or cannot be launched. Where no framework is named, a plan belongs to its usual one.
  [[nodiscard]] std::optional<std::string> obstacle_to(const Scenario& scenario) const;

  /// With every key that is not held at its plainest.
  [[nodiscard]] const Scenario& scenario() const { return scenario_; }
  [[nodiscard]] Scenario with(const Plan& plan) const;
  [[nodiscard]] bool holds(const std::string& key) const { return held_.contains(key); }

  [[nodiscard]] std::vector<Plan> frames() const;
  /// The vision tower takes as long as `tower_layers` layers, and the head as `head_layers`.
  [[nodiscard]] std::vector<Pipeline> pipelines(const Plan& frame, double tower_layers, double head_layers) const;
  [[nodiscard]] std::vector<Sharding> shardings(const Plan& frame, bool offloading) const;
  /// For a plan that has its pipeline.
  [[nodiscard]] std::vector<Ladder> ladders(const Plan& plan) const;
  [[nodiscard]] std::vector<PipelineSchedule> schedules() const;
  [[nodiscard]] std::vector<Recompute> recompute_modes() const;

 private:
  /// The scenario's own value if the key is held.
  template <typename T>
  std::vector<T> choices(const char* key, T Plan::*member, std::vector<T> open) const {
    return holds(key) ? std::vector<T>{scenario_.plan.*member} : std::move(open);
  }
  /// Whether the framework has every feature that this change brings to the plainest plan.
  template <typename Change>
  bool can_launch(Change change) const;

  Scenario scenario_;
  std::set<std::string> held_;
  std::optional<EmitFormat> format_;
};

}  // namespace shardlab::search
