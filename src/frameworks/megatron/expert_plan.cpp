// Reads and writes how experts and latent attention are run.
#include "frameworks/megatron/table.h"
#include "scenario/plan_options.h"

namespace shardlab::frameworks {
namespace {

constexpr const char* kDispatcher = "moe-token-dispatcher-type";
constexpr const char* kFlexBackend = "moe-flex-dispatcher-backend";
constexpr const char* kExpertTp = "expert-tensor-parallel-size";
constexpr const char* kExtendsEp = "moe-tp-extend-ep";

std::string dispatcher_kind(MegatronJob& job) {
  return job.choice(kDispatcher, {"allgather", "alltoall", "flex", "alltoall_seq", "alltoall_mc2"});
}

void read_expert_groups(MegatronJob& job) {
  const bool is_sequential = dispatcher_kind(job) == "alltoall_seq";
  if (is_sequential && job.accept_switch({kExtendsEp})) {
    const int64_t cards = job.count({"tensor-model-parallel-size"}, 1) * job.count({"expert-model-parallel-size"}, 1);
    job.claims.withdraw("plan.ep");
    job.imply("plan.ep", "expert-model-parallel-size", cards, true);
    return job.imply("plan.etp", kExtendsEp, 1, true);
  }
  const auto own = job.find({kExpertTp});
  if (!own) return;
  const auto tp = job.find({"tensor-model-parallel-size"});
  const bool is_tp = own->scalar == (tp ? tp->scalar : "1");
  if (is_sequential && !is_tp) {
    return job.leave_out(kExpertTp, Difference::other_job, "differs from tp, by which alltoall_seq splits the tokens");
  }
  // A size that only repeats tp follows another tp.
  if (!is_tp || (own->scalar == "1" && !is_sequential)) job.claims.add("plan.etp", *own);
}

void read_dispatcher(MegatronJob& job) {
  const auto dispatcher = job.known({kDispatcher});
  const std::string kind = dispatcher_kind(job);
  const bool gathers = kind == "allgather";
  if (dispatcher) job.claims.switches.insert(fmt::format("--{} {}", kDispatcher, kind));
  if (dispatcher && kind == "flex") {
    if (job.text_of(kFlexBackend, "deepep") != "deepep") {
      job.leave_out(kFlexBackend, Difference::other_time, "is not the DeepEP that is modelled");
    }
    job.accept_switch({"moe-enable-deepep"});
    // DeepEP needs NVIDIA's links.
    return job.claims.derive_text("plan.dispatcher", *dispatcher, Basis::written,
                                  [](const Scenario& s) { return s.cluster.ascend ? "alltoall" : "deepep"; });
  }
  // With no other card to send to, the default is idle, and a new plan takes a better one.
  if (dispatcher || job.is_above_one("expert-model-parallel-size") || job.is_above_one("tensor-model-parallel-size")) {
    job.imply("plan.dispatcher", kDispatcher, gathers ? "allgather" : "alltoall", dispatcher.has_value());
  }
}

/// A factor below 0 asks for no limit.
void read_capacity(MegatronJob& job) {
  const auto factor = job.known({"moe-expert-capacity-factor"});
  if (!factor || factor->number(-1e9, 1e9) < 0) return;
  if (factor->number(0, 1e9) == 0) factor->reject("this drops every token; remove it to drop none");
  job.claims.add("plan.expert_capacity", *factor);
  if (const auto policy = job.known({"moe-token-drop-policy"})) {
    job.claims.add("plan.drop_policy", *policy, policy->choice({"probs", "position"}) == 0 ? "shares" : "position");
  }
  constexpr std::string_view kPads = "moe-pad-expert-input-to-capacity";
  if (job.has({kPads})) job.imply("plan.pad_to_capacity", kPads, true, true);
}

void read_expert_overlaps(MegatronJob& job) {
  const bool pairs_on_ascend = job.has({"moe-fb-overlap"});
  if (pairs_on_ascend) job.imply_on_ascend("plan.overlap_micro_batches", "moe-fb-overlap", "true");
  if (job.has({"overlap-moe-expert-parallel-comm"})) {
    job.imply("plan.overlap_micro_batches", "overlap-moe-expert-parallel-comm", true, true);
  }
  if (job.has({"moe-alltoall-overlap-comm"})) {
    return job.imply_on_ascend("plan.overlap_ep", "moe-alltoall-overlap-comm", "true");
  }
  // --moe-fb-overlap has its own order for the shared expert.
  const bool has_shared = job.number({"moe-shared-expert-intermediate-size", "n-shared-experts"}, 0) > 0;
  if (job.has({"moe-shared-expert-overlap"}) && has_shared && !pairs_on_ascend) {
    job.imply("plan.overlap_ep", "moe-shared-expert-overlap", true, true);
  }
}

/// MindSpeed-LLM's own attention pads for the fused kernel: tasks/models/transformer/multi_latent_attention.py.
void read_latent_padding(MegatronJob& job) {
  if (job.own_spec() != "deepseek") return;
  if (job.has({"mla-fa-without-pad"})) return job.imply("plan.latent_padding", "mla-fa-without-pad", "none", true);
  const std::string padding = job.choice("shape-order", {"SBH", "BSH", "BSND", "BNSD"}) == "BNSD" ? "values" : "all";
  job.imply_on_ascend("plan.latent_padding", "mla-fa-without-pad",
                      [=](const Scenario& s) { return can_pad_latents(s) ? padding : ""; });
}

/// Whether the script can go on dealing whole experts over tp x ep cards in MindSpeed's older way.
bool keeps_extended_ep(const OptionWriter& w) {
  const Plan& plan = w.scenario.plan;
  return w.npu && w.has(kExtendsEp) && plan.expert_tp() == 1 && plan.ep % plan.tp == 0 &&
         plan.dispatcher != Dispatcher::allgather && plan.expert_capacity == 0 && !plan.overlap_micro_batches &&
         !(plan.overlap_ep && plan.ep == plan.tp) && !loops_over_experts(w.scenario) && !w.scenario.train.lora;
}

std::string dispatcher_name(const OptionWriter& w) {
  const Plan& plan = w.scenario.plan;
  if (plan.dispatcher == Dispatcher::allgather) return "allgather";
  if (!w.npu) return plan.dispatcher == Dispatcher::deepep ? "flex" : "alltoall";
  if (keeps_extended_ep(w) || w.scenario.train.lora) return "alltoall_seq";
  const bool needs_newer = plan.overlap_micro_batches || plan.expert_tp() < plan.tp || (plan.overlap_ep && plan.tp > 1);
  return needs_newer || w.value_of(kDispatcher) == "alltoall" ? "alltoall" : "alltoall_seq";
}

void write_expert_overlaps(OptionWriter& w) {
  const Plan& plan = w.scenario.plan;
  const bool is_shared_only = !w.npu || w.scenario.has_key_from("--moe-shared-expert-overlap");
  w.add_if(plan.overlap_ep, is_shared_only ? "moe-shared-expert-overlap" : "moe-alltoall-overlap-comm");
  w.add_if(plan.overlap_micro_batches, w.npu ? "moe-fb-overlap" : "overlap-moe-expert-parallel-comm");
}

void write_experts(OptionWriter& w) {
  const Plan& plan = w.scenario.plan;
  if (w.scenario.model.experts == 0) return;
  const bool extends = keeps_extended_ep(w);
  w.add("expert-model-parallel-size", extends ? plan.ep / plan.tp : plan.ep);
  if (extends || w.leaves_out(kExtendsEp)) w.keep(kExtendsEp);
  if (w.leaves_out(kExpertTp)) {
    w.keep(kExpertTp);
  } else if (!extends && (plan.expert_tp() != plan.tp || w.has(kExpertTp))) {
    w.add(kExpertTp, plan.expert_tp());
  }
  const std::string dispatcher = dispatcher_name(w);
  w.add(kDispatcher, dispatcher);
  if (dispatcher == "flex") {
    for (const char* name : {kFlexBackend, "moe-enable-deepep"}) w.keep(name);
    if (!w.has("moe-router-dtype")) w.add("moe-router-dtype", "fp32");  // DeepEP takes no other shares
  }
  w.add_if(dispatcher == "alltoall_seq" && (extends || plan.overlap_ep), "moe-permutation-async-comm");
  write_expert_overlaps(w);
  if (plan.expert_capacity == 0) return;
  w.add("moe-expert-capacity-factor", plan.expert_capacity);
  w.add("moe-token-drop-policy", plan.drop_policy == DropPolicy::shares ? "probs" : "position");
  w.add_if(plan.pad_to_capacity, "moe-pad-expert-input-to-capacity");
}

void write_grouped_gemm(OptionWriter& w) {
  w.add_if(w.scenario.model.experts > 0 && !loops_over_experts(w.scenario), "moe-grouped-gemm");
}

void write_permute_fusion(OptionWriter& w) {
  w.add_if(w.scenario.model.experts > 0 && w.scenario.plan.fuse_permute, "moe-permute-fusion");
}

void write_latent_padding(OptionWriter& w) {
  if (!w.npu || !w.scenario.model.latent) return;
  const LatentPadding padding = w.scenario.plan.latent_padding;
  w.add_if(padding == LatentPadding::none, "mla-fa-without-pad");
  if (padding == LatentPadding::values) w.add("shape-order", "BNSD");
  if (padding == LatentPadding::all && w.value_of("shape-order") == "BNSD") w.add("shape-order", "SBH");
}

}  // namespace

void read_megatron_expert_plan(MegatronJob& job) {
  read_latent_padding(job);
  if (!job.is_above_one("num-experts") || job.dialect == Dialect::legacy) return;
  read_expert_groups(job);
  read_dispatcher(job);
  read_capacity(job);
  read_expert_overlaps(job);
  job.imply("plan.grouped_gemm", "moe-grouped-gemm", job.has({"moe-grouped-gemm"}), job.has({"moe-grouped-gemm"}));
  if (job.has({"moe-permute-fusion", "use-fused-moe-token-permute-and-unpermute"})) {
    job.imply("plan.fuse_permute", "moe-permute-fusion", true, true);
  }
  for (const char* name : {"fix-router", "moe-router-force-load-balancing"}) {
    if (job.has({name})) return job.imply("plan.expert_skew", name, 1, false);
  }
}

GroupWriters expert_plan_writers() {
  return {{"plan.ep"_key, write_experts},
          {"plan.grouped_gemm"_key, write_grouped_gemm},
          {"plan.fuse_permute"_key, write_permute_fusion},
          {"plan.latent_padding"_key, write_latent_padding}};
}

bool can_pad_latents(const Scenario& scenario) {
  const auto& latent = scenario.model.latent;
  return latent && scenario.plan.flash && latent->plain_dim + latent->rope_dim != latent->value_dim;
}

}  // namespace shardlab::frameworks
