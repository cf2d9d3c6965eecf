#include "model/pretrained.h"

#include <boost/algorithm/string/replace.hpp>
#include <cmath>
#include <numeric>

#include "frameworks/load.h"
#include "scenario/files/adapter_weights.h"
#include "support.h"

namespace shardlab::test {
namespace {

using ::testing::ElementsAre;

template <typename T>
std::string bytes_of(const std::vector<T>& values) {
  std::string bytes(values.size() * sizeof(T), '\0');
  std::memcpy(bytes.data(), values.data(), bytes.size());
  return bytes;
}

struct Tensor {
  std::string shape;
  std::string bytes;
  std::string dtype = "F32";
};
using Tensors = std::map<std::string, Tensor>;

/// 0, 1, 2, ... in storage order.
Tensor counting(int64_t rows, int64_t cols = 0) {
  std::vector<float> values(rows * std::max<int64_t>(cols, 1));
  std::iota(values.begin(), values.end(), 0.0F);
  return {cols == 0 ? fmt::format("[{}]", rows) : fmt::format("[{},{}]", rows, cols), bytes_of(values)};
}

std::string with_length(const std::string& header) { return bytes_of<std::uint64_t>({header.size()}) + header; }

std::string serialize(const Tensors& tensors) {
  std::string header = R"({"__metadata__":{"format":"pt"})";
  std::string data;
  for (const auto& [name, tensor] : tensors) {
    header += fmt::format(R"(,"{}":{{"dtype":"{}","shape":{},"data_offsets":[{},{}]}})", name, tensor.dtype,
                          tensor.shape, data.size(), data.size() + tensor.bytes.size());
    data += tensor.bytes;
  }
  return with_length(header + "}") + data;
}

class Gpt2Folder : public ::testing::Test {
 protected:
  Gpt2Folder() {
    model_.weights_folder = folder_.path();
    for (const auto& [name, in, out] : {std::tuple<std::string, int, int>{"h.0.attn.c_attn", 4, 12},
                                        {"h.0.attn.c_proj", 4, 4},
                                        {"h.0.mlp.c_fc", 4, 16},
                                        {"h.0.mlp.c_proj", 16, 4}}) {
      tensors_[name + ".weight"] = counting(in, out);
      tensors_[name + ".bias"] = counting(out);
    }
    for (const std::string name : {"h.0.ln_1", "h.0.ln_2", "ln_f"}) {
      tensors_[name + ".weight"] = tensors_[name + ".bias"] = counting(4);
    }
  }

  PretrainedWeights open(const std::string& file) {
    folder_.write("model.safetensors", file);
    return PretrainedWeights(model_);
  }

  std::string refusal_for(const std::string& file) {
    return refusal_of([&] { open(file); });
  }

  std::string refusal_with(const std::string& name, const Tensor& tensor) {
    Tensors changed = tensors_;
    changed[name] = tensor;
    return refusal_for(serialize(changed));
  }

  PretrainedWeights open_index(const std::string& embedding_file) {
    folder_.write(
        "model.safetensors.index.json",
        fmt::format(R"({{"weight_map": {{"wte.weight": "{}", "wpe.weight": "2.safetensors"}}}})", embedding_file));
    return PretrainedWeights(model_);
  }

  ScratchFolder folder_;
  ModelShape model_ =
      parse_scenario("model: {arch: gpt, layers: 1, hidden: 4, heads: 2, vocab: 5, positions: 3}").model;
  Tensors tensors_ = {{"wte.weight", counting(5, 4)}, {"wpe.weight", counting(3, 4)}};
};

TEST_F(Gpt2Folder, SplitsAndTransposesConv1d) {
  tensors_["h.0.attn.bias"] = {"[1,1,3,3]", std::string(9, '\1'), "BOOL"};
  for (const std::string prefix : {"", "transformer."}) {
    Tensors named;
    for (const auto& [name, tensor] : tensors_) named[prefix + name] = tensor;
    const PretrainedWeights weights = open(serialize(named));
    // k[out, in] is c_attn[in, 4 + out], whose value is 12 in + 4 + out.
    EXPECT_THAT(weights.read("layers.0.k.weight", {1, 2, 2, 2}), ElementsAre(29, 41, 30, 42));
    EXPECT_THAT(weights.read("layers.0.v.bias", {1, 3, 0, 1}), ElementsAre(9, 10, 11));
    EXPECT_THAT(weights.read("layers.0.down.weight", {3, 1, 14, 2}), ElementsAre(59, 63));
    EXPECT_THAT(weights.read("embed.weight", {4, 1, 1, 2}), ElementsAre(17, 18));
    EXPECT_THROW(std::ignore = weights.read("layers.0.k.weight", {3, 2, 0, 4}), std::logic_error);
    EXPECT_THROW(std::ignore = weights.read("layers.0.gate.weight", {}), std::logic_error);
  }
}

TEST_F(Gpt2Folder, WidensHalfPrecisionExactly) {
  tensors_["ln_f.weight"] = {"[4]", bytes_of<std::uint16_t>({0x3c00, 0xfbff, 0x0001, 0x7c00}), "F16"};
  tensors_["ln_f.bias"] = {"[4]", bytes_of<std::uint16_t>({0x3f80, 0xc020, 0x0080, 0}), "BF16"};
  const PretrainedWeights weights = open(serialize(tensors_));
  EXPECT_THAT(weights.read("final_norm.weight", {0, 4, 0, 1}), ElementsAre(1, -65504, 0x1p-24F, INFINITY));
  EXPECT_THAT(weights.read("final_norm.bias", {0, 4, 0, 1}), ElementsAre(1, -2.5F, 0x1p-126F, 0));
}

TEST_F(Gpt2Folder, ATiedHeadMayBeStoredBesideTheEmbeddingOrInItsPlace) {
  EXPECT_EQ(refusal_with("lm_head.weight", counting(5, 4)), "accepted");
  EXPECT_THAT(refusal_with("lm_head.weight", {"[5,4]", std::string(80, '\0')}), HasSubstr("tie_word_embeddings"));
  tensors_.erase("wte.weight");
  EXPECT_EQ(refusal_with("lm_head.weight", counting(5, 4)), "accepted");
}

TEST_F(Gpt2Folder, RefusesTensorsOfAnotherModel) {
  EXPECT_THAT(refusal_with("wpe.weight", counting(4, 3)), HasSubstr("[4, 3], but config.json calls for [3, 4]"));
  EXPECT_THAT(refusal_with("h.1.ln_1.weight", counting(4)), HasSubstr("h.1.ln_1.weight, which is no part"));
  EXPECT_THAT(refusal_with("ln_f.bias", {"[4]", "abcd", "I8"}), HasSubstr("expected F32, F16 or BF16"));
  tensors_.erase("ln_f.bias");
  EXPECT_THAT(refusal_for(serialize(tensors_)), HasSubstr("lack ln_f.bias"));
}

TEST_F(Gpt2Folder, RefusesEveryTruncation) {
  const std::string file = serialize(tensors_);
  for (std::size_t size = 1; size < file.size(); size += 7) {
    EXPECT_THAT(refusal_for(file.substr(0, size)), HasSubstr("truncated")) << size;
  }
}

TEST_F(Gpt2Folder, RefusesHeadersThatLie) {
  EXPECT_THAT(refusal_with("ln_f.bias", {"[4]", "abcd"}), HasSubstr("has 4 bytes, but its shape and dtype need 16"));
  EXPECT_THAT(refusal_with("ln_f.bias", {"[4294967296,4294967296]", ""}), HasSubstr("has 0 bytes"));
  EXPECT_THAT(refusal_with("ln_f.bias", {"[-4]", ""}), HasSubstr("a list of sizes"));
  EXPECT_THAT(refusal_for(boost::replace_first_copy(serialize(tensors_), "[0,48]", "[4,52]")), HasSubstr("overlap"));
  EXPECT_THAT(refusal_for(serialize(tensors_) + "more"), HasSubstr("gap"));
  EXPECT_THAT(refusal_for(std::string(64, '\xff')), HasSubstr("header runs past"));
  EXPECT_THAT(refusal_for(with_length("[1]")), HasSubstr("not a safetensors header"));
  EXPECT_THAT(refusal_for(with_length(std::string(100'000, '['))), HasSubstr("nested"));
  EXPECT_THAT(refusal_for("version https://git-lfs.github.com/spec/v1\n"), HasSubstr("git lfs pull"));
}

TEST_F(Gpt2Folder, FollowsAnIndexOnlyWithinTheFolder) {
  const std::string first = folder_.write("1.safetensors", serialize({{"wte.weight", counting(5, 4)}}));
  tensors_.erase("wte.weight");
  folder_.write("2.safetensors", serialize(tensors_));
  EXPECT_THAT(refusal_of([&] { return PretrainedWeights(model_); }),
              HasSubstr("several with model.safetensors.index.json"));
  EXPECT_THAT(open_index("1.safetensors").read("embed.weight", {1, 1, 0, 2}), ElementsAre(4, 5));
  EXPECT_THAT(refusal_of([&] { open_index(first); }), HasSubstr("outside the folder"));
  EXPECT_THAT(refusal_of([&] { open_index("a/../../1.safetensors"); }), HasSubstr("outside the folder"));
  EXPECT_THAT(refusal_of([&] { open_index("3.safetensors"); }), HasSubstr("3.safetensors: cannot be read"));
  EXPECT_THAT(refusal_of([&] { open_index("2.safetensors"); }), HasSubstr("does not hold"));
}

TEST(Pretrained, ReferenceFoldersHoldExactlyTheirConfigsParameters) {
  for (const char* name : {"tests/reference/llama", "tests/reference/gpt2"}) {
    const ModelShape model = load_scenario("", {"model=" + in_source(name).string()}).model;
    int64_t stored = 0;
    for (const auto& [key, tensor] : open_safetensors(model.weights_folder)) {
      stored += std::accumulate(tensor.shape.begin(), tensor.shape.end(), int64_t{1}, std::multiplies());
    }
    EXPECT_EQ(stored, parameter_count(model));
    const PretrainedWeights weights(model);
    const std::vector<float> whole = weights.read("layers.3.up.weight", {0, model.ffn, 0, model.hidden});
    EXPECT_THAT(weights.read("layers.3.up.weight", {7, 2, 5, 1}),
                ElementsAre(whole[7 * model.hidden + 5], whole[8 * model.hidden + 5]));
  }
}

ModelShape reference_model(const std::string& name) {
  return load_scenario("", {"model=" + in_source("tests/reference/" + name).string()}).model;
}

std::vector<float> values_of(const StoredTensor& tensor) {
  std::vector<float> values(tensor.shape[0] * tensor.shape[1]);
  tensor.read(0, 1, values);
  return values;
}

TEST(Pretrained, ReadsExpertsStoredOneByOne) {
  for (const auto& [name, block, up] :
       {std::array<std::string, 3>{"mixtral", "block_sparse_moe", "w3"}, {"qwen3_moe", "mlp", "up_proj"}}) {
    const ModelShape model = reference_model(name);
    const StoredTensors stored = open_safetensors(model.weights_folder);
    const PretrainedWeights weights(model);
    EXPECT_EQ(weights.read("layers.1.router.weight", {0, model.experts, 0, model.hidden}),
              values_of(stored.at(fmt::format("model.layers.1.{}.gate.weight", block))));
    EXPECT_EQ(weights.read("layers.1.experts.2.up.weight", {0, model.ffn, 0, model.hidden}),
              values_of(stored.at(fmt::format("model.layers.1.{}.experts.2.{}.weight", block, up))));
  }
}

TEST(Pretrained, ReadsFusedExperts) {
  ModelShape model =
      parse_scenario("model: {layers: 1, hidden: 2, heads: 1, ffn: 3, vocab: 2, experts: 2, tied: true}").model;
  Tensors tensors = {{"embed_tokens.weight", counting(2, 2)},
                     {"layers.0.mlp.gate.weight", counting(2, 2)},
                     {"layers.0.mlp.experts.gate_up_proj", {"[2,6,2]", counting(24).bytes}},
                     {"layers.0.mlp.experts.down_proj", {"[2,2,3]", counting(12).bytes}}};
  for (const char part : {'q', 'k', 'v', 'o'})
    tensors[fmt::format("layers.0.self_attn.{}_proj.weight", part)] = counting(2, 2);
  for (const std::string norm : {"norm", "layers.0.input_layernorm", "layers.0.post_attention_layernorm"}) {
    tensors[norm + ".weight"] = counting(2);
  }
  ScratchFolder folder;
  folder.write("model.safetensors", serialize(tensors));
  model.weights_folder = folder.path();
  const PretrainedWeights weights(model);
  // An expert's gate rows come before its up rows.
  EXPECT_THAT(weights.read("layers.0.experts.0.up.weight", {0, 1, 0, 2}), ElementsAre(6, 7));
  EXPECT_THAT(weights.read("layers.0.experts.1.gate.weight", {2, 1, 0, 2}), ElementsAre(16, 17));
  EXPECT_THAT(weights.read("layers.0.experts.1.down.weight", {1, 1, 1, 2}), ElementsAre(10, 11));
}

class AdapterFolder : public ::testing::Test {
 protected:
  static constexpr const char* kModule = "base_model.model.model.layers.1.self_attn.v_proj";

  /// Of a model whose v is 4 x 8, with an adapter on the second of its two layers.
  Scenario load(const std::string& more = "", const std::string& setting = "train.freeze=layers 0") {
    folder_.write("adapter_config.json", fmt::format(R"({{"peft_type": "LORA", "r": 2, "lora_alpha": 6, {}
        "target_modules": ["v_proj"], "layers_to_transform": [1], "use_dora": false, "rank_pattern": {{}}}})",
                                                     more));
    folder_.write("adapter_model.safetensors", serialize(tensors_));
    return parse_scenario("model: {layers: 2, hidden: 8, heads: 2, kv_heads: 1}",
                          {"train.lora.from=" + folder_.path().string(), setting});
  }

  std::string refusal_of_weights() {
    return refusal_of([&] { std::ignore = AdapterWeights(load()); });
  }

  Tensors& tensors() { return tensors_; }

 private:
  ScratchFolder folder_;
  Tensors tensors_ = {{fmt::format("{}.lora_A.weight", kModule), counting(2, 8)},
                      {fmt::format("{}.lora_B.weight", kModule), counting(4, 2)}};
};

TEST_F(AdapterFolder, SetsTheKeysAndGivesItsTensorsOurNames) {
  const Scenario scenario = load();
  EXPECT_EQ(std::tuple(scenario.train.lora->rank, scenario.train.lora->alpha), std::tuple(2, 6));
  EXPECT_THAT(scenario.train.lora->targets, ElementsAre("v"));
  const AdapterWeights weights(scenario);
  EXPECT_THAT(weights.read("layers.1.v.lora_a.weight", {0, 2, 4, 2}), ElementsAre(4, 5, 12, 13));
  EXPECT_THAT(weights.read("layers.1.v.lora_b.weight", {3, 1, 0, 2}), ElementsAre(6, 7));
  EXPECT_FALSE(weights.holds("layers.0.v.lora_a.weight"));
}

TEST_F(AdapterFolder, RefusesWhatContradictsItAndOtherMethods) {
  EXPECT_THAT(refusal_of([&] { load("", "train.lora.rank=4"); }), HasSubstr("was made with 2"));
  EXPECT_THAT(refusal_of([&] { load("", "train.freeze=none"); }), HasSubstr("leaves out layer 0"));
  EXPECT_THAT(refusal_of([&] { load(R"("use_rslora": true,)"); }), HasSubstr("rsLoRA is not modelled"));
  EXPECT_THAT(refusal_of([&] { load(R"("init_lora_weights": "pissa",)"); }), HasSubstr("convert the adapter"));
}

TEST_F(AdapterFolder, RefusesTensorsOfAnotherModel) {
  const std::string name = fmt::format("{}.lora_B.weight", kModule);
  tensors()[name] = counting(8, 2);
  EXPECT_THAT(refusal_of([&] { load(); }), HasSubstr("has shape [8, 2], but the model and the rank call for [4, 2]"));
  tensors().erase(name);
  EXPECT_THAT(refusal_of([&] { load(); }), HasSubstr("lacks layers.1.self_attn.v_proj.lora_B.weight"));
  tensors()[name] = counting(4, 2);
  tensors()["base_model.model.visual.blocks.0.attn.qkv.lora_A.weight"] = counting(2, 8);
  EXPECT_NO_THROW(load());
  EXPECT_THAT(refusal_of_weights(), HasSubstr("a vision tower's"));
}

}  // namespace
}  // namespace shardlab::test
