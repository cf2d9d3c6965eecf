// The plans that a search may choose from. docs/reference/plan-space.md states the limits.
//
// A plan is a layout (tp, sp, cp and its style, etp, ep, pp and the micro-batch), a pipeline (schedule, chunks, their
// sizes and what overlaps), a sharding (ZeRO stage, shard group and offload) and a level of recompute, with any of the
// framework's savers. The ZeRO stages, the offloads and the modes of recompute are those that the catalogue of edits
// offers for the plainest plan.
#pragma once

#include "frameworks/emit.h"
#include "training/search/balance.h"

namespace shardlab::search {

/// The keys that a search sets, each as "plan.tp".
const std::vector<std::string>& searched_keys();
/// With the default in place of every key that a search may change.
Plan plainest_plan(Plan plan, const std::set<std::string>& held);
/// How many features the plan uses that a plain data-parallel job does not.
int complexity(const Plan& plan);

struct Pipeline {
  PipelineSchedule schedule = PipelineSchedule::one_f_one_b;
  int vpp = 1;
  std::vector<int> stage_layers;
  bool defer_weight_gradients = false;
  bool overlap_ep = false;
  bool overlap_micro_batches = false;

  template <typename Holder>
  static auto fields_of(Holder& holder) {
    return std::tie(holder.schedule, holder.vpp, holder.stage_layers, holder.defer_weight_gradients, holder.overlap_ep,
                    holder.overlap_micro_batches);
  }
  void apply(Plan& plan) const { fields_of(plan) = fields_of(*this); }
};

struct Sharding {
  int zero = 0;
  std::optional<int> shard_group;
  Offload offload;
  bool overlap_dp = true;

  void apply(Plan& plan) const {
    std::tie(plan.zero, plan.shard_group, plan.offload, plan.overlap_dp) =
        std::tuple(zero, shard_group, offload, overlap_dp);
  }
};

/// The ways to save memory short of recomputing whole layers, and MindSpeed's way to hide that recompute.
struct Savers {
  bool reuse_fp32_param = false;
  int recompute_activation = 0;
  int recompute_norm = 0;
  int recompute_mlp = 0;
  int swap_attention = 0;
  bool recompute_in_advance = false;
  ExpertRecompute recompute_experts = ExpertRecompute::none;
  LatentRecompute recompute_latent = LatentRecompute::none;

  bool operator==(const Savers&) const = default;

  template <typename Holder>
  static auto fields_of(Holder& holder) {
    return std::tie(holder.reuse_fp32_param, holder.recompute_activation, holder.recompute_norm, holder.recompute_mlp,
                    holder.swap_attention, holder.recompute_in_advance, holder.recompute_experts,
                    holder.recompute_latent);
  }
};

struct RecomputeLevel {
  Recompute mode = Recompute::none;
  std::optional<int> layers;
  Savers savers;

  void apply(Plan& plan) const {
    std::tie(plan.recompute, plan.recompute_layers) = std::tuple(mode, layers);
    Savers::fields_of(plan) = Savers::fields_of(savers);
  }
};

/// Each saves more memory and costs more time than the one before, so only the first that fits is of interest.
using RecomputeLevels = std::vector<RecomputeLevel>;

class Space {
 public:
  /// The keys in `held` keep the scenario's values. With a format, only the plans that it can express count.
  Space(Scenario scenario, std::set<std::string> held, std::optional<EmitFormat> format = {});

  /// Why the plan is invalid, or cannot be launched. Where no framework is named, a plan belongs to its usual one.
  [[nodiscard]] std::optional<std::string> obstacle_to(const Scenario& scenario) const;

  /// With the plainest plan.
  [[nodiscard]] const Scenario& scenario() const { return scenario_; }
  [[nodiscard]] Scenario with(const Plan& plan) const;
  [[nodiscard]] bool holds(const std::string& key) const { return held_.contains(key); }

  [[nodiscard]] std::vector<Plan> layouts() const;
  [[nodiscard]] const std::vector<PipelineSchedule>& schedules() const { return schedules_; }
  /// The values that are open for plan.overlap_ep, and for plan.overlap_micro_batches.
  [[nodiscard]] std::vector<bool> expert_overlaps(const Plan& layout) const;
  [[nodiscard]] std::vector<bool> micro_batch_overlaps(const Plan& layout) const;
  [[nodiscard]] std::vector<Pipeline> pipelines(const Plan& layout, const PartSeconds& parts) const;
  [[nodiscard]] std::vector<Sharding> shardings(const Plan& layout, bool offloading) const;
  /// The sharding under which the framework launches the trial scenario's layout and pipeline, which then has it.
  [[nodiscard]] std::optional<Sharding> launchable(Sharding sharding, Scenario& trial) const;
  /// For a plan that has its pipeline and its sharding, and can be launched. Levels of different lists are in no order
  /// of time or memory.
  [[nodiscard]] std::vector<RecomputeLevels> recompute_levels(const Plan& plan) const;
  /// Likewise, those that swap attention. They count as offload.
  [[nodiscard]] std::vector<RecomputeLevels> swapping_levels(const Plan& plan) const;

 private:
  /// `open`, or the scenario's own value if the key is held.
  template <typename T>
  std::vector<T> choices(const char* key, T Plan::*member, std::vector<T> open) const {
    return holds(key) ? std::vector<T>{scenario_.plan.*member} : std::move(open);
  }

  /// Whether the search sets that extra of the framework's.
  [[nodiscard]] bool searches(const std::string& extra) const;
  [[nodiscard]] std::vector<ContextStyle> context_styles(const Plan& plan) const;
  /// Whether the plan is valid under some sharding. The trial scenario takes the plan.
  [[nodiscard]] bool may_be_valid(const Plan& plan, Scenario& trial) const;
  [[nodiscard]] std::vector<int> chunk_counts(const Plan& plan, const PartSeconds& parts) const;
  [[nodiscard]] std::vector<std::vector<int>> stage_layouts(const Plan& plan, const PartSeconds& parts) const;
  [[nodiscard]] std::vector<RecomputeLevels> plain_levels(const Plan& plan) const;
  /// The scenario's own savers, and then one more of the framework's at a time, the cheapest first.
  [[nodiscard]] std::vector<Savers> saver_ladder(const Plan& plan) const;
  /// Likewise with the savers of experts and of latent attention, from the first of those on. A framework may refuse
  /// them beside the others, so they have a ladder of their own.
  [[nodiscard]] std::vector<Savers> block_saver_ladder(const Plan& plan, const Savers& others) const;
  [[nodiscard]] bool saves_in_layers() const;

  Scenario scenario_;
  std::set<std::string> held_;
  std::optional<EmitFormat> format_;
  std::vector<PipelineSchedule> schedules_;
  bool has_etp_ = false;  ///< in the framework, as are the next two
  bool has_overlap_ep_ = false;
  bool has_overlap_micro_batches_ = false;
  std::vector<int> zero_stages_;
  std::vector<Offload> offloads_;
  std::vector<Recompute> recompute_modes_;
};

}  // namespace shardlab::search
