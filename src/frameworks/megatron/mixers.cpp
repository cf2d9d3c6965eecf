// Reads and writes the options of a layer's token mixer and norms. MindSpeed-LLM chooses many of them by --spec.
#include <boost/algorithm/string.hpp>

#include "core/lists.h"
#include "frameworks/megatron/layer_patterns.h"

namespace shardlab::frameworks {
namespace {

/// Those that build Megatron's own layer, whatever else the options ask for.
bool is_plain_spec(const std::string& name) { return is_one_of(name, {"qwen3", "bailing", "phi35_moe"}); }

void read_latent(MegatronJob& job) {
  if (!job.accept_switch({"multi-latent-attention", "multi-head-latent-attention"})) return;
  if (job.own_spec() == "deepseek") job.accept_switch({"spec"});
  job.take("model.latent.kv_rank", {"kv-lora-rank"}, "32");
  job.take("model.latent.q_rank", {"q-lora-rank"}, "0");
  job.take("model.latent.plain_dim", {"qk-head-dim", "qk-nope-head-dim"}, "128");
  job.take("model.latent.rope_dim", {"qk-pos-emb-head-dim", "qk-rope-head-dim"}, "64");
  job.take("model.latent.value_dim", {"v-head-dim"}, "128");
  // --qk-layernorm then norms the latents, and every head has its own keys.
  for (const KeyName key : {"model.qk_norm"_key, "model.head_dim"_key, "model.kv_heads"_key}) job.claims.withdraw(key);
  if (!job.has({"qk-layernorm"})) {
    job.leave_out("qk-layernorm", Difference::faster, "is not given, though the latents are taken to be normed");
  }
}

/// The layers that `option` marks. A count marks all but the last of every so many.
Marks marked_layers(MegatronJob& job, const Value& option) {
  const std::optional<Marks> listed = read_marks(job, option);
  Marks marks;
  for (const int64_t number : layer_numbers(job)) {
    marks.push_back(listed ? (*listed)[number] : (number + 1) % option.integer(1, 2 * kMaxLayers) != 0);
  }
  return marks;
}

/// The option that says which layers are Gated DeltaNet, if any are.
std::optional<Value> read_delta_net(MegatronJob& job) {
  std::optional<Value> layers = job.accept({"full-attention-interval"});
  const bool is_mindspeeds = layers && layers->scalar != "0";
  if (!is_mindspeeds) {
    if (!is_one_of(job.text_of("experimental-attention-variant"), {"gdn", "gated_delta_net"})) return std::nullopt;
    layers = job.accept({"linear-attention-freq"});
    if (!layers) job.accept({"experimental-attention-variant"})->reject("this needs --linear-attention-freq");
    job.accept({"experimental-attention-variant"});
  }
  if (std::ranges::count(marked_layers(job, *layers), true) == 0) return std::nullopt;
  job.take("model.delta_net.key_heads", {"linear-num-key-heads"}, "16");
  job.take("model.delta_net.value_heads", {"linear-num-value-heads"}, "32");
  job.take("model.delta_net.key_dim", {"linear-key-head-dim"}, "128");
  job.take("model.delta_net.value_dim", {"linear-value-head-dim"}, "128");
  job.take("model.delta_net.taps", {is_mindspeeds ? "mamba-d-conv" : "linear-conv-kernel-dim"}, "4");
  if (is_mindspeeds) job.imply("model.delta_net.fused", "full-attention-interval", true, false);
  if (is_mindspeeds && !job.has({"use-triton-gdn"})) {
    job.leave_out("use-triton-gdn", Difference::more_memory, "is not given, so the delta rule runs as eager PyTorch");
  }
  return layers;
}

/// The option that says which layers slide, if only some do. MindSpeed's is read by its layer with four norms alone.
std::optional<Value> read_alternating_window(MegatronJob& job, bool has_four_norms) {
  if (const auto window = has_four_norms ? job.accept({"interleave-sliding-window"}) : std::nullopt) {
    job.claims.withdraw("model.window");
    job.claims.add("model.window", *window);
    return Claims::with_text(*window, 2);
  }
  const auto layers = job.accept({"window-attn-skip-freq"});
  return job.claims.find("model.window") != nullptr ? layers : std::nullopt;
}

void read_layer_types(MegatronJob& job, bool has_four_norms) {
  const std::optional<Value> linear = read_delta_net(job);
  const std::optional<Value> sliding = read_alternating_window(job, has_four_norms);
  if (!linear && !sliding) return;
  const std::size_t layers = layer_numbers(job).size();
  const Marks is_linear = linear ? marked_layers(job, *linear) : Marks(layers);
  const Marks slides =
      sliding ? marked_layers(job, *sliding) : Marks(layers, job.claims.find("model.window") != nullptr);
  Names types;
  for (std::size_t layer = 0; layer < layers; ++layer) {
    const char* attention = slides[layer] ? "sliding" : "full";
    types.emplace_back(is_linear[layer] ? "linear" : attention);
  }
  if (std::ranges::count(types, "sliding") == 0) job.claims.withdraw("model.window");
  job.claims.add("model.layer_types", linear ? *linear : *sliding, boost::join(shortest_period(types), ","));
}

void read_attention(MegatronJob& job) {
  const std::string spec = job.own_spec();
  const bool is_qwen3_next = spec == "qwen3_next" || job.text_of("full-attention-interval", "0") != "0";
  if (is_qwen3_next) job.accept_switch({"no-enable-linear-qkv"});
  job.imply("model.attention_gate", is_qwen3_next ? "spec" : "attention-output-gate",
            job.accept_switch({"attention-output-gate"}) || is_qwen3_next, true);
  const bool has_sinks = job.text_of("softmax-type") == "learnable";
  if (has_sinks) job.accept({"softmax-type"});
  job.imply("model.sinks", "softmax-type", has_sinks, true);
  if (job.has({"qk-layernorm"}) && job.claims.find("model.qk_norm") != nullptr) {
    job.imply("model.qk_norm_spans_heads", "spec", spec == "minimax", true);
  }
  if (job.find({"attn-logit-softcapping"})) {
    job.claims.notes.emplace_back("--attn-logit-softcapping has no effect, since MindSpeed-LLM's attention ignores it");
  }
}

bool read_norms(MegatronJob& job) {
  const bool has_four = is_one_of(job.own_spec(), {"gemma2", "grok"}) && job.accept_switch({"post-norm"});
  const bool is_plain = job.find({"spec"}) ? is_plain_spec(job.own_spec()) : job.has({"use-mcore-models"});
  if (is_plain && job.accept_switch({"post-norm"})) {
    job.claims.notes.emplace_back("--post-norm has no effect without --spec gemma2_spec or grok_spec");
  }
  job.imply("model.output_norms", "post-norm", has_four, true);
  const Spellings offset = job.dialect == Dialect::mindspeed
                               ? Spellings{"add-rmsnorm-offset"}
                               : Spellings{"apply-layernorm-1p", "layernorm-zero-centered-gamma"};
  if (job.accept_switch(offset)) job.imply("model.zero_centred_norms", offset.front(), true, true);
  return has_four;
}

void write_spec(OptionWriter& w) {
  const std::string needed = mindspeed_spec(w.scenario.model);
  const std::string present = spec_name(w.value_of("spec"));
  const bool suffices = present.empty() ? !w.npu : is_plain_spec(present) && (needed.empty() || needed == "qwen3");
  if (suffices || w.leaves_out("spec")) return w.keep("spec");
  if (w.npu && !needed.empty()) w.add("spec", spec_value(needed));
}

void write_mixer(OptionWriter& w) {
  const ModelShape& model = w.scenario.model;
  write_spec(w);
  w.add_if(model.qk_norm || model.latent, "qk-layernorm");
  w.add_if(model.attention_gate, w.npu ? "no-enable-linear-qkv" : "attention-output-gate");
  w.add_if(model.output_norms, "post-norm");
  w.add_if(model.experts > 0 && model.shared_gate, w.npu ? "shared-expert-gate" : "moe-shared-expert-gate");
  if (model.sinks) w.add("softmax-type", "learnable");
  if (!model.latent) return;
  w.add_if(true, "multi-latent-attention");
  if (model.latent->q_rank > 0) w.add("q-lora-rank", model.latent->q_rank);
  w.add("kv-lora-rank", model.latent->kv_rank);
  w.add("qk-head-dim", model.latent->plain_dim);
  w.add("qk-pos-emb-head-dim", model.latent->rope_dim);
  w.add("v-head-dim", model.latent->value_dim);
}

void write_norm_offset(OptionWriter& w) {
  w.add_if(w.scenario.model.zero_centred_norms, w.npu ? "add-rmsnorm-offset" : "apply-layernorm-1p");
}

void write_window(OptionWriter& w) {
  const ModelShape& model = w.scenario.model;
  if (!has_layers_of(model, LayerType::sliding)) return;
  if (!w.npu) return w.add("window-size", fmt::format("{},0", model.window - 1));
  w.add(has_layers_of(model, LayerType::full) ? "interleave-sliding-window" : "sliding-window", model.window);
}

std::string frequency_text(const Marks& marks) {
  return interval_of(marks) > 0 ? std::to_string(interval_of(marks)) : marks_text(marks);
}

void write_layer_types(OptionWriter& w) {
  const ModelShape& model = w.scenario.model;
  if (!w.value_of("window-size").empty() && has_layers_of(model, LayerType::full)) {
    w.add("window-attn-skip-freq", frequency_text(layers_of_type(model, LayerType::sliding)));
  }
  if (!has_layers_of(model, LayerType::linear)) return;
  const DeltaNet net = model.delta_net.value_or(DeltaNet());
  if (!w.npu) w.add("experimental-attention-variant", "gated_delta_net");
  w.add(w.npu ? "full-attention-interval" : "linear-attention-freq",
        frequency_text(layers_of_type(model, LayerType::linear)));
  w.add("linear-num-key-heads", net.key_heads);
  w.add("linear-num-value-heads", net.value_heads);
  w.add("linear-key-head-dim", net.key_dim);
  w.add("linear-value-head-dim", net.value_dim);
  w.add(w.npu ? "mamba-d-conv" : "linear-conv-kernel-dim", net.taps);
  if (!w.npu) return;
  w.add_if(true, "use-triton-gdn");
  constexpr int kChunk = 64;  // as in its own Qwen3-Next scripts; the default is Mamba's
  w.add("mamba-chunk-size", kChunk);
}

}  // namespace

void read_megatron_mixers(MegatronJob& job) {
  const std::string spec = job.own_spec();
  if (is_plain_spec(spec) || is_one_of(spec, {"gemma2", "grok", "minimax", "qwen2_moe", "qwen3_next"})) {
    job.accept_switch({"spec"});
  }
  read_latent(job);
  read_attention(job);
  read_layer_types(job, read_norms(job));
}

GroupWriters mixer_writers() {
  return {{"model.qk_norm"_key, write_mixer},
          {"model.zero_centred_norms"_key, write_norm_offset},
          {"model.window"_key, write_window},
          {"model.layer_types"_key, write_layer_types}};
}

std::string spec_value(const std::string& name) {
  return fmt::format("mindspeed_llm.tasks.models.spec.{}_spec layer_spec", name);
}

std::string spec_name(const std::string& value) {
  const Names words = listed_words(value);
  const std::string module = words.empty() ? "" : words.front().substr(words.front().rfind('.') + 1);
  const std::string name = boost::erase_last_copy(module, "_spec");
  return boost::join(words, " ") == spec_value(name) ? name : "";
}

std::string mindspeed_spec(const ModelShape& model) {
  if (model.latent) return "deepseek";
  if (model.attention_gate) return "qwen3_next";
  if (model.output_norms) return "gemma2";
  if (model.qk_norm_spans_heads) return "minimax";
  if (model.shared_gate) return "qwen2_moe";
  return model.qk_norm ? "qwen3" : "";
}

}  // namespace shardlab::frameworks
