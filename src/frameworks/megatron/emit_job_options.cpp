// The options for the model and for the training, which no plan changes.
#include <boost/algorithm/string/join.hpp>
#include <numeric>

#include "core/units.h"
#include "frameworks/megatron/emit_options.h"
#include "scenario/rules/plan_rules.h"

namespace shardlab::emitting {
namespace {

using W = OptionWriter&;

bool is_llama(const OptionWriter& w) { return w.scenario.model.arch == Arch::llama; }

void write_architecture(OptionWriter& w) {
  if (!is_llama(w)) return;
  w.add_if(true, "swiglu");
  w.add("normalization", "RMSNorm");
  w.add("position-embedding-type", "rope");
}

void write_heads(OptionWriter& w) {
  const ModelShape& model = w.scenario.model;
  w.add("num-attention-heads", model.heads);
  w.add("kv-channels", model.head_dim);
  w.add_if(model.kv_heads != model.heads, "group-query-attention");
  if (model.kv_heads != model.heads) w.add("num-query-groups", model.kv_heads);
}

void write_mlp(OptionWriter& w) {
  const ModelShape& model = w.scenario.model;
  const bool sizes_experts = model.experts > 0 && w.present.contains("moe-ffn-hidden-size");
  w.add(sizes_experts ? "moe-ffn-hidden-size" : "ffn-hidden-size", model.ffn);
  if (model.experts == 0) return;
  w.add("num-experts", model.experts);
  w.add("moe-router-topk", model.top_k);
  w.add_if(!model.normalize_top_k, "moe-router-pre-softmax");
  w.add_if(!w.present.contains("num-experts"), "moe-grouped-gemm");
}

/// Without a padded size, Megatron takes the tokenizer's.
void write_vocabulary(OptionWriter& w) {
  const int64_t vocab = w.scenario.model.vocab;
  const int64_t multiple = w.scenario.framework.memory.vocab_multiple;
  w.add("vocab-size", vocab);
  w.add("make-vocab-size-divisible-by", multiple);
  w.add("padded-vocab-size", round_up(vocab, multiple * w.scenario.plan.tp));
}

void write_biases(OptionWriter& w) {
  const ModelShape& model = w.scenario.model;
  w.add_if(!model.mlp_bias, "disable-bias-linear");
  w.add_if(model.qkv_bias && !model.mlp_bias, "add-qkv-bias");
  w.add_if(model.attention_out_bias && !model.mlp_bias, "add-dense-bias");
}

void write_head_norms(OptionWriter& w) {
  w.add_if(w.scenario.model.qk_norm, "qk-layernorm");
  if (w.npu && w.scenario.model.qk_norm && !w.present.contains("spec")) {
    w.add("spec", "mindspeed_llm.tasks.models.spec.qwen3_spec layer_spec");
  }
}

void write_window(OptionWriter& w) {
  const int64_t window = w.scenario.model.window;
  if (window > 0 && w.npu) w.add("sliding-window", window);
  if (window > 0 && !w.npu) w.add("window-size", fmt::format("{},0", window - 1));
}

void write_rope_scaling(OptionWriter& w) {
  const auto& rope = w.scenario.model.rope_scaling;
  if (!rope) return;
  w.add_if(!w.npu, "use-rope-scaling");
  w.add("rope-scaling-factor", rope->factor);
  if (!w.npu) return;
  w.add("rope-scaling-type", "llama3");
  w.add("low-freq-factor", rope->low_freq_factor);
  w.add("high-freq-factor", rope->high_freq_factor);
  w.add("original-max-position-embeddings", rope->original_positions);
}

/// Megatron stops at a sequence that is longer than the positions.
void write_lengths(OptionWriter& w) {
  const std::string name = "max-position-embeddings";
  const int64_t positions = is_llama(w) ? w.scenario.train.seq : w.scenario.model.positions;
  w.add("seq-length", w.scenario.train.seq);
  const bool has_room = w.present.contains(name) && std::strtoll(w.present.at(name).c_str(), nullptr, 10) >= positions;
  if (!has_room || (!is_llama(w) && w.scenario.stated.contains("model.positions"))) w.add(name, positions);
}

void write_dtypes(OptionWriter& w) {
  const Precision& precision = w.scenario.precision;
  w.add_if(precision.dtype != DType::fp32, std::string(name_of(precision.dtype)));
  w.add_if(precision.grad_dtype == DType::bf16, "grad-reduce-in-bf16");
  w.add_if(precision.dtype == DType::fp16 && precision.grad_dtype == DType::fp32, "accumulate-allreduce-grads-in-fp32");
}

void write_loss_scale(OptionWriter& w) {
  const LossScale& scale = w.scenario.precision.loss_scale;
  if (w.scenario.precision.dtype != DType::fp16) return;
  if (scale.rule == ScalerRule::fixed) return w.add("loss-scale", scale.initial);
  w.add("initial-loss-scale", scale.initial);
  if (scale.min > 0) w.add("min-loss-scale", scale.min);
  w.add("loss-scale-window", scale.window);
  w.add("hysteresis", scale.hysteresis);
}

void write_lora(OptionWriter& w) {
  const auto& lora = w.scenario.train.lora;
  if (!lora) return;
  Names modules;
  for (const auto& [target, module] :
       {std::pair{"q", "linear_qkv"}, {"out", "linear_proj"}, {"up", "linear_fc1"}, {"down", "linear_fc2"}}) {
    if (lora->targets.contains(target)) modules.emplace_back(module);
  }
  w.add("lora-r", lora->rank);
  w.add("lora-alpha", lora->alpha);
  w.add("lora-target-modules", boost::join(modules, " "));
  w.keep("lora-fusion");
}

void write_batching(OptionWriter& w) {
  const Train& train = w.scenario.train;
  if (!w.npu || !(w.present.empty() ? is_fine_tune(w.scenario) : w.present.contains("is-instruction-dataset"))) {
    for (const char* name : {"reset-attention-mask", "pad-to-multiple-of"}) w.keep(name);
    return;
  }
  for (const char* name : {"pack", "neat-pack", "reset-attention-mask"})
    w.add_if(train.batching == Batching::pack, name);
  if (train.batching != Batching::pad || !(train.is_ragged() || train.lengths.unknown)) return;
  w.add_if(true, "no-pad-to-seq-lengths");
  w.add("pad-to-multiple-of", padding_unit(w.scenario));
}

}  // namespace

const std::vector<OptionGroup>& model_option_groups() {
  static const std::vector<OptionGroup> groups = {
      {"model.arch", "swiglu normalization position-embedding-type use-rotary-position-embeddings", write_architecture},
      {"model.hidden", "", [](W w) { w.add("hidden-size", w.scenario.model.hidden); }},
      {"model.heads model.kv_heads model.head_dim", "group-query-attention num-query-groups num-key-value-heads",
       write_heads},
      {"model.ffn model.experts model.top_k model.normalize_top_k",
       "num-experts moe-router-topk topk moe-router-pre-softmax moe-intermediate-size", write_mlp},
      {"model.vocab", "", write_vocabulary},
      {"model.tied", "untie-embeddings-and-output-weights",
       [](W w) { w.add_if(!w.scenario.model.tied, "untie-embeddings-and-output-weights"); }},
      {"model.qkv_bias model.attention_out_bias model.mlp_bias", "disable-bias-linear add-qkv-bias add-dense-bias",
       write_biases},
      {"model.qk_norm", "qk-layernorm", write_head_norms},
      {"model.window", "sliding-window window-size", write_window},
      {"model.norm_eps", "layernorm-epsilon", [](W w) { w.add("norm-epsilon", w.scenario.model.norm_eps); }},
      {"model.init_std", "", [](W w) { w.add("init-method-std", w.scenario.model.init_std); }},
      {"model.rope_theta", "rope-theta",
       [](W w) {
         if (is_llama(w)) w.add("rotary-base", fmt::format("{:.0f}", w.scenario.model.rope_theta));
       }},
      {"model.rope_scaling.factor model.rope_scaling.low_freq_factor model.rope_scaling.high_freq_factor "
       "model.rope_scaling.original_positions",
       "use-rope-scaling rope-scaling-type rope-scaling-factor", write_rope_scaling},
      {"train.seq model.positions", "encoder-seq-length", write_lengths},
  };
  return groups;
}

const std::vector<OptionGroup>& training_option_groups() {
  static const std::vector<OptionGroup> groups = {
      {"precision.dtype precision.grad_dtype", "bf16 fp16 grad-reduce-in-bf16 accumulate-allreduce-grads-in-fp32",
       write_dtypes},
      {"precision.loss_scale precision.loss_scale.initial precision.loss_scale.min precision.loss_scale.window "
       "precision.loss_scale.hysteresis",
       "loss-scale", write_loss_scale},
      {"train.steps", "", [](W w) { w.add("train-iters", w.scenario.train.steps); }},
      {"train.lr", "", [](W w) { w.add("lr", w.scenario.train.lr); }},
      {"train.lr_schedule", "",
       [](W w) {
         const auto style = static_cast<std::size_t>(w.scenario.train.lr_schedule);
         w.add("lr-decay-style", std::array{"constant", "linear", "cosine"}.at(style));
       }},
      {"train.warmup_steps", "lr-warmup-fraction",
       [](W w) { w.add("lr-warmup-iters", w.scenario.train.warmup_steps); }},
      {"train.betas", "",
       [](W w) {
         w.add("adam-beta1", w.scenario.train.beta1);
         w.add("adam-beta2", w.scenario.train.beta2);
       }},
      {"train.eps", "", [](W w) { w.add("adam-eps", w.scenario.train.eps); }},
      {"train.weight_decay", "", [](W w) { w.add("weight-decay", w.scenario.train.weight_decay); }},
      {"train.clip", "", [](W w) { w.add("clip-grad", w.scenario.train.clip); }},
      {"train.seed", "",
       [](W w) {
         if (w.scenario.train.seed > 0) w.add("seed", w.scenario.train.seed);  // Megatron refuses 0
       }},
      {"train.lora train.lora.rank train.lora.alpha train.lora.targets",
       "lora-r lora-alpha lora-target-modules lora-fusion", write_lora},
      {"train.batching train.pad_multiple train.lengths_unknown",
       "pack neat-pack reset-attention-mask no-pad-to-seq-lengths pad-to-multiple-of", write_batching},
  };
  return groups;
}

int64_t padding_unit(const Scenario& scenario) {
  const Plan& plan = scenario.plan;
  return std::lcm(scenario.train.pad_multiple, seq_unit(plan, plan.cp, plan.tp));
}

bool is_fine_tune(const Scenario& scenario) {
  const Train& train = scenario.train;
  return train.lora || train.is_ragged() || train.lengths.unknown || train.prompt_share > 0;
}

}  // namespace shardlab::emitting
