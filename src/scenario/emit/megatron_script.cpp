// Every word of the script is an option's name or a number of ours. The user's text appears only as JSON in a comment.
#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/join.hpp>

#include "core/units.h"
#include "scenario/emit/formats.h"
#include "scenario/emit/remarks.h"
#include "scenario/plan_layers.h"

namespace shardlab::emitting {
namespace {

/// Empty where the layers split evenly.
std::vector<int> uneven_stages(const Scenario& scenario) {
  const Plan& plan = scenario.plan;
  const std::vector<int> stages = layers_by_stage(plan, scenario.model.layers);
  return std::ranges::count(stages, stages[0]) == plan.pp ? std::vector<int>() : stages;
}

/// The axes in use, fastest first.
std::vector<Axis> used_axes(const Scenario& scenario, const AxisOrder& order) {
  const std::array sizes = {scenario.plan.tp, scenario.plan.cp, scenario.replicas(), scenario.plan.pp};
  std::vector<Axis> axes(order.begin(), order.end());
  std::erase_if(axes, [&](Axis axis) { return sizes.at(static_cast<std::size_t>(axis)) == 1; });
  return axes;
}

bool is_ordered_as(const Scenario& scenario, const AxisOrder& order) {
  return used_axes(scenario, scenario.plan.order) == used_axes(scenario, order);
}

class MegatronWriter {
 public:
  MegatronWriter(const Scenario& scenario, EmitFormat format)
      : scenario_(scenario), model_(scenario.model), plan_(scenario.plan), npu_(format == EmitFormat::mindspeed) {}

  std::string script() {
    write_model();
    write_experts();
    write_axes();
    write_pipeline();
    write_memory();
    write_kernels();
    write_precision();
    write_training();
    const Cluster& cluster = scenario_.cluster;
    return fmt::format(
        "#!/bin/bash\n"
        "# For {0}. Run it on each node, with the data and tokenizer options as its arguments.\n"
        "{1}{2}\n{3}_PER_NODE={4}\nNNODES={5}\n\n"
        "torchrun --nproc_per_node \"${3}_PER_NODE\" --nnodes \"$NNODES\" --node_rank \"${{NODE_RANK:-0}}\" \\\n"
        "  --master_addr \"${{MASTER_ADDR:-localhost}}\" --master_port \"${{MASTER_PORT:-6000}}\" pretrain_gpt.py \\\n"
        "  {6} \\\n  \"$@\"\n",
        npu_ ? "MindSpeed-LLM" : "Megatron-LM", remark_lines(), exports(), npu_ ? "NPUS" : "GPUS",
        std::min(cluster.cards, cluster.cards_per_node), ceil_div(cluster.cards, cluster.cards_per_node),
        boost::join(options_, " \\\n  "));
  }

 private:
  template <typename T>
  void add(std::string_view name, const T& value) {
    options_.push_back(fmt::format("--{} {}", name, value));
  }
  void add_if(bool wanted, std::string_view name) {
    if (wanted) options_.push_back(fmt::format("--{}", name));
  }
  [[nodiscard]] bool is_llama() const { return model_.arch == Arch::llama; }

  [[nodiscard]] std::string remark_lines() const {
    Names expressed = {"profile.memory.vocab_multiple", "profile.memory.attention_dropout",
                       "profile.memory.hidden_dropout"};
    if (scenario_.framework.memory.weight_gradients == WeightGradients::per_op) {
      expressed.emplace_back("profile.memory.weight_gradients");
    }
    std::string lines;
    for (const WrittenKey& key :
         remarks(scenario_, scenario_.cluster.ascend ? "mindspeed" : "megatron", {}, expressed)) {
      lines += fmt::format("# shardlab: {}: {}\n", key.key, key.json);
    }
    return lines;
  }

  [[nodiscard]] std::string exports() const {
    const Cluster& cluster = scenario_.cluster;
    std::string lines = "export CUDA_DEVICE_MAX_CONNECTIONS=1\n";
    Names allocator;
    if (cluster.allocator == AllocatorKind::expandable) allocator.emplace_back("expandable_segments:True");
    if (cluster.max_split_mib) allocator.push_back(fmt::format("max_split_size_mb:{}", *cluster.max_split_mib));
    if (!allocator.empty()) {
      lines += fmt::format("export PYTORCH_{}_ALLOC_CONF={}\n", npu_ ? "NPU" : "CUDA", boost::join(allocator, ","));
    }
    if (cluster.hccl_buffer_mib) lines += fmt::format("export HCCL_BUFFSIZE={}\n", *cluster.hccl_buffer_mib);
    if (cluster.p2p_hccl_buffer_mib)
      lines += fmt::format("export P2P_HCCL_BUFFSIZE={}\n", *cluster.p2p_hccl_buffer_mib);
    return lines;
  }

  void write_model() {
    add_if(npu_, "use-mcore-models");
    add("num-layers", model_.layers);
    add("hidden-size", model_.hidden);
    add("ffn-hidden-size", model_.ffn);
    add("num-attention-heads", model_.heads);
    add("kv-channels", model_.head_dim);
    add_if(model_.kv_heads != model_.heads, "group-query-attention");
    if (model_.kv_heads != model_.heads) add("num-query-groups", model_.kv_heads);
    add("max-position-embeddings", is_llama() ? scenario_.train.seq : model_.positions);
    const int64_t multiple = scenario_.framework.memory.vocab_multiple;
    add("vocab-size", model_.vocab);
    add("make-vocab-size-divisible-by", multiple);
    if (npu_) add("padded-vocab-size", round_up(model_.vocab, multiple * plan_.tp));
    add_if(!model_.tied, "untie-embeddings-and-output-weights");
    add("norm-epsilon", model_.norm_eps);
    add("init-method-std", model_.init_std);
    if (model_.window > 0 && npu_) add("sliding-window", model_.window);
    if (model_.window > 0 && !npu_) add("window-size", fmt::format("{},0", model_.window - 1));
    if (is_llama()) write_llama();
  }

  void write_llama() {
    add_if(true, "swiglu");
    add("normalization", "RMSNorm");
    add_if(!model_.mlp_bias, "disable-bias-linear");
    add_if(model_.qkv_bias && !model_.mlp_bias, "add-qkv-bias");
    add_if(model_.qk_norm, "qk-layernorm");
    if (npu_ && model_.qk_norm) add("spec", "mindspeed_llm.tasks.models.spec.qwen3_spec layer_spec");
    add("position-embedding-type", "rope");
    add("rotary-base", fmt::format("{:.0f}", model_.rope_theta));
    const auto& rope = model_.rope_scaling;
    if (!rope) return;
    add_if(!npu_, "use-rope-scaling");
    add("rope-scaling-factor", rope->factor);
    if (!npu_) return;
    add("rope-scaling-type", "llama3");
    add("low-freq-factor", rope->low_freq_factor);
    add("high-freq-factor", rope->high_freq_factor);
    add("original-max-position-embeddings", rope->original_positions);
  }

  void write_experts() {
    if (model_.experts == 0) return;
    add("num-experts", model_.experts);
    add("moe-router-topk", model_.top_k);
    add_if(!model_.normalize_top_k, "moe-router-pre-softmax");
    add("expert-model-parallel-size", plan_.ep);
    add("moe-token-dispatcher-type", npu_ ? "alltoall_seq" : "alltoall");
    add_if(true, "moe-grouped-gemm");
  }

  void write_axes() {
    add("tensor-model-parallel-size", plan_.tp);
    add_if(plan_.sp && plan_.tp > 1, "sequence-parallel");
    add_if(plan_.overlap_tp && plan_.tp > 1, npu_ ? "use-ascend-mc2" : "tp-comm-overlap");
    add_if(!is_ordered_as(scenario_, kTensorFirst), "use-tp-pp-dp-mapping");
    if (plan_.cp == 1) return;
    const bool is_ring = plan_.cp_style == ContextStyle::ring;
    add("context-parallel-size", plan_.cp);
    if (npu_) return add("context-parallel-algo", is_ring ? "megatron_cp_algo" : "ulysses_cp_algo");
    add("cp-comm-type", is_ring ? "p2p" : "a2a");
  }

  void write_pipeline() {
    add("pipeline-model-parallel-size", plan_.pp);
    if (plan_.vpp > 1) add("num-layers-per-virtual-pipeline-stage", model_.layers / plan_.pp / plan_.vpp);
    const std::vector<int> stages = uneven_stages(scenario_);
    if (stages.empty()) return;
    if (npu_) return add("num-layer-list", fmt::format("{}", fmt::join(stages, ",")));
    if (std::all_of(stages.begin() + 1, stages.end() - 1, [&](int layers) { return layers == stages[1]; })) {
      add("decoder-first-pipeline-num-layers", stages.front());
      return add("decoder-last-pipeline-num-layers", stages.back());
    }
    add("pipeline-model-parallel-layout", fmt::format("'Et*{}L'", fmt::join(stages, "|t*")));
  }

  void write_memory() {
    add_if(plan_.zero == 1, "use-distributed-optimizer");
    const int groups = plan_.shard_group ? scenario_.replicas() * plan_.cp / *plan_.shard_group : 1;
    if (groups > 1) add("num-distributed-optimizer-instances", groups);
    add_if(plan_.overlap_dp, "overlap-grad-reduce");
    add_if(plan_.overlap_dp && plan_.zero == 1, "overlap-param-gather");
    add("ddp-bucket-size", plan_.bucket_elements);
    add_if(plan_.offload.optimizer, npu_ ? "swap-optimizer" : "optimizer-cpu-offload");
    add_if(plan_.offload.optimizer && !npu_, "use-precision-aware-optimizer");
    if (plan_.offload.activations) add("cpu-offloading-num-layers", model_.layers - 1);
    if (plan_.recompute == Recompute::selective) add("recompute-granularity", "selective");
    if (plan_.recompute != Recompute::full || plan_.recompute_layers == 0) return;
    add("recompute-granularity", "full");
    add("recompute-method", plan_.recompute_layers ? "block" : "uniform");
    add("recompute-num-layers",
        plan_.recompute_layers ? *plan_.recompute_layers / plan_.vpp : plan_.recompute_interval);
  }

  void write_kernels() {
    add_if(npu_ && plan_.flash, "use-flash-attn");
    if (!npu_) add("attention-backend", plan_.flash ? "auto" : "unfused");
    for (const char* name : {"use-fused-rmsnorm", "use-fused-swiglu", "use-fused-rotary-pos-emb"}) {
      add_if(npu_ && is_llama() && plan_.fuse, name);
    }
    add_if(!plan_.fuse, is_llama() ? "no-bias-swiglu-fusion" : "no-bias-gelu-fusion");
    add_if(!plan_.fuse, "no-bias-dropout-fusion");
    add_if(npu_, "no-masked-softmax-fusion");
    add_if(plan_.fuse_loss, "cross-entropy-loss-fusion");
    const FrameworkMemory& memory = scenario_.framework.memory;
    add_if(memory.weight_gradients == WeightGradients::per_op, "no-gradient-accumulation-fusion");
    // A scenario knows only whether dropout is on. Where it costs nothing and no file asked for it, it is off.
    const auto rate = [&](bool is_on, bool costs, const char* key) {
      return is_on && (costs || scenario_.imported.contains(key) || scenario_.stated.contains(key)) ? 0.1 : 0;
    };
    add("attention-dropout", rate(memory.attention_dropout, !plan_.flash, "profile.memory.attention_dropout"));
    add("hidden-dropout", rate(memory.hidden_dropout, !is_llama(), "profile.memory.hidden_dropout"));
  }

  void write_precision() {
    const auto& [dtype, grad_dtype, master, scale] = scenario_.precision;
    add_if(dtype != DType::fp32, name_of(dtype));
    add_if(grad_dtype == DType::bf16, "grad-reduce-in-bf16");
    if (dtype != DType::fp16) return;
    add_if(grad_dtype == DType::fp32, "accumulate-allreduce-grads-in-fp32");
    if (scale.rule == ScalerRule::fixed) return add("loss-scale", scale.initial);
    add("initial-loss-scale", scale.initial);
    if (scale.min > 0) add("min-loss-scale", scale.min);
    add("loss-scale-window", scale.window);
    add("hysteresis", scale.hysteresis);
  }

  void write_training() {
    const Train& train = scenario_.train;
    add("seq-length", train.seq);
    add("micro-batch-size", plan_.micro_batch);
    add("global-batch-size", train.global_batch);
    add("train-iters", train.steps);
    add("lr", train.lr);
    add("lr-decay-style", std::array{"constant", "linear", "cosine"}.at(static_cast<std::size_t>(train.lr_schedule)));
    add("lr-warmup-iters", train.warmup_steps);
    add("adam-beta1", train.beta1);
    add("adam-beta2", train.beta2);
    add("adam-eps", train.eps);
    add("weight-decay", train.weight_decay);
    add("clip-grad", train.clip);
    if (train.seed > 0) add("seed", train.seed);  // Megatron refuses 0
  }

  const Scenario& scenario_;
  const ModelShape& model_;
  const Plan& plan_;
  bool npu_;
  Names options_;
};

}  // namespace

std::optional<std::string> megatron_fault(const Scenario& scenario, EmitFormat format) {
  const Plan& plan = scenario.plan;
  const ModelShape& model = scenario.model;
  const Cluster& cluster = scenario.cluster;
  const bool npu = format == EmitFormat::mindspeed;
  const bool is_uneven = !uneven_stages(scenario).empty();
  const bool lacks_sp = plan.tp > 1 && !plan.sp;
  const bool is_data_last =
      plan.cp * plan.ep == 1 && is_ordered_as(scenario, {Axis::tensor, Axis::context, Axis::pipeline, Axis::data});
  const bool has_cp = plan.cp > 1;
  const bool is_ring = plan.cp_style == ContextStyle::ring;
  const auto& rope = model.rope_scaling;
  for (const auto& [is_used, what] :
       {std::pair{plan.zero > 1, "ZeRO-2 or ZeRO-3"},
        {scenario.train.freezes_weights(), "LoRA or frozen parts"},
        {model.vision.has_value(), "a vision tower"},
        {plan.pp > 1 && plan.schedule != PipelineSchedule::one_f_one_b, "a schedule other than 1F1B"},
        {plan.vpp > 1 && (is_uneven || model.layers / plan.pp % plan.vpp != 0), "interleaved chunks of unlike sizes"},
        {plan.recompute_layers && plan.recompute_interval > 1, "recompute of some layers, several at a time"},
        {plan.recompute_layers.value_or(0) % plan.vpp != 0, "recompute of unlike counts of layers in a stage's chunks"},
        {lacks_sp && plan.overlap_tp, "overlapped tensor collectives without sequence parallelism"},
        {lacks_sp && model.experts > 0, "experts under tensor parallelism without sequence parallelism"},
        {npu && model.kv_heads % plan.tp != 0, "more tensor ranks than KV heads"},
        {has_cp && !plan.flash, "context parallelism without flash attention"},
        {has_cp && model.window > 0 && (npu || is_ring), "a sliding window with this context parallelism"},
        {has_cp && !npu && scenario.train.seq % (int64_t{2} * plan.cp) != 0, "a sequence that 2 x cp does not divide"},
        {has_cp && !npu && !is_ring && ceil_div(model.kv_heads, plan.tp) % plan.cp != 0,
         "more Ulysses ranks than a card's KV heads"},
        {npu && model.experts > 0 && scenario.precision.dtype != DType::bf16, "experts in another dtype than bf16"},
        {npu && model.experts > 0 && plan.overlap_tp && plan.tp > 1, "experts with overlapped tensor collectives"},
        {model.top_k == 1 && model.normalize_top_k, "a top-1 router whose weight is normalised"},
        {plan.shard_group.value_or(plan.ep) % plan.ep != 0, "a shard group that is no multiple of plan.ep"},
        {scenario.train.warmup_steps >= scenario.train.steps, "train.warmup_steps of train.steps or more"},
        {plan.offload.optimizer && plan.zero == 0, "optimizer offload without ZeRO-1"},
        {plan.offload.activations && npu, "offload of all activations"},
        {plan.offload.activations && (plan.pp > 1 || plan.recompute != Recompute::none || model.layers == 1),
         "activation offload with a pipeline, with recompute or of a single layer"},
        {!is_ordered_as(scenario, kTensorFirst) && !is_data_last, "this order of the axes"},
        {cluster.cards > cluster.cards_per_node && cluster.cards % cluster.cards_per_node != 0, "a partly used node"},
        {model.experts == 1, "a single expert"},
        {model.attention_out_bias != model.mlp_bias || (model.mlp_bias && !model.qkv_bias), "this choice of biases"},
        {!npu && rope &&
             (rope->low_freq_factor != 1 || rope->high_freq_factor != 4 || rope->original_positions != 8192),
         "a rotary scaling other than Llama 3.1's"}}) {
    if (is_used) return what;
  }
  return std::nullopt;
}

Emitted megatron_script(const Scenario& scenario, EmitFormat format, const Inputs& /*inputs*/) {
  return {MegatronWriter(scenario, format).script()};
}

}  // namespace shardlab::emitting
