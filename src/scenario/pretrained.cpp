#include "scenario/pretrained.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/errors.h"
#include "io/document.h"

namespace shardlab {
namespace {

/// A tensor that the files must hold, and the parameters that are stacked in it along the output dimension.
struct Expected {
  std::string stored_name;
  Names parts;
  int64_t rows = 0;  ///< of one part
  int64_t cols = 0;  ///< 0 for a vector
  bool transposed = false;
  int64_t experts = 0;  ///< the size of a leading dimension over which the parts are spread, if there is one

  [[nodiscard]] int64_t stacked_rows() const { return rows * std::ssize(parts); }
  [[nodiscard]] std::vector<int64_t> shape() const {
    if (cols == 0) return {stacked_rows()};
    if (experts > 0) return {experts, stacked_rows() / experts, cols};
    return transposed ? std::vector{cols, stacked_rows()} : std::vector{stacked_rows(), cols};
  }
};

enum class ExpertSpelling {
  mixtral,  ///< block_sparse_moe.experts.E.{w1,w3,w2}.weight
  qwen,     ///< mlp.experts.E.{gate,up,down}_proj.weight
  fused,    ///< mlp.experts.{gate_up,down}_proj, as transformers 5 holds them in memory
};

ExpertSpelling spelling_of(const StoredTensors& stored) {
  if (stored.contains("layers.0.block_sparse_moe.gate.weight")) return ExpertSpelling::mixtral;
  return stored.contains("layers.0.mlp.experts.gate_up_proj") ? ExpertSpelling::fused : ExpertSpelling::qwen;
}

class Layout {
 public:
  Layout(const ModelShape& model, ExpertSpelling spelling) : model_(model), spelling_(spelling) {
    const bool gpt = model.arch == Arch::gpt;
    add(gpt ? "wte" : "embed_tokens", {"embed"}, model.vocab, model.hidden, false);
    if (gpt) add("wpe", {"positions"}, model.positions, model.hidden, false);
    add(gpt ? "ln_f" : "norm", {"final_norm"}, model.hidden, 0, gpt);
    if (!model.tied) add("lm_head", {"head"}, model.vocab, model.hidden, false);
    transposed_ = gpt;  // GPT-2's Conv1D keeps its weight as [in, out]
    for (int64_t layer = 0; layer < model.layers; ++layer) {
      stored_prefix_ = fmt::format("{}.{}.", gpt ? "h" : "layers", layer);
      prefix_ = fmt::format("layers.{}.", layer);
      gpt ? add_gpt_layer() : add_llama_layer();
    }
  }

  [[nodiscard]] const std::vector<Expected>& tensors() const { return tensors_; }

 private:
  void add(const std::string& stored, const Names& parts, int64_t rows, int64_t cols, bool has_bias) {
    const auto named = [&](const std::string& suffix) {
      Names names;
      for (const std::string& part : parts) names.push_back(fmt::format("{}{}{}", prefix_, part, suffix));
      return names;
    };
    tensors_.push_back({stored_prefix_ + stored + ".weight", named(".weight"), rows, cols, transposed_ && cols > 0});
    if (has_bias) tensors_.push_back({stored_prefix_ + stored + ".bias", named(".bias"), rows});
  }

  void add_gpt_layer() {
    const int64_t hidden = model_.hidden;
    add("ln_1", {"attn_norm"}, hidden, 0, true);
    add("attn.c_attn", {"q", "k", "v"}, hidden, hidden, true);
    add("attn.c_proj", {"out"}, hidden, hidden, true);
    add("ln_2", {"mlp_norm"}, hidden, 0, true);
    add("mlp.c_fc", {"up"}, model_.ffn, hidden, true);
    add("mlp.c_proj", {"down"}, hidden, model_.ffn, true);
  }

  void add_llama_layer() {
    const int64_t hidden = model_.hidden;
    const int64_t q_width = model_.heads * model_.head_dim;
    const int64_t kv_width = model_.kv_heads * model_.head_dim;
    add("input_layernorm", {"attn_norm"}, hidden, 0, false);
    add("self_attn.q_proj", {"q"}, q_width, hidden, model_.qkv_bias);
    add("self_attn.k_proj", {"k"}, kv_width, hidden, model_.qkv_bias);
    add("self_attn.v_proj", {"v"}, kv_width, hidden, model_.qkv_bias);
    if (model_.qk_norm) {
      add("self_attn.q_norm", {"q_norm"}, model_.head_dim, 0, false);
      add("self_attn.k_norm", {"k_norm"}, model_.head_dim, 0, false);
    }
    add("self_attn.o_proj", {"out"}, hidden, q_width, model_.attention_out_bias);
    add("post_attention_layernorm", {"mlp_norm"}, hidden, 0, false);
    if (model_.experts > 0) return add_experts();
    add("mlp.gate_proj", {"gate"}, model_.ffn, hidden, model_.mlp_bias);
    add("mlp.up_proj", {"up"}, model_.ffn, hidden, model_.mlp_bias);
    add("mlp.down_proj", {"down"}, hidden, model_.ffn, model_.mlp_bias);
  }

  void add_experts() {
    const bool mixtral = spelling_ == ExpertSpelling::mixtral;
    const std::string block = mixtral ? "block_sparse_moe" : "mlp";
    add(block + ".gate", {"router"}, model_.experts, model_.hidden, false);
    if (spelling_ == ExpertSpelling::fused) {
      add_fused("gate_up_proj", {"gate", "up"}, model_.ffn, model_.hidden);
      return add_fused("down_proj", {"down"}, model_.hidden, model_.ffn);
    }
    for (int64_t expert = 0; expert < model_.experts; ++expert) {
      const std::string ours = fmt::format("experts.{}.", expert);
      const std::string theirs = fmt::format("{}.{}", block, ours);
      add(theirs + (mixtral ? "w1" : "gate_proj"), {ours + "gate"}, model_.ffn, model_.hidden, false);
      add(theirs + (mixtral ? "w3" : "up_proj"), {ours + "up"}, model_.ffn, model_.hidden, false);
      add(theirs + (mixtral ? "w2" : "down_proj"), {ours + "down"}, model_.hidden, model_.ffn, false);
    }
  }

  void add_fused(const std::string& stored, const Names& parts, int64_t rows, int64_t cols) {
    Names names;
    for (int64_t expert = 0; expert < model_.experts; ++expert) {
      for (const std::string& part : parts)
        names.push_back(fmt::format("{}experts.{}.{}.weight", prefix_, expert, part));
    }
    tensors_.push_back({stored_prefix_ + "mlp.experts." + stored, names, rows, cols, false, model_.experts});
  }

  const ModelShape& model_;
  ExpertSpelling spelling_;
  std::string stored_prefix_;
  std::string prefix_;
  bool transposed_ = false;
  std::vector<Expected> tensors_;
};

/// The parameters, named as the bare model names them. Older files also hold masks and rotary frequencies.
StoredTensors open_parameters(const ModelShape& model) {
  const std::string wrapper = model.arch == Arch::gpt ? "transformer." : "model.";
  StoredTensors parameters;
  for (auto& [name, tensor] : open_safetensors(model.weights_folder)) {
    if (name.ends_with(".attn.bias") || name.ends_with(".attn.masked_bias") || name.ends_with(".inv_freq")) continue;
    if (!parameters.emplace(name.starts_with(wrapper) ? name.substr(wrapper.size()) : name, tensor).second) {
      refuse("{}: holds {} twice, with and without its prefix", tensor.file_name, printable(name));
    }
  }
  // Of two tied tensors, a file may keep either.
  const std::string embedding = model.arch == Arch::gpt ? "wte.weight" : "embed_tokens.weight";
  if (const auto head = parameters.find("lm_head.weight"); model.tied && head != parameters.end()) {
    parameters.emplace(embedding, head->second);
  }
  return parameters;
}

StoredTensor take(StoredTensors& stored, const Expected& expected, const ModelShape& model) {
  auto entry = stored.extract(expected.stored_name);
  if (entry.empty()) {
    refuse("{}: the safetensors lack {}, which config.json calls for", printable(model.weights_folder.string()),
           expected.stored_name);
  }
  const StoredTensor& tensor = entry.mapped();
  if (!tensor.is_readable()) {
    refuse("{}: {} is {}; expected F32, F16 or BF16", tensor.file_name, expected.stored_name, printable(tensor.dtype));
  }
  if (tensor.shape != expected.shape()) {
    refuse("{}: {} has shape [{}], but config.json calls for [{}]", tensor.file_name, expected.stored_name,
           printable(fmt::format("{}", fmt::join(tensor.shape, ", "))), fmt::join(expected.shape(), ", "));
  }
  return tensor;
}

}  // namespace

PretrainedWeights::PretrainedWeights(const ModelShape& model) {
  StoredTensors stored = open_parameters(model);
  const Layout layout(model, spelling_of(stored));
  for (const Expected& expected : layout.tensors()) {
    Parameter parameter{take(stored, expected, model), expected.rows, std::max<int64_t>(expected.cols, 1)};
    parameter.row_stride = expected.transposed ? 1 : parameter.cols;
    parameter.col_stride = expected.transposed ? expected.stacked_rows() : 1;
    for (const std::string& part : expected.parts) {
      parameters_.emplace(part, parameter);
      parameter.first += parameter.rows * parameter.row_stride;
    }
  }
  if (const auto head = stored.extract("lm_head.weight");
      !head.empty() && head.mapped().bytes != parameters_.at("embed.weight").tensor.bytes) {
    refuse(
        "{}: lm_head.weight differs from the embedding that config.json ties it to; set tie_word_embeddings to false",
        head.mapped().file_name);
  }
  if (!stored.empty()) {
    refuse("{}: holds {}, which is no part of the model in config.json", stored.begin()->second.file_name,
           printable(stored.begin()->first));
  }
}

std::vector<float> PretrainedWeights::read(const std::string& name, const Region& region) const {
  const auto entry = parameters_.find(name);
  ensure(entry != parameters_.end(), "the pretrained model has no parameter {}", name);
  const Parameter& parameter = entry->second;
  ensure(std::min({region.first_row, region.rows, region.first_col, region.cols}) >= 0 &&
             region.first_row + region.rows <= parameter.rows && region.first_col + region.cols <= parameter.cols,
         "{} x {} at ({}, {}) is outside {}, which is {} x {}", region.rows, region.cols, region.first_row,
         region.first_col, name, parameter.rows, parameter.cols);
  std::vector<float> values(region.rows * region.cols);
  for (int64_t row = 0; row < region.rows; ++row) {
    parameter.tensor.read(
        parameter.first + (region.first_row + row) * parameter.row_stride + region.first_col * parameter.col_stride,
        parameter.col_stride, std::span(values).subspan(row * region.cols, region.cols));
  }
  return values;
}

}  // namespace shardlab
