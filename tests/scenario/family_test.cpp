#include "model/family.h"

#include "frameworks/load.h"
#include "model/tensor_names.h"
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
