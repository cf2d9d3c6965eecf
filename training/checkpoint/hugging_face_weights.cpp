#include "training/checkpoint/hugging_face_weights.h"

#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/split.hpp>

#include "core/errors.h"
#include "io/safetensors_writer.h"

namespace shardlab::checkpoint {
namespace {

using Spelling = std::map<std::string, std::string>;

/// Of each word between the dots of our names. Any other word is theirs too.
Spelling spelling_of(const ModelShape& model) {
  if (model.arch == Arch::gpt) {
    return {{"embed", "transformer.wte"},
            {"positions", "transformer.wpe"},
            {"final_norm", "transformer.ln_f"},
            {"head", "lm_head"},
            {"layers", "transformer.h"},
            {"attn_norm", "ln_1"},
            {"q", "attn.c_attn"},
            {"out", "attn.c_proj"},
            {"mlp_norm", "ln_2"},
            {"up", "mlp.c_fc"},
            {"down", "mlp.c_proj"}};
  }
  Spelling words = {
      {"embed", "model.embed_tokens"}, {"final_norm", "model.norm"},     {"head", "lm_head"},
      {"layers", "model.layers"},      {"attn_norm", "input_layernorm"}, {"q", "self_attn.q_proj"},
      {"k", "self_attn.k_proj"},       {"v", "self_attn.v_proj"},        {"q_norm", "self_attn.q_norm"},
      {"k_norm", "self_attn.k_norm"},  {"out", "self_attn.o_proj"},      {"mlp_norm", "post_attention_layernorm"}};
  if (model.experts == 0) {
    words.insert({{"gate", "mlp.gate_proj"}, {"up", "mlp.up_proj"}, {"down", "mlp.down_proj"}});
  } else if (model.qk_norm) {
    words.insert({{"router", "mlp.gate"},
                  {"experts", "mlp.experts"},
                  {"gate", "gate_proj"},
                  {"up", "up_proj"},
                  {"down", "down_proj"}});
  } else {
    words.insert({{"router", "block_sparse_moe.gate"},
                  {"experts", "block_sparse_moe.experts"},
                  {"gate", "w1"},
                  {"up", "w3"},
                  {"down", "w2"}});
  }
  return words;
}

std::string respell(const std::string& name, const Spelling& spelling) {
  std::vector<std::string> words;
  boost::split(words, name, boost::is_any_of("."));
  std::string theirs;
  for (const std::string& word : words) {
    const auto found = spelling.find(word);
    theirs += (theirs.empty() ? "" : ".") + (found == spelling.end() ? word : found->second);
  }
  return theirs;
}

/// GPT-2 has one projection for all three, which takes the place of q.
void stack_qkv(int64_t layers, WholeState& state) {
  for (int64_t layer = 0; layer < layers; ++layer) {
    for (const char* kind : {"weight", "bias"}) {
      WholeParameter& stacked = state.require(fmt::format("layers.{}.q.{}", layer, kind));
      const int64_t rows = stacked.rows;
      for (const char* part : {"k", "v"}) {
        const std::string name = fmt::format("layers.{}.{}.{}", layer, part, kind);
        const WholeParameter& next = state.require(name, rows, stacked.cols);
        stacked.rows += next.rows;
        stacked.weights.insert(stacked.weights.end(), next.weights.begin(), next.weights.end());
        state.parameters.erase(name);
      }
    }
  }
}

void transpose(WholeParameter& matrix) {
  std::vector<float> turned(matrix.weights.size());
  for (int64_t row = 0; row < matrix.rows; ++row) {
    for (int64_t col = 0; col < matrix.cols; ++col) {
      turned[col * matrix.rows + row] = matrix.weights[row * matrix.cols + col];
    }
  }
  matrix = {matrix.cols, matrix.rows, std::move(turned)};
}

bool is_vector(const std::string& name) { return name.ends_with(".bias") || name.ends_with("_norm.weight"); }

std::vector<int64_t> shape_of(const std::string& name, const WholeParameter& parameter) {
  return is_vector(name) ? std::vector{parameter.rows} : std::vector{parameter.rows, parameter.cols};
}

}  // namespace

void write_hugging_face_weights(const std::filesystem::path& path, const ModelShape& model, WholeState state) {
  const bool gpt = model.arch == Arch::gpt;
  if (gpt) stack_qkv(model.layers, state);
  const Spelling spelling = spelling_of(model);
  std::vector<NamedTensor> tensors;
  for (auto& [name, parameter] : state.parameters) {
    // GPT-2's Conv1D keeps its weight as [in, out].
    if (gpt && !is_vector(name) && name.starts_with("layers.")) transpose(parameter);
    tensors.push_back({respell(name, spelling), shape_of(name, parameter), parameter.weights});
  }
  write_safetensors(path, tensors);
}

void write_peft_weights(const std::filesystem::path& path, const ModelShape& model, const WholeState& state) {
  Spelling spelling = spelling_of(model);
  spelling.insert({{"lora_a", "lora_A"}, {"lora_b", "lora_B"}});
  std::vector<NamedTensor> tensors;
  const auto add = [&](const std::string& name, const WholeParameter& parameter) {
    tensors.push_back({"base_model.model." + respell(name, spelling), shape_of(name, parameter), parameter.weights});
  };
  for (const auto& [name, parameter] : state.parameters) {
    add(name, parameter);
    if (model.tied && name == "embed.weight") add("head.weight", parameter);  // peft saves each module's own copy
  }
  write_safetensors(path, tensors);
}

std::string hugging_face_name(const ModelShape& model, const std::string& name) {
  return respell(name, spelling_of(model));
}

}  // namespace shardlab::checkpoint
