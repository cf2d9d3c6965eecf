#include "model/family.h"

#include "frameworks/load.h"
#include "model/tensor_names.h"
#include "scenario/keys/keys.h"
#include "support.h"

namespace shardlab::test {
namespace {

Scenario from_sample(const std::string& name, const Names& settings = {}) {
  return load_scenario(in_source("tests/samples/hf/" + name + ".json").string(), settings);
}

Names stored_names(const ModelShape& model) {
  Names names;
  for (const CheckpointTensor& tensor : TensorNames(family_of(model)).tensors_of(model_of(model)))
    names.push_back(tensor.name);
  return names;
}

TEST(Families, EachMapsRealKeysAndNamesEveryTensorOfItsModel) {
  for (const Family* family : all_families()) {
    SCOPED_TRACE(family->name);
    std::string config = fmt::format(R"({{"model_type": "{}", "rope_parameters": {{}})", family->model_type());
    for (const Value& entry : family->entries("config")) {
      EXPECT_EQ(
          std::ranges::count_if(scenario_keys(), [&](const Key& key) { return key.path == "model." + entry.key; }), 1)
          << entry.key;
      if (const ConfigRow row(entry); row.is_required)
        config += fmt::format(R"(, "{}": {})", row.keys[0],
                              entry.key == "layers" || entry.key == "top_k" ? 4
                              : entry.key == "heads"                        ? 32
                                                                            : 128);
    }
    ScratchFolder folder;
    const ModelShape model = load_scenario(folder.write("config.json", config + "}")).model;
    EXPECT_EQ(model.family, family->name);
    for (const TensorNames& names : TensorNames::all_of(*family, model)) {
      int64_t stored = 0;
      for (const CheckpointTensor& tensor : names.tensors_of(model_of(model)))
        stored += tensor.parts[0].module == "selection_bias" ? 0 : tensor.rows() * std::max<int64_t>(1, tensor.cols);
      EXPECT_EQ(stored, parameter_count(model));
    }
  }
}

TEST(Families, PanguHasBiasesInAttentionAloneAndItsOwnCodeIsNoSurprise) {
  const Scenario pangu = from_sample("openPangu-Embedded-7B");
  EXPECT_THAT(stored_names(pangu.model), ::testing::IsSupersetOf({"model.layers.33.self_attn.k_proj.bias",
                                                                  "model.layers.33.self_attn.o_proj.bias"}));
  EXPECT_THAT(stored_names(pangu.model), ::testing::Not(::testing::Contains("model.layers.0.mlp.up_proj.bias")));
  EXPECT_THAT(pangu.notes, ::testing::IsEmpty());
}

TEST(Families, InternLm3SaysThatItsRopeIsNotStretched) {
  const Scenario internlm = from_sample("internlm3-8b-instruct");
  EXPECT_EQ(std::tuple(internlm.model.rope_theta, internlm.model.kv_heads), std::tuple(5e7, 2));
  EXPECT_THAT(internlm.notes, ::testing::ElementsAre(HasSubstr("not stretched past max_position_embeddings")));
}

TEST(Families, LoraTargetsGoByAnyFamilysNames) {
  const auto targets = [](const char* model, const std::string& names) {
    return from_sample(model, {"train.lora.targets=" + names}).train.lora->targets;
  };
  EXPECT_THAT(targets("openPangu-Embedded-7B", "[self_attn.q_proj, down_proj]"), ::testing::ElementsAre("down", "q"));
  EXPECT_THAT(targets("Mixtral-8x7B", "[w1, w2]"), ::testing::ElementsAre("down", "gate"));
  EXPECT_THAT(targets("GPT-2", "[c_proj]"), ::testing::ElementsAre("down", "out"));
  EXPECT_THAT(targets("GPT-2", "[mlp.c_proj, c_attn]"), ::testing::ElementsAre("down", "k", "q", "v"));
}

}  // namespace
}  // namespace shardlab::test
