// The keys of the plan that act on experts and on latent attention.
#include "scenario/keys/sections.h"

namespace shardlab::fields {

std::vector<Key> block_plan_keys() {
  const Condition capacity{"plan.expert_capacity", [](const Scenario& s) { return s.plan.expert_capacity > 0; }};
  return {
      matters_if(has_experts, row("plan.ep", integer(&Plan::ep, 1, kMaxExperts),
                                  "Cards that split the experts, out of the tp / etp x cp x dp cards")),
      matters_if([](const Scenario& s) { return s.plan.ep > 1; },
                 row("plan.expert_skew", number(&Plan::expert_skew, 1, kMaxExperts),
                     "What an estimate assumes: the busiest card's routed tokens over the mean",
                     {"from the framework's expert_load_spread"})),
      matters_if([](const Scenario& s) { return has_experts(s) && s.plan.ep * s.plan.tp > 1; },
                 row("plan.dispatcher", enumerator(&Plan::dispatcher, {"direct", "alltoall", "allgather", "deepep"}),
                     "How tokens reach their experts; see docs/reference/parallelism.md")),
      matters_if(never,
                 row("plan.grouped_gemm", flag(&Plan::grouped_gemm),
                     "One GEMM serves all of a card's experts; otherwise they run in a loop", {"the framework's"})),
      matters_if(never, row("plan.fuse_permute", flag(&Plan::fuse_permute),
                            "One kernel sorts the tokens by expert, and one sorts them back")),
      matters_if([](const Scenario& s) { return has_experts(s) && s.plan.tp > 1; },
                 row("plan.etp", integer(&Plan::etp, 1, kMaxHeads), "Cards that split each expert, out of the tp cards",
                     {"tp"})),
      matters_if(never, row("plan.expert_capacity", number(&Plan::expert_capacity, 0, kMaxExperts),
                            "A card drops the tokens for an expert past this many times the mean; 0 drops none")),
      matters_if(never, row("plan.drop_policy", enumerator(&Plan::drop_policy, {"shares", "position"}),
                            "It drops those with the least share, or the last", {}, capacity)),
      matters_if(never, row("plan.pad_to_capacity", flag(&Plan::pad_to_capacity),
                            "Every expert's tokens are padded to the capacity", {}, capacity)),
      matters_if(never, row("plan.overlap_ep", flag(&Plan::overlap_ep),
                            "All-to-alls run beside the shared expert and the experts' weight gradients")),
      matters_if(never, row("plan.overlap_micro_batches", flag(&Plan::overlap_micro_batches),
                            "One micro-batch's all-to-alls run beside another's compute")),
      matters_if(
          never,
          row("plan.recompute_experts", enumerator(&Plan::recompute_experts, {"none", "level0", "level1", "all"}),
              "level0 repeats the dispatch and the activation, level1 the first GEMM too, all the whole block")),
      matters_if(never, row("plan.recompute_latent", enumerator(&Plan::recompute_latent, {"none", "up", "all"}),
                            "up expands the latents again; all repeats everything before the output projection")),
      matters_if(has_latents, row("plan.latent_padding", enumerator(&Plan::latent_padding, {"none", "values", "all"}),
                                  "values pads them to the keys' width; all pads every head to a multiple of 128")),
  };
}

}  // namespace shardlab::fields
