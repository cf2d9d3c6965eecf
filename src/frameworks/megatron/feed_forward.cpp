// Reads and writes the shapes of the MLP and the experts, and which layers have which.
#include "frameworks/megatron/layer_patterns.h"
#include "scenario/loading/unknown.h"

namespace shardlab::frameworks {
namespace {

/// Of a dense MLP. It may be an unknown.
std::optional<Value> mlp_width(MegatronJob& job) {
  if (auto width = job.find({"ffn-hidden-size"})) return width;
  auto hidden = job.find({"hidden-size"});
  if (!hidden || is_unknown(hidden->scalar)) return hidden;
  const int64_t wide = 4 * hidden->integer(1, 1 << 18);
  return Claims::with_text(job.place("ffn-hidden-size"), job.has({"swiglu"}) ? wide * 2 / 3 / 64 * 64 : wide);
}

/// Megatron's --quick-geglu is gpt-oss's SwiGLU only with that model's offset, and a limit.
void read_activation(MegatronJob& job) {
  for (const char* name : {"gelu-tanh", "geglu"}) {
    if (job.has({name})) return job.imply("model.activation", name, "gelu_tanh", true);
  }
  if (!job.has({"quick-geglu"}) || job.has({"swiglu"}) || job.number({"glu-linear-offset"}, 0) != 1) return;
  if (const auto limit = job.accept({"activation-func-clamp-value"})) {
    job.accept_switch({"quick-geglu", "glu-linear-offset"});
    job.claims.add("model.swiglu_limit", *limit);
  }
}

/// MindSpeed's own layers follow --moe-layer-freq only beside --first-k-dense-replace: transformer_block.py.
void read_dense_layers(MegatronJob& job) {
  const auto first = job.known({"first-k-dense-replace"});
  const int64_t dense_first = first ? first->integer(-1, kMaxLayers) : 0;
  const auto frequency = dense_first == 0 && !job.own_spec().empty() ? std::nullopt : job.known({"moe-layer-freq"});
  const std::optional<Marks> listed = frequency ? read_marks(job, *frequency) : std::nullopt;
  const int64_t every = frequency && !listed ? std::max<int64_t>(1, frequency->integer(-1, kMaxLayers)) : 1;
  std::vector<double> dense;
  if (dense_first > 0 || listed || every > 1) {
    double layer = 0;
    for (const int64_t number : layer_numbers(job)) {
      if (number < dense_first || (listed ? !(*listed)[number] : number % every != 0)) dense.push_back(layer);
      ++layer;
    }
  }
  const char* name = dense_first > 0 ? "first-k-dense-replace" : "moe-layer-freq";
  if (dense.empty()) return job.imply("model.dense_layers", name, 0, true);
  job.claims.add("model.dense_layers", Claims::with_numbers(job.place(name), dense));
  if (const auto width = mlp_width(job)) job.claims.add("model.dense_ffn", *width);
}

void read_shared_expert(MegatronJob& job, const std::optional<Value>& expert_width) {
  constexpr std::string_view kWidth = "moe-shared-expert-intermediate-size";
  const auto count = job.known({"n-shared-experts"});
  if (const auto width = job.find({kWidth})) {
    job.claims.add("model.shared_ffn", *width);
  } else if (count && expert_width) {
    if (is_unknown(expert_width->scalar)) ask_for(*expert_width);
    job.claims.add("model.shared_ffn", *count, count->integer(0, 1 << 20) * expert_width->integer(1, 1 << 20));
  } else {
    job.imply("model.shared_ffn", kWidth, 0, true);
  }
  if (job.claims.find("model.shared_ffn")->setting.scalar == "0") return;
  const char* gate = job.dialect == Dialect::mindspeed ? "shared-expert-gate" : "moe-shared-expert-gate";
  job.imply("model.shared_gate", gate, job.has({gate}), true);
}

void write_mlp(OptionWriter& w) {
  const ModelShape& model = w.scenario.model;
  const bool has_dense = model.experts > 0 && !model.dense_layers.empty();
  const bool sizes_experts = has_dense || (model.experts > 0 && w.has("moe-ffn-hidden-size"));
  if (has_dense) w.add("ffn-hidden-size", model.dense_ffn);
  w.add(sizes_experts ? "moe-ffn-hidden-size" : "ffn-hidden-size", model.ffn);
  if (model.experts == 0) return;
  w.add("num-experts", model.experts);
  w.add("moe-router-topk", model.top_k);
  if (model.shared_ffn > 0) w.add("moe-shared-expert-intermediate-size", model.shared_ffn);
}

void write_dense_layers(OptionWriter& w) {
  const ModelShape& model = w.scenario.model;
  if (model.experts == 0 || model.dense_layers.empty()) return;
  if (w.npu) {
    w.add("first-k-dense-replace",
          layer_numbers(w).at(std::min<int64_t>(model.dense_layers.back(), model.layers - 1)) + 1);
    return w.add("moe-layer-freq", 1);
  }
  Marks marks(model.layers);
  for (int64_t layer = 0; layer < model.layers; ++layer) marks[layer] = model.has_experts_in(layer);
  w.add("moe-layer-freq", marks_text(marks));
}

}  // namespace

void read_megatron_feed_forward(MegatronJob& job) {
  if (job.is_gated()) read_activation(job);
  const auto experts = job.known({"num-experts"});
  // Megatron-DeepSpeed writes a dense model as one expert, and Megatron may write it as none.
  const bool has_experts = experts && job.is_above_one("num-experts");
  std::optional<Value> width = has_experts ? job.find({"moe-ffn-hidden-size", "moe-intermediate-size"}) : std::nullopt;
  if (!width) width = mlp_width(job);
  if (width) job.claims.add("model.ffn", *width);
  if (!has_experts) return job.imply("model.experts", "num-experts", 0, true);
  job.claims.add("model.experts", *experts);
  job.take("model.top_k", {"moe-router-topk", "topk"}, "2");
  read_dense_layers(job);
  read_shared_expert(job, width);
}

GroupWriters feed_forward_writers() {
  return {{"model.ffn"_key, write_mlp}, {"model.dense_layers"_key, write_dense_layers}};
}

}  // namespace shardlab::frameworks
