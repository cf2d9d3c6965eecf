#include <algorithm>
#include <boost/algorithm/string.hpp>

#include "frameworks/megatron/emit_options.h"
#include "scenario/plan_layers.h"

namespace shardlab::emitting {
namespace {

bool has(const OptionWriter& w, const std::string& name) { return w.present.contains(name); }

bool is_left_out(const OptionWriter& w, const std::string& name) {
  return std::ranges::count(w.scenario.unmodelled, "--" + name, &Unmodelled::setting) > 0;
}

void write_tensor(OptionWriter& w) {
  const int tp = w.scenario.plan.tp;
  w.add("tensor-model-parallel-size", tp);
  // Both frameworks stop at an overlap with nothing to overlap.
  for (const char* name : {"use-ascend-mc2", "use-mc2", "tp-comm-overlap"}) {
    if (tp > 1) w.keep(name);
  }
  // These two did nothing under the old tp, and must do nothing under the new.
  if (is_left_out(w, "moe-tp-extend-ep")) w.keep("moe-tp-extend-ep");
  if (is_left_out(w, "expert-tensor-parallel-size")) return w.keep("expert-tensor-parallel-size");
  if (has(w, "expert-tensor-parallel-size")) w.add("expert-tensor-parallel-size", tp);
}

void write_tensor_overlap(OptionWriter& w) {
  const Plan& plan = w.scenario.plan;
  w.add_if(plan.overlap_tp && plan.tp > 1, w.npu ? "use-ascend-mc2" : "tp-comm-overlap");
}

void write_context(OptionWriter& w) {
  const Plan& plan = w.scenario.plan;
  const std::string style = w.npu ? "context-parallel-algo" : "cp-comm-type";
  if (plan.cp > 1 || has(w, "context-parallel-size")) w.add("context-parallel-size", plan.cp);
  const bool is_ring = plan.cp_style == ContextStyle::ring;
  if (plan.cp == 1 || (is_ring && is_left_out(w, style))) return w.keep(style);
  if (w.npu) return w.add(style, is_ring ? "megatron_cp_algo" : "ulysses_cp_algo");
  w.add(style, is_ring ? "p2p" : "a2a");
}

void write_experts(OptionWriter& w) {
  if (w.scenario.model.experts == 0) return;
  w.add("expert-model-parallel-size", w.scenario.plan.ep);
  const std::string dispatcher = "moe-token-dispatcher-type";
  const bool gathers = !has(w, dispatcher) || w.present.at(dispatcher) == "allgather";
  if (gathers && !has(w, "moe-allgather-overlap-comm")) w.add(dispatcher, w.npu ? "alltoall_seq" : "alltoall");
}

/// MindSpeed's chunks are all as long, so the shorter ones end in layers that do nothing.
void write_empty_layers(OptionWriter& w, const std::vector<int>& chunks) {
  const int longest = std::ranges::max(chunks);
  std::vector<int> empty;
  for (int slot = 0; slot < longest * std::ssize(chunks); ++slot) {
    if (slot % longest >= chunks[slot / longest]) empty.push_back(slot);
  }
  w.add("num-layers", longest * chunks.size());
  if (w.scenario.plan.vpp > 1) w.add("num-layers-per-virtual-pipeline-stage", longest);
  w.add("noop-layers", fmt::format("{}", fmt::join(empty, ",")));
}

void write_pipeline(OptionWriter& w) {
  const Plan& plan = w.scenario.plan;
  const std::vector<int> chunks = layers_by_chunk(plan, w.scenario.model.layers);
  const bool is_even = std::ranges::count(chunks, chunks[0]) == std::ssize(chunks);
  const bool is_by_stage = plan.vpp == 1;
  w.add("pipeline-model-parallel-size", plan.pp);
  if (w.npu && !is_even && (!is_by_stage || has(w, "schedules-method"))) return write_empty_layers(w, chunks);
  w.add("num-layers", w.scenario.model.layers);
  if (is_even) {
    if (plan.vpp > 1) w.add("num-layers-per-virtual-pipeline-stage", chunks[0]);
  } else if (w.npu) {
    w.add("num-layer-list", fmt::format("{}", fmt::join(chunks, ",")));
  } else if (is_by_stage && std::all_of(chunks.begin() + 1, chunks.end() - 1, [&](int n) { return n == chunks[1]; })) {
    w.add("decoder-first-pipeline-num-layers", chunks.front());
    w.add("decoder-last-pipeline-num-layers", chunks.back());
  } else {
    w.add("pipeline-model-parallel-layout", fmt::format("Et*{}L", fmt::join(chunks, "|t*")));
  }
}

void write_sharding(OptionWriter& w) {
  const Plan& plan = w.scenario.plan;
  w.add_if(plan.zero == 1, "use-distributed-optimizer");
  w.add_if(plan.overlap_dp, "overlap-grad-reduce");
  const bool gathers_beside = plan.overlap_dp && plan.zero == 1 && !is_left_out(w, "overlap-param-gather");
  w.add_if(gathers_beside, "overlap-param-gather");
  if (gathers_beside) w.keep("reset-bucket-group-order");
}

void write_shard_group(OptionWriter& w) {
  const Plan& plan = w.scenario.plan;
  const int groups = plan.shard_group ? w.scenario.replicas() * plan.cp / *plan.shard_group : 1;
  if (groups > 1) w.add("num-distributed-optimizer-instances", groups);
}

void write_offload(OptionWriter& w) {
  const Offload& offload = w.scenario.plan.offload;
  w.add_if(offload.optimizer, w.npu ? "swap-optimizer" : "optimizer-cpu-offload");
  w.add_if(offload.optimizer && !w.npu, "use-precision-aware-optimizer");
  if (offload.activations) w.add("cpu-offloading-num-layers", w.scenario.model.layers - 1);
}

void write_recompute(OptionWriter& w) {
  const Plan& plan = w.scenario.plan;
  if (plan.recompute == Recompute::selective) w.add("recompute-granularity", "selective");
  if (plan.recompute != Recompute::full || plan.recompute_layers == 0) return;
  w.add("recompute-granularity", "full");
  const bool needs_block =
      has(w, "recompute-activation-function") || has(w, "recompute-norm") || has(w, "recompute-in-advance");
  const bool is_block = has(w, "recompute-method") && w.present.at("recompute-method") == "block";
  if (!plan.recompute_layers && (plan.recompute_interval > 1 || !(needs_block || is_block))) {
    w.add("recompute-method", "uniform");
    return w.add("recompute-num-layers", plan.recompute_interval);
  }
  w.add("recompute-method", "block");
  const int layers =
      plan.recompute_layers.value_or(plan.vpp * std::ranges::max(layers_by_chunk(plan, w.scenario.model.layers)));
  const bool counts_by_stage = layers % plan.vpp != 0;
  w.add("recompute-num-layers", counts_by_stage ? layers : layers / plan.vpp);
  w.add_if(counts_by_stage, "enable-recompute-layers-per-pp-rank");
}

void write_flash(OptionWriter& w) {
  const bool flash = w.scenario.plan.flash;
  w.add_if(flash && (w.npu || has(w, "use-flash-attn")), "use-flash-attn");
  if (!w.npu) w.add("attention-backend", flash ? "auto" : "unfused");
}

void write_fusions(OptionWriter& w) {
  const bool fuse = w.scenario.plan.fuse;
  const FrameworkMemory& memory = w.scenario.framework.memory;
  w.add_if(!fuse, "no-bias-dropout-fusion");
  if (w.scenario.model.arch == Arch::gpt) return w.add_if(!fuse, "no-bias-gelu-fusion");
  const bool fuses_norms = w.npu && fuse && memory.hidden_copies == 0;
  w.keep("no-bias-gelu-fusion");
  w.add_if(fuses_norms, "use-fused-rmsnorm");
  w.add_if(!fuse || (fuses_norms && !memory.fused_swiglu), "no-bias-swiglu-fusion");
  // Older releases of MindSpeed-LLM need the first of these.
  for (const char* name : {"use-fused-swiglu", "use-fused-rotary-pos-emb"}) w.add_if(w.npu && fuse, name);
}

std::vector<Axis> used_axes(const Scenario& scenario, const AxisOrder& order) {
  const std::array sizes = {scenario.plan.tp, scenario.plan.cp, scenario.replicas(), scenario.plan.pp};
  std::vector<Axis> axes(order.begin(), order.end());
  std::erase_if(axes, [&](Axis axis) { return sizes.at(static_cast<std::size_t>(axis)) == 1; });
  return axes;
}

}  // namespace

const std::vector<OptionGroup>& plan_option_groups() {
  using W = OptionWriter&;
  static const std::vector<OptionGroup> groups = {
      {"plan.tp", "model-parallel-size moe-tp-extend-ep use-ascend-mc2 use-mc2 tp-comm-overlap", write_tensor},
      {"plan.sp", "sequence-parallel",
       [](W w) { w.add_if(w.scenario.plan.sp && w.scenario.plan.tp > 1, "sequence-parallel"); }},
      {"plan.overlap_tp",
       "tp-comm-overlap use-ascend-mc2 use-mc2 use-ascend-coc coc-fused-kernel coc-parallel-num coc-mode",
       write_tensor_overlap},
      {"plan.pp model.layers plan.vpp plan.stage_layers",
       "encoder-num-layers num-layers-per-virtual-pipeline-stage num-virtual-stages-per-pipeline-rank num-layer-list "
       "noop-layers decoder-first-pipeline-num-layers decoder-last-pipeline-num-layers pipeline-model-parallel-layout "
       "account-for-embedding-in-pipeline-split account-for-loss-in-pipeline-split",
       write_pipeline},
      {"plan.cp plan.cp_style", "context-parallel-algo cp-comm-type ds-sequence-parallel-size", write_context},
      {"plan.ep", "moe-expert-parallel-size", write_experts},
      {"plan.order", "use-tp-pp-dp-mapping",
       [](W w) { w.add_if(!is_ordered_as(w.scenario, kTensorFirst), "use-tp-pp-dp-mapping"); }},
      {"plan.zero plan.overlap_dp",
       "use-distributed-optimizer overlap-grad-reduce overlap-param-gather reset-bucket-group-order use-torch-fsdp2 "
       "use-custom-fsdp use-megatron-fsdp data-parallel-sharding-strategy",
       write_sharding},
      {"plan.shard_group", "num-distributed-optimizer-instances", write_shard_group},
      {"plan.bucket_elements", "ddp-num-buckets",
       [](W w) { w.add("ddp-bucket-size", w.scenario.plan.bucket_elements); }},
      {"plan.offload", "swap-optimizer optimizer-cpu-offload cpu-optimizer cpu-offloading-num-layers", write_offload},
      {"plan.recompute plan.recompute_layers plan.recompute_interval",
       "recompute-granularity recompute-method recompute-num-layers recompute-activations checkpoint-activations "
       "activations-checkpoint-method activations-checkpoint-num-layers checkpoint-num-layers "
       "enable-recompute-layers-per-pp-rank",
       write_recompute},
      {"plan.flash", "use-flash-attn use-flash-attn-v2 use-fusion-attn-v2", write_flash},
      {"plan.fuse profile.memory.hidden_copies profile.memory.fused_swiglu",
       "use-fused-rmsnorm use-fused-swiglu no-bias-swiglu-fusion no-bias-gelu-fusion", write_fusions},
      {"profile.memory.loss_passes", "cross-entropy-loss-fusion",
       [](W w) { w.add_if(w.scenario.framework.memory.loss_passes == 1, "cross-entropy-loss-fusion"); }},
      {"profile.memory.weight_gradients", "no-gradient-accumulation-fusion",
       [](W w) {
         w.add_if(w.scenario.framework.memory.weight_gradients == WeightGradients::per_op,
                  "no-gradient-accumulation-fusion");
       }},
      {"plan.micro_batch", "", [](W w) { w.add("micro-batch-size", w.scenario.plan.micro_batch); }},
      {"train.global_batch", "", [](W w) { w.add("global-batch-size", w.scenario.train.global_batch); }},
  };
  return groups;
}

bool is_ordered_as(const Scenario& scenario, const AxisOrder& order) {
  return used_axes(scenario, scenario.plan.order) == used_axes(scenario, order);
}

std::string allocator_setting(const Cluster& cluster, const std::string& present) {
  Names settings;
  if (cluster.allocator == AllocatorKind::expandable) settings.emplace_back("expandable_segments:True");
  if (cluster.max_split_mib) settings.push_back(fmt::format("max_split_size_mb:{}", *cluster.max_split_mib));
  Names others;
  boost::split(others, boost::erase_all_copy(present, " "), boost::is_any_of(","));
  std::ranges::copy_if(others, std::back_inserter(settings), [](const std::string& setting) {
    return import::is_plain_word(setting) && !setting.starts_with("expandable_segments") &&
           !setting.starts_with("max_split_size_mb");
  });
  return boost::join(settings, ",");
}

}  // namespace shardlab::emitting
