#include <algorithm>
#include <boost/range/adaptor/map.hpp>

#include "training/search/space.h"

namespace shardlab::search {
namespace {

template <auto Member>
void reset(Plan& plan) {
  plan.*Member = Plan{}.*Member;
}

constexpr auto kSearchedKeys = std::to_array<std::pair<const char*, void (*)(Plan&)>>({
    {"plan.tp", reset<&Plan::tp>},
    {"plan.sp", reset<&Plan::sp>},
    {"plan.cp", reset<&Plan::cp>},
    {"plan.cp_style", reset<&Plan::cp_style>},
    {"plan.ep", reset<&Plan::ep>},
    {"plan.etp", reset<&Plan::etp>},
    {"plan.pp", reset<&Plan::pp>},
    {"plan.vpp", reset<&Plan::vpp>},
    {"plan.schedule", reset<&Plan::schedule>},
    {"plan.stage_layers", reset<&Plan::stage_layers>},
    {"plan.defer_weight_gradients", reset<&Plan::defer_weight_gradients>},
    {"plan.overlap_ep", reset<&Plan::overlap_ep>},
    {"plan.overlap_micro_batches", reset<&Plan::overlap_micro_batches>},
    {"plan.zero", reset<&Plan::zero>},
    {"plan.shard_group", reset<&Plan::shard_group>},
    {"plan.micro_batch", reset<&Plan::micro_batch>},
    {"plan.recompute", reset<&Plan::recompute>},
    {"plan.recompute_layers",
     [](Plan& plan) {
       plan.recompute_layers.reset();
       plan.recompute_by_stage.clear();
     }},
    {"plan.offload", reset<&Plan::offload>},
    {"plan.ulysses_degree", reset<&Plan::ulysses_degree>},
    {"plan.cp_window", reset<&Plan::cp_window>},
    {"plan.fuse_accumulation", reset<&Plan::fuse_accumulation>},
    {"plan.reuse_fp32_param", reset<&Plan::reuse_fp32_param>},
    {"plan.loss_chunk", reset<&Plan::loss_chunk>},
    {"plan.recompute_activation", reset<&Plan::recompute_activation>},
    {"plan.recompute_norm", reset<&Plan::recompute_norm>},
    {"plan.recompute_mlp", reset<&Plan::recompute_mlp>},
    {"plan.swap_attention", reset<&Plan::swap_attention>},
    {"plan.recompute_in_advance", reset<&Plan::recompute_in_advance>},
    {"plan.recompute_experts", reset<&Plan::recompute_experts>},
    {"plan.recompute_latent", reset<&Plan::recompute_latent>},
    // These stay as the scenario has them, unless the space has something better.
    {"plan.overlap_tp", [](Plan& /*plan*/) {}},
    {"plan.overlap_dp", [](Plan& /*plan*/) {}},
    {"plan.dispatcher", [](Plan& /*plan*/) {}},
});

}  // namespace

const std::vector<std::string>& searched_keys() {
  static const auto keys = boost::copy_range<std::vector<std::string>>(boost::adaptors::keys(kSearchedKeys));
  return keys;
}

Plan plainest_plan(Plan plan, const std::set<std::string>& held) {
  for (const auto& [key, reset_key] : kSearchedKeys) {
    if (!held.contains(key)) reset_key(plan);
  }
  // These are not searched, and their values may not suit another plan.
  if (!held.contains("plan.regather_group")) plan.regather_group.reset();
  if (!held.contains("plan.recompute_interval")) plan.recompute_interval = 1;
  return plan;
}

int complexity(const Plan& plan) {
  const auto features = std::to_array<bool>({plan.tp > 1,
                                             plan.cp > 1,
                                             plan.ep > 1,
                                             plan.pp > 1,
                                             plan.vpp > 1,
                                             plan.schedule != PipelineSchedule::one_f_one_b,
                                             !plan.stage_layers.empty(),
                                             plan.shard_group.has_value(),
                                             plan.recompute != Recompute::none,
                                             plan.offload.optimizer,
                                             plan.offload.weights,
                                             plan.offload.activations,
                                             plan.reuse_fp32_param,
                                             plan.loss_chunk > 0,
                                             plan.recompute_activation > 0,
                                             plan.recompute_norm > 0,
                                             plan.recompute_mlp > 0,
                                             plan.swap_attention > 0,
                                             plan.recompute_in_advance,
                                             plan.expert_tp() < plan.tp,
                                             plan.defer_weight_gradients,
                                             plan.overlap_ep,
                                             plan.overlap_micro_batches,
                                             plan.recompute_experts != ExpertRecompute::none,
                                             plan.recompute_latent != LatentRecompute::none,
                                             plan.cp_window > 1,
                                             plan.cp_style == ContextStyle::hybrid});
  return plan.zero + static_cast<int>(std::ranges::count(features, true));
}

}  // namespace shardlab::search
