// The presets, the shipped scenarios and the manual.
#include "core/shipped.h"

#include "frameworks/load.h"
#include "model/tensor_names.h"
#include "scenario/keys/keys.h"
#include "scenario/rules/rules.h"
#include "support.h"

namespace shardlab::test {
namespace {

/// A router's selection bias is stored, but is no parameter.
int64_t count_of(const std::string& name) {
  const ModelShape model = load_scenario("", {"model=" + name}).model;
  int64_t count = 0;
  for (const CheckpointTensor& tensor : TensorNames(family_of(model), model).tensors_of(model_of(model))) {
    for (const CheckpointTensor::Part& part : tensor.parts) {
      if (part.module != "selection_bias") count += part.rows * std::max<int64_t>(1, tensor.cols);
    }
  }
  return count;
}

TEST(Presets, HaveThePublishedParameterCounts) {
  // The totals of the released checkpoints, with tied weights once. Those of InternVL3 38B and 78B are from their
  // InternVL2.5 forerunners, which have the same shapes.
  const std::map<std::string, int64_t> exact = {{"gpt2", 124'439'808},
                                                {"gpt2-medium", 354'823'168},
                                                {"gpt2-large", 774'030'080},
                                                {"gpt2-xl", 1'557'611'200},
                                                {"llama-2-7b", 6'738'415'616},
                                                {"llama-2-13b", 13'015'864'320},
                                                {"llama-2-70b", 68'976'648'192},
                                                {"llama-3-8b", 8'030'261'248},
                                                {"llama-3-70b", 70'553'706'496},
                                                {"llama-3.1-8b", 8'030'261'248},
                                                {"llama-3.1-70b", 70'553'706'496},
                                                {"llama-3.1-405b", 405'853'388'800},
                                                {"llama-3.2-1b", 1'235'814'400},
                                                {"llama-3.2-3b", 3'212'749'824},
                                                {"qwen2.5-0.5b", 494'032'768},
                                                {"qwen2.5-1.5b", 1'543'714'304},
                                                {"qwen2.5-3b", 3'085'938'688},
                                                {"qwen2.5-7b", 7'615'616'512},
                                                {"qwen2.5-14b", 14'770'033'664},
                                                {"qwen2.5-32b", 32'763'876'352},
                                                {"qwen2.5-72b", 72'706'203'648},
                                                {"qwen2-72b", 72'706'203'648},
                                                {"qwen2.5-vl-3b", 3'754'622'976},
                                                {"qwen2.5-vl-7b", 8'292'166'656},
                                                {"qwen2.5-vl-32b", 33'452'718'336},
                                                {"qwen2.5-vl-72b", 73'410'777'344},
                                                {"internvl3-2b", 2'088'957'440},
                                                {"internvl3-8b", 7'944'373'760},
                                                {"internvl3-38b", 38'388'164'992},
                                                {"internvl3-78b", 78'408'318'336},
                                                {"qwen3-0.6b", 596'049'920},
                                                {"qwen3-1.7b", 1'720'574'976},
                                                {"qwen3-4b", 4'022'468'096},
                                                {"qwen3-8b", 8'190'735'360},
                                                {"qwen3-14b", 14'768'307'200},
                                                {"qwen3-32b", 32'762'123'264},
                                                {"mixtral-8x7b", 46'702'792'704},
                                                {"mixtral-8x22b", 140'620'634'112},
                                                {"qwen3-30b-a3b", 30'532'122'624},
                                                {"qwen3-235b-a22b", 235'093'634'560}};
  // Built by transformers 5.27.1 from each model's config, with no layers of multi-token prediction.
  const std::map<std::string, int64_t> built = {{"deepseek-v2", 235'741'434'880},
                                                {"deepseek-v2-lite", 15'706'484'224},
                                                {"deepseek-v3", 671'026'404'352},
                                                {"gemma-2-27b", 27'227'128'320},
                                                {"gemma-2-2b", 2'614'341'888},
                                                {"gemma-2-9b", 9'241'705'984},
                                                {"gemma-3-12b-text", 11'766'034'176},
                                                {"gemma-3-1b", 999'885'952},
                                                {"gemma-3-27b-text", 27'009'346'304},
                                                {"gemma-3-4b-text", 3'880'263'168},
                                                {"glm-4-9b-0414", 9'400'279'040},
                                                {"glm-4.5", 352'797'814'784},
                                                {"glm-4.5-air", 106'852'245'504},
                                                {"gpt-oss-120b", 116'829'156'672},
                                                {"gpt-oss-20b", 20'914'757'184},
                                                {"internvl2-26b", 25'514'186'112},
                                                {"internvl2-2b", 2'205'754'368},
                                                {"internvl2-76b", 76'262'358'400},
                                                {"internvl2-8b", 8'075'365'376},
                                                {"internvl2.5-4b", 3'712'637'952},
                                                {"internvl3-1b", 938'193'024},
                                                {"kimi-k2", 1'026'408'209'408},
                                                {"minimax-m2", 228'689'748'992},
                                                {"mistral-7b", 7'248'023'552},
                                                {"phi-4", 14'659'507'200},
                                                {"phi-4-mini", 3'836'021'760},
                                                {"qwen1.5-0.5b", 463'987'712},
                                                {"qwen1.5-1.8b", 1'836'828'672},
                                                {"qwen1.5-110b", 111'209'914'368},
                                                {"qwen1.5-14b", 14'167'290'880},
                                                {"qwen1.5-32b", 32'512'218'112},
                                                {"qwen1.5-4b", 3'950'369'280},
                                                {"qwen1.5-72b", 72'287'920'128},
                                                {"qwen1.5-7b", 7'721'324'544},
                                                {"qwen1.5-moe-a2.7b", 14'315'784'192},
                                                {"qwen2-57b-a14b", 57'408'658'944},
                                                {"qwen3-coder-480b-a35b", 480'154'875'392},
                                                {"qwen3-next-80b-a3b", 79'674'391'296},
                                                {"qwen3-vl-235b-a22b", 235'670'022'896},
                                                {"qwen3-vl-2b", 2'127'532'032},
                                                {"qwen3-vl-30b-a3b", 31'070'754'032},
                                                {"qwen3-vl-32b", 33'357'390'064},
                                                {"qwen3-vl-4b", 4'437'815'808},
                                                {"qwen3-vl-8b", 8'767'123'696},
                                                {"qwen3.5-0.8b", 852'985'920},
                                                {"qwen3.5-122b-a10b", 122'562'817'776},
                                                {"qwen3.5-27b", 27'356'728'560},
                                                {"qwen3.5-2b", 2'213'241'664},
                                                {"qwen3.5-35b-a3b", 35'107'181'936},
                                                {"qwen3.5-397b-a17b", 396'802'360'816},
                                                {"qwen3.5-4b", 4'539'265'536},
                                                {"qwen3.5-9b", 9'409'813'744}};
  // Brown et al. (2020), table 2.1, which rounds to two or three figures.
  const std::map<std::string, double> rounded = {{"gpt3-125m", 125e6}, {"gpt3-350m", 350e6}, {"gpt3-760m", 760e6},
                                                 {"gpt3-1.3b", 1.3e9}, {"gpt3-2.7b", 2.7e9}, {"gpt3-6.7b", 6.7e9},
                                                 {"gpt3-13b", 13e9},   {"gpt3-175b", 175e9}};
  // Their makers' tables, in billions to one decimal place.
  const std::map<std::string, double> billions = {{"internlm2.5-1.8b", 1.9},     {"internlm2.5-7b", 7.7},
                                                  {"internlm2.5-20b", 19.9},     {"internvl2-4b", 4.1},
                                                  {"internvl2-40b", 40.1},       {"internvl3-14b", 15.1},
                                                  {"internvl3.5-1b", 1.1},       {"internvl3.5-2b", 2.3},
                                                  {"internvl3.5-4b", 4.7},       {"internvl3.5-8b", 8.5},
                                                  {"internvl3.5-14b", 15.1},     {"internvl3.5-38b", 38.4},
                                                  {"internvl3.5-30b-a3b", 30.8}, {"internvl3.5-241b-a28b", 240.7},
                                                  {"moonlight-16b-a3b", 16.0},   {"phi-3-mini", 3.8},
                                                  {"qwen2-vl-2b", 2.2},          {"qwen2-vl-7b", 8.3},
                                                  {"qwen2-vl-72b", 73.4},        {"yi-34b", 34.4}};
  for (const auto& [name, count] : billions)
    EXPECT_NEAR(static_cast<double>(count_of(name)) / 1e9, count, 0.05) << name;
  for (const auto& [name, count] : exact) EXPECT_EQ(count_of(name), count) << name;
  for (const auto& [name, count] : built) EXPECT_EQ(count_of(name), count) << name;
  for (const auto& [name, count] : rounded) EXPECT_NEAR(static_cast<double>(count_of(name)) / count, 1, 0.02) << name;
  EXPECT_EQ(exact.size() + built.size() + rounded.size() + billions.size(), shipped_names("models").size());
}

TEST(Presets, DescribeThemselvesAndCreditTheirSource) {
  for (const ShippedFile& file : shipped_files()) {
    EXPECT_TRUE(!file.path.ends_with(".yaml") || file.text.starts_with("# ")) << file.path;
    EXPECT_TRUE(!file.path.starts_with("models/") || file.text.find("\n# Source: ") != std::string::npos) << file.path;
  }
}

TEST(Presets, AnswerToTheirHubNames) {
  const std::map<std::string, std::string> presets = {{"Qwen/Qwen2-72B-Instruct", "qwen2-72b"},
                                                      {"Qwen2-7B-Instruct", "qwen2.5-7b"},
                                                      {"Qwen/Qwen2.5-VL-7B-Instruct", "qwen2.5-vl-7b"},
                                                      {"Qwen/Qwen3-4B-Instruct-2507", "qwen3-4b"},
                                                      {"meta-llama/Meta-Llama-3-8B-Instruct", "llama-3-8b"},
                                                      {"LLM-Research/Meta-Llama-3.1-8B", "llama-3.1-8b"},
                                                      {"meta-llama/Llama-2-7b-chat-hf", "llama-2-7b"},
                                                      {"mistralai/Mixtral-8x7B-Instruct-v0.1", "mixtral-8x7b"},
                                                      {"OpenGVLab/InternVL3-8B-hf", "internvl3-8b"},
                                                      {"OpenGVLab/InternVL2_5-8B", "internvl2-8b"},
                                                      {"deepseek-ai/DeepSeek-R1", "deepseek-v3"},
                                                      {"Qwen/Qwen2.5-Coder-7B-Instruct", "qwen2.5-7b"},
                                                      {"Qwen/Qwen3-Next-80B-A3B-Thinking", "qwen3-next-80b-a3b"},
                                                      {"google/gemma-2-9b-it", "gemma-2-9b"},
                                                      {"openai-community/gpt2", "gpt2"}};
  for (const auto& [hub_name, preset] : presets) {
    const Scenario scenario = parse_scenario("model: " + hub_name);
    EXPECT_EQ(scenario.model.name, preset);
    EXPECT_THAT(scenario.notes, ::testing::ElementsAre(HasSubstr("is the preset " + preset)));
    ASSERT_EQ(scenario.written.size(), 1U);
    EXPECT_EQ(scenario.written.front().json, "\"" + hub_name + "\"");
  }
  EXPECT_THAT(refusal_of([] { parse_scenario("model: Qwen/Qwen2-72B-Instruct-GPTQ-Int4"); }), HasSubstr("quantised"));
  EXPECT_THAT(refusal_of([] { parse_scenario("model: google/gemma-3-4b-it"); }), HasSubstr("gemma-3-4b-text is its"));
  EXPECT_THAT(refusal_of([] { parse_scenario("model: zai-org/GLM-5"); }), HasSubstr("sparse attention indexer"));
  EXPECT_THAT(refusal_of([] { parse_scenario("model: tiiuae/falcon-7b"); }), HasSubstr("no such preset"));
}

TEST(Presets, GiveARelativeItsOwnFigures) {
  const auto model = [](const std::string& hub_name) { return parse_scenario("model: " + hub_name).model; };
  EXPECT_EQ(count_of("deepseek-ai/DeepSeek-R1-Distill-Qwen-1.5B"), 1'777'088'000);
  EXPECT_EQ(count_of("mistralai/Mistral-7B-v0.1"), 7'241'732'096);
  EXPECT_EQ(model("mistralai/Mistral-7B-Instruct-v0.1").window, 4096);
  EXPECT_EQ(model("mistralai/Mistral-7B-Instruct-v0.2").window, 0);
  EXPECT_EQ(model("Qwen/Qwen2.5-Math-7B").rope_theta, 1e4);
  EXPECT_EQ(model("moonshotai/Kimi-K2-Thinking").rope_scaling.value().factor, 64);
}

TEST(Presets, StandInForAMissingPathOnlyInAnImportedFile) {
  ScratchFolder folder;
  for (const char* path : {"Qwen/Qwen2___5-7B-Instruct/", "hub/models--Qwen--Qwen2.5-7B/snapshots/d149"}) {
    const std::string text = fmt::format("model: {}/{}\n", folder.path().string(), path);
    EXPECT_EQ(parse_scenario(text + "imported: [model]").model.name, "qwen2.5-7b");
    EXPECT_EQ(parse_scenario(text + "imported: [model]").written.at(0).json, "\"qwen2.5-7b\"");
    EXPECT_THAT(refusal_of([&] { parse_scenario(text); }), HasSubstr("did you mean qwen2.5-7b?"));
  }
}

TEST(Presets, LoseTheBlocksThatAJobTakesAway) {
  const ModelShape text = parse_scenario("model: qwen3.5-4b", {"model.vision=null"}).model;
  EXPECT_FALSE(text.vision);
  EXPECT_EQ(text.name, "qwen3.5-4b (changed)");
  EXPECT_FALSE(parse_scenario("model: qwen3.5-4b", {"model.layer_types=full"}).model.delta_net);
  EXPECT_FALSE(parse_scenario("model: deepseek-v2-lite", {"model.rope_scaling=null"}).model.rope_scaling);
  EXPECT_EQ(parse_scenario("model: deepseek-v2-lite", {"model.experts=0", "model.top_k=0"}).model.shared_ffn, 0);
  EXPECT_THAT(parse_scenario("model: deepseek-v2-lite", {"model.latent.kv_rank=null"}).notes,
              ::testing::Contains(HasSubstr("leaves the model's own value, 512")));
  const std::string pretrained = "model=" + in_source("tests/reference/towers/qwen3_vl").string();
  EXPECT_THAT(refusal_of([&] { load_scenario("", {pretrained, "model.vision=null"}); }), HasSubstr("have this block"));
}

TEST(Presets, GiveWayToAFolderAtTheHubName) {
  ScratchFolder folder;
  folder.write("Qwen/Qwen2-72B/config.json", contents_of(in_source("tests/reference/llama/config.json")));
  EXPECT_EQ(load_scenario(folder.write("job.yaml", "model: Qwen/Qwen2-72B")).model.layers, 4);
}

TEST(ShippedScenarios, Load) {
  ASSERT_THAT(shipped_names("scenarios"), ::testing::Contains("llama2-7b-zero3"));
  for (const std::string& name : shipped_names("scenarios")) {
    const Scenario scenario = load_scenario(name);
    EXPECT_EQ(scenario.name, name);
    EXPECT_NO_THROW(validate(scenario));
  }
}

std::string reference_row(const Key& key) {
  return fmt::format("| `{}` | {} | {} | {}{} |\n", key.path, key.field.values, key.default_text(), key.help,
                     key.only_with.text.empty() ? "" : ". Only with " + key.only_with.text);
}

TEST(Manual, HoldsTheKeyTables) {
  std::string keys = "| Key | Values | Default | Meaning |\n|---|---|---|---|\n";
  for (const Key& key : scenario_keys()) keys += reference_row(key);
  const std::string manual = contents_of(in_source("docs/reference/scenario.md"));
  EXPECT_NE(manual.find(keys + "\n"), std::string::npos) << "docs/reference/scenario.md must hold this table:\n"
                                                         << keys;
}

TEST(Manual, ExampleLoads) {
  const std::string manual = contents_of(in_source("docs/reference/scenario.md"));
  const std::string opening = "```yaml\n";
  const std::size_t start = manual.find(opening) + opening.size();
  EXPECT_EQ(parse_scenario(manual.substr(start, manual.find("```", start) - start)).model.name, "llama-3-8b");
}

}  // namespace
}  // namespace shardlab::test
