#include "frameworks/load.h"
#include "scenario/rules/rules.h"

#include <cmath>

#include "core/units.h"
#include "scenario/keys/keys.h"
#include "scenario/sequences.h"
#include "support.h"

namespace shardlab::test {
namespace {

Scenario llama(const Names& overrides) { return parse_scenario("model: llama-2-7b\n", overrides); }

Names all_values(const Scenario& scenario) {
  Names values;
  for (const Key& key : scenario_keys()) values.push_back(key.path + "=" + key.field.show(scenario));
  return values;
}

Names defaults_of(const Scenario& scenario) {
  Names values;
  for (const auto& [key, value] : scenario.defaults) values.push_back(fmt::format("{}={}", key, value));
  return values;
}

TEST(Load, FillsAndNamesTheDefaults) {
  const Scenario scenario = llama({"cluster.cards=4", "plan.zero=0"});
  EXPECT_EQ(scenario.train.global_batch, 32);
  EXPECT_EQ(scenario.micro_batches(), 8);
  EXPECT_EQ(scenario.precision.loss_scale.rule, ScalerRule::none);
  EXPECT_THAT(defaults_of(scenario), ::testing::IsSupersetOf({"cluster.card=ascend-910b3", "train.seq=4096",
                                                              "train.global_batch=32", "precision.dtype=bf16"}));
  for (const char* irrelevant : {"plan.zero", "loss_scale", "recompute_interval", "model."}) {
    EXPECT_THAT(defaults_of(scenario), ::testing::Each(::testing::Not(HasSubstr(irrelevant))));
  }
}

TEST(Load, CompletesAnInlineModel) {
  const ModelShape seven_b = parse_scenario("model: {layers: 32, hidden: 4096, heads: 32}").model;
  EXPECT_EQ(parameter_count(seven_b), parameter_count(llama({}).model));
  const Scenario gpt = parse_scenario("model: {arch: gpt, layers: 12, hidden: 768, heads: 12}\ntrain: {seq: 1024}");
  EXPECT_EQ(parameter_count(gpt.model), 124'439'808);
  EXPECT_EQ(parse_scenario("model: gpt2").train.seq, 1024);
}

TEST(Load, FilesAsPeopleSaveThemGiveTheCleanResult) {
  const Names clean = all_values(
      parse_scenario("model: llama-3-8b\ncluster: {card: ascend-910b2, hbm: 32 GiB}\nprecision: {dtype: fp16}\n"
                     "plan: {zero: 2, flash: false}\ntrain: {lr: 0.0002, miniature: off}\n"));
  ScratchFolder folder;
  for (const char* text :
       {"\xef\xbb\xbf# 中文注释\r\nModel: Llama-3-8B\r\ncluster:\r\n  card: Ascend-910B2  # 昇腾\r\n  HBM: 32GiB\r\n"
        "precision:\r\n  dtype: FP16\r\nplan:\r\n  zero: \"2\"\r\n  flash: off\r\ntrain:\r\n  lr: 2e-4\r\n"
        "  miniature: false\r\n",
        "{\n\t\"model\":{\"from\":\"llama-3-8b\"},\n\t\"cluster\":{\"card\":\"ascend-910b2\",\"hbm\":34359738368},\n"
        "\t\"precision.dtype\":\"fp16\",\"plan\":{\"zero\":2.0,\"flash\":false},\n"
        "\t\"train\":{\"lr\":2E-4,\"miniature\":\"off\"}\n}"}) {
    EXPECT_EQ(all_values(load_scenario(folder.write("job.yaml", text))), clean);
  }
}

TEST(Load, LaterOverridesWin) {
  EXPECT_EQ(load_scenario("llama2-7b-zero3", {"plan.zero=1", "Plan.Zero = 2"}).plan.zero, 2);
  EXPECT_EQ(load_scenario("llama2-7b-zero3", {"plan.zero=null"}).plan.zero, 0);
  EXPECT_EQ(load_scenario("llama2-7b-zero3", {"plan={micro_batch: 2}"}).plan.zero, 3);
  EXPECT_EQ(llama({"train.betas=[0.8, 0.99]"}).train.beta2, 0.99);
  EXPECT_NO_THROW(parse_scenario("model: gpt2\nplan: {tp: 5}", {"plan.tp=1"}));
}

TEST(Load, OverridesChangeOrReplaceTheModel) {
  const ModelShape shallow = llama({"model.layers=2"}).model;
  EXPECT_EQ(shallow.layers, 2);
  EXPECT_EQ(shallow.ffn, 11008);
  EXPECT_EQ(shallow.name, "llama-2-7b (changed)");
  EXPECT_EQ(llama({"model.layers=32"}).model.name, "llama-2-7b");
  EXPECT_EQ(parameter_count(load_scenario("tiny-llama", {"model=gpt2"}).model), 124'439'808);
  EXPECT_EQ(llama({"model.layers=2", "model=gpt2"}).model.layers, 2);
}

TEST(Load, PathsAreRelativeToWhereTheyAreWritten) {
  ScratchFolder folder;
  const std::string corpus = folder.write("jobs/corpus #1.txt", "text");
  folder.write("jobs/shape.yaml", "layers: 3\nhidden: 64\nheads: 4\n");
  const std::string job = folder.write("jobs/job.yaml", "model: shape.yaml\ntrain: {data: 'corpus #1.txt'}\n");
  EXPECT_EQ(load_scenario(job).train.data, corpus);
  EXPECT_EQ(load_scenario(job).model.layers, 3);
  EXPECT_THAT(refusal_of([&] { load_scenario(job, {"train.data=corpus #1.txt"}); }), HasSubstr("is not a file"));
  const std::string from_here = std::filesystem::relative(corpus);
  EXPECT_EQ(load_scenario(job, {"train.data=" + from_here}).train.data, from_here);
}

TEST(Load, AppliesTheClusterToItsCard) {
  const CardSpec card = llama({"cluster.hbm=32 GiB", "cluster.network_per_node=800 Gb/s"}).cluster.card;
  EXPECT_EQ(card.usable_hbm_bytes, 32 * kGiB);
  EXPECT_EQ(card.network_bytes_per_s, 800e9 / 8 / 8);
}

TEST(Load, AClusterAloneKnowsItsVendor) {
  EXPECT_TRUE(load_cluster("").ascend);
  EXPECT_FALSE(load_cluster("", {"cluster.card=h100-80g"}).ascend);
}

TEST(Load, FillsEachScalerRule) {
  const auto scale = [](const std::string& text) {
    const LossScale s =
        llama({"plan.framework=generic", "precision.dtype=fp16", "precision.loss_scale=" + text}).precision.loss_scale;
    return std::tuple(s.rule, s.initial, s.window, s.hysteresis, s.min, s.max);
  };
  EXPECT_EQ(scale("dynamic"), std::tuple(ScalerRule::standard, 65536, 2000, 1, 1, 0x1p24));
  EXPECT_EQ(scale("{window: 5}"), std::tuple(ScalerRule::standard, 65536, 5, 1, 1, 0x1p24));
  EXPECT_EQ(scale("{initial: 4294967296}"), std::tuple(ScalerRule::standard, 0x1p32, 2000, 1, 1, 0x1p32));
  EXPECT_EQ(scale("{max: 1024}"), std::tuple(ScalerRule::standard, 1024, 2000, 1, 1, 1024));
  EXPECT_EQ(scale("{rule: megatron, max: 1e6}"), std::tuple(ScalerRule::megatron, 1e6, 1000, 2, 1, 1e6));
  EXPECT_EQ(scale("{rule: pytorch}"), std::tuple(ScalerRule::pytorch, 65536, 2000, 1, 0, INFINITY));
  EXPECT_EQ(scale("{rule: deepspeed}"), std::tuple(ScalerRule::deepspeed, 65536, 1000, 2, 1, INFINITY));
  EXPECT_EQ(scale("{rule: megatron}"), std::tuple(ScalerRule::megatron, 0x1p32, 1000, 2, 1, INFINITY));
  const LossScale fixed = load_scenario("gpt2-fp16", {"precision.loss_scale=128"}).precision.loss_scale;
  EXPECT_EQ(fixed.rule, ScalerRule::fixed);
  EXPECT_EQ(fixed.initial, 128);
  EXPECT_EQ(llama({"precision.loss_scale=dynamic"}).precision.loss_scale.rule, ScalerRule::none);
}

TEST(Load, RefusalsNameThePlaceAndTheNearestValidValues) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"plan:\n  zero: 4", "scenario:3: plan.zero = 4: expected a whole number from 0 to 3"},
      {"plan:\n  zreo: 1", "scenario:3: plan.zreo = 1: unknown key; did you mean zero?"},
      {"zero: 1", "did you mean plan.zero?"},
      {"plan:\n  zero:\n", "scenario:3: plan.zero = nothing: give the key a value"},
      {"plan: {zero: 1}\nplan.zero: 2", "written twice"},
      {"plan: 3", "expected keys and values"},
      {"cluster: {card: ascend910b3}", "did you mean ascend-910b3?"},
      {"cluster: {card: h100, cards_per_node: 16}", "set cluster.cards_per_node to 8 or less"},
      {"train: {global_batch: 60}", "scenario:2: train.global_batch = 60: a global batch of 60"},
      {"train: {global_batch: 60}", "set train.global_batch to 56 or 64"},
      {"plan: {micro_batch: 3}", "plan.micro_batch to 2 or 4"},
      {"train: {seq: 2048}", "set train.seq to 1024 or less"},
      {"train: {lr: .nan}", "expected a number"},
      {"train: {betas: [0.9]}", "two numbers"},
      {"model.kv_heads: 5", "set model.kv_heads to 4 or 6"},
      {"model.heads: 7", "set model.heads to 6 or 8"},
      {"model.rope_theta: 5e5", "applies only with model.arch: llama"},
      {"model.mlp_bias: false", "gpt always has biases"},
      {"model.hidden: 262140\nmodel.layers: 4096", "past the limit"},
      {"plan: {recompute_layers: 2}", "applies only with plan.recompute: full"},
      {"plan: {recompute: full, recompute_interval: 13}", "set plan.recompute_interval to 12 or less"},
      {"precision: {loss_scale: 128}", "applies only with precision.dtype: fp16"},
      {"precision: {loss_scale: {rule: megatron}}", "under precision.dtype: fp16"},
      {"precision: {dtype: fp16, loss_scale: 128, loss_scale.initial: 1}", "applies only with a dynamic scale"},
      {"precision: {dtype: fp16, loss_scale: 0}", "expected dynamic, a fixed scale"},
      {"precision: {dtype: fp16, loss_scale: {hysteresis: 2}}", "the rule deepspeed or megatron"},
      {"precision: {dtype: fp16, loss_scale: {initial: 65536, max: 1024}}",
       "the initial scale, 65536, is outside 1 to 1024"},
      {"precision: {dtype: fp32, grad_dtype: bf16}", "set precision.grad_dtype to fp32"},
  };
  for (const auto& [text, message] : cases) {
    const std::string scenario = "model: gpt2\n" + text;
    EXPECT_THAT(refusal_of([&] { parse_scenario(scenario); }), HasSubstr(message)) << text;
  }
}

TEST(Load, BlamesAnOverrideBeforeTheFile) {
  EXPECT_THAT(refusal_of([] { load_scenario("llama2-7b-zero3", {"cluster.cards=6"}); }),
              ::testing::StartsWith("--set: cluster.cards = 6: "));
}

TEST(Load, RefusesWhatNamesNothing) {
  EXPECT_THAT(refusal_of([] { load_scenario(""); }), HasSubstr("name a model"));
  EXPECT_THAT(refusal_of([] { load_scenario("llama2-7b-zero"); }), HasSubstr("did you mean llama2-7b-zero3?"));
  EXPECT_THAT(refusal_of([] { load_scenario("gpt2"); }), HasSubstr("--model gpt2"));
  EXPECT_THAT(refusal_of([] { parse_scenario("model: lama-2-7b"); }), HasSubstr("did you mean llama-2-7b?"));
  EXPECT_THAT(refusal_of([] { llama({"plan.zero"}); }), HasSubstr("expected key=value"));
  ScratchFolder folder;
  const std::string loop = folder.write("loop.yaml", "from: loop.yaml\n");
  EXPECT_THAT(refusal_of([&] { llama({"model=" + loop}); }), HasSubstr("cannot name another"));
}

TEST(Validate, ChecksWhatCodeHasChanged) {
  const auto refusal_after = [](auto change) {
    Scenario scenario = llama({});
    change(scenario);
    return refusal_of([&] { validate(scenario); });
  };
  EXPECT_EQ(refusal_after([](Scenario& s) { s.plan.micro_batch = 2; }), "accepted");
  EXPECT_THAT(refusal_after([](Scenario& s) { s.plan.micro_batch = 0; }), HasSubstr("plan.micro_batch = 0"));
  EXPECT_THAT(refusal_after([](Scenario& s) { s.cluster.cards = 7; }), HasSubstr("63 or 70"));
  EXPECT_THAT(refusal_after([](Scenario& s) { s.plan.recompute_layers = 2; }), HasSubstr("applies only with"));
  EXPECT_THAT(refusal_after([](Scenario& s) { s.cluster.card.has_bf16 = false; }), HasSubstr("has no bf16"));
  EXPECT_THAT(refusal_after([](Scenario& s) { s.precision.dtype = DType::fp16; }), HasSubstr("needs a loss scale"));
}

TEST(FineTuning, FillsAndNamesTheDefaultsOfLora) {
  EXPECT_FALSE(llama({}).train.lora);
  EXPECT_FALSE(load_scenario("qwen2-72b-lora", {"train.lora=false"}).train.lora);
  EXPECT_THAT(defaults_of(llama({"train.lora.rank=32"})),
              ::testing::IsSupersetOf({"train.lora.alpha=64", "train.lora.targets=all", "load.weights=card"}));
  EXPECT_EQ(all_values(llama({"train.lora={}"})), all_values(llama({"train.lora={rank: 8, alpha: 16}"})));
  EXPECT_FALSE(parse_scenario("model: gpt2\ntrain: {lora: true}").train.lora->targets.contains("gate"));
}

TEST(FineTuning, LoraStaysOnWhenItsOnlyKeyReturnsToItsDefault) {
  const std::string text = "model: llama-2-7b\ntrain: {lora: {rank: 32}}";
  EXPECT_EQ(all_values(parse_scenario(text, {"train.lora.rank=null"})), all_values(llama({"train.lora=true"})));
  EXPECT_FALSE(parse_scenario(text, {"train.lora=null"}).train.lora);
  EXPECT_FALSE(llama({"train.lora.rank=null"}).train.lora);
}

TEST(FineTuning, PartsAnswerToHuggingFacesNames) {
  const Lora lora =
      *llama({"train.lora.targets=q_proj,self_attn.o_proj", "train.lora.also_train=[lm_head]"}).train.lora;
  EXPECT_THAT(lora.targets, ::testing::ElementsAre("out", "q"));
  EXPECT_EQ(std::tuple(lora.also_trains.head, lora.also_trains.embedding), std::tuple(true, false));
  for (const std::string text :
       {"[embedding, layers 0-15]", "embed_tokens, layers 8-15, layers 0-7", "[model.embed_tokens, {layers: 0-15}]"}) {
    const ModelParts frozen = llama({"train.freeze=" + text}).train.freeze;
    EXPECT_EQ(std::tuple(frozen.embedding, frozen.head, frozen.first_layer, frozen.end_layer),
              std::tuple(true, false, 0, 16));
  }
  const ModelParts language = parse_scenario("model: internvl3-8b\ntrain: {freeze: language}").train.freeze;
  EXPECT_EQ(std::tuple(language.embedding, language.head, language.end_layer, language.vision, language.projector),
            std::tuple(true, true, 28, false, false));
}

TEST(FineTuning, ATowerGainsAdaptersUnlessItIsFrozen) {
  const std::string text = "model: qwen2.5-vl-7b\ntrain: {lora: true}";
  EXPECT_THAT(parse_scenario(text, {"train.freeze=layers"}).notes, ::testing::ElementsAre(HasSubstr("tower gains")));
  EXPECT_THAT(parse_scenario(text, {"train.freeze=vision"}).notes, ::testing::IsEmpty());
  EXPECT_THAT(refusal_of([&] { parse_scenario(text, {"train.freeze=vision,layers"}); }), HasSubstr("nothing is left"));
}

TEST(FineTuning, LoadingMakesTheSequences) {
  EXPECT_EQ(llama({}).train.sequences, nullptr);
  const Scenario packed = llama({"train.seq=100", "train.lengths=[60, [50, 10], 40, 500]", "train.batching=pack",
                                 "train.prompt_share=0.5", "cluster.cards=1", "train.global_batch=3"});
  ASSERT_NE(packed.train.sequences, nullptr);
  EXPECT_EQ(packed.train.sequences->count(), 3);  // 60 + 40, 50, and 500 cut to 100
  EXPECT_EQ(scored_tokens(packed.train, 1), 30 + 20 + 40 + 50);
  EXPECT_THAT(packed.notes, ::testing::ElementsAre(HasSubstr("1 of 4 samples are cut")));

  const Scenario images = parse_scenario("model: internvl3-8b\ntrain: {tiles: 3}");
  ASSERT_NE(images.train.sequences, nullptr);
  EXPECT_EQ(images.train.sequences->at(0).front().prompt, 3 * 256);
}

TEST(FineTuning, DrawnLengthsHaveTheirMeanAndAnOptionReplacesAList) {
  for (const std::string shape : {"lognormal", "uniform"}) {
    const Scenario scenario = parse_scenario("model: llama-2-7b\ntrain: {lengths: [5, 6]}",
                                             {"train.lengths.mean=600", "train.lengths.distribution=" + shape});
    // Five standard errors of 65,536 draws with a deviation of 300.
    EXPECT_NEAR(scenario.train.sequences->mean_tokens(), 600, 6) << shape;
  }
}

TEST(FineTuning, FilesOfLengthsAsPeopleSaveThemGiveTheCleanResult) {
  const Names clean = all_values(llama({"train.lengths=[[512, 100], 300]"}));
  std::string utf16 = "\xff\xfe";
  std::string utf16_big_endian = "\xfe\xff";
  for (const char letter : std::string("512\t100\r\n300\r\n")) {
    utf16 += {letter, '\0'};
    utf16_big_endian += {'\0', letter};
  }
  ScratchFolder folder;
  for (const std::string& text :
       Names{"512,100\n300", "# tokens\n512 100\n\n300\n", "\xef\xbb\xbflength;prompt\r\n512;100\r\n300;\r\n",
             "id,prompt_len,total_len\n\"a, b\",100,512.0\nc,,300\n", "[\n  [512, 100],\n  300\n]\n", utf16,
             utf16_big_endian}) {
    EXPECT_EQ(all_values(llama({"train.lengths=" + folder.write("lengths.txt", text)})), clean) << text;
  }
}

TEST(FineTuning, APromptOfNoTokensMayBeWrittenAsPandasDoes) {
  ScratchFolder folder;
  EXPECT_EQ(all_values(llama({"train.lengths=" + folder.write("lengths.csv", "length,prompt\n300.0,0.0\n")})),
            all_values(llama({"train.lengths=[[300, 0]]"})));
}

TEST(FineTuning, AFaultyFileOfLengthsIsRefusedAtItsLine) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"512\n3OO\n", "lengths.txt:2: 3OO"},
      {"512\n#N/A\n", "lengths.txt:2: #N/A: this is a spreadsheet's error"},
      {"length,prompt\n#DIV/0!,3\n512,3\n", "a spreadsheet's error"},
      {"512\n0\n", "a length is a whole number"},
      {"1,024\n", "no thousands separator"},
      {"100,512\n", "the length counts the prompt"},
      {"a,b\n512,100\n", "name them length and prompt"},
      {"length\n", "holds no lengths"},
      {"[512, 300", "item 3, at the end of the file"},
      {"[512, many, 7]", "item 2, at many, 7]: expected one JSON array"},
      {"[512, null]", "item 2, at null]"},
      {"[512,]", "item 2, at ]"},
      {"[[512, 3, 1]]", "item 1, at ]]"},
      {"[[[512]]]", "item 1, at [512]]]"},
      {"[512, -1]", "item 2: a length is"},
      {"[512]\n[300]\n", "expected one JSON array"},
      {R"({"text": "hello"})", "as a data set does"},
  };
  ScratchFolder folder;
  for (const auto& [text, message] : cases) {
    const std::string setting = "train.lengths=" + folder.write("lengths.txt", text);
    EXPECT_THAT(refusal_of([&] { llama({setting}); }), HasSubstr(message)) << text;
  }
}

TEST(FineTuning, ReadsHowTheWeightsLoad) {
  const Scenario scenario = llama({"load={weights: host, dtype: fp32, storage: 8 Gb/s}", "cluster.host_memory=64 GiB"});
  EXPECT_EQ(std::tuple(scenario.load.weights, scenario.load.storage_bytes_per_s), std::tuple(LoadMode::host, 1e9));
  EXPECT_TRUE(scenario.load.dtype == DType::fp32);
  EXPECT_EQ(scenario.cluster.card.host.memory_bytes, 64 * kGiB);
}

TEST(FineTuning, KeysWithNothingToActOnBecomeNotes) {
  for (const std::string setting : {"train.batching=pack", "train.pad_multiple=64", "load.dtype=fp32"}) {
    EXPECT_THAT(llama({setting}).notes, ::testing::ElementsAre(HasSubstr("has no effect"))) << setting;
  }
}

TEST(FineTuning, RefusalsNameTheCause) {
  const std::vector<std::array<std::string, 3>> cases = {
      {"gpt2", "train.lora: 8", "expected true, false, or a map"},
      {"gpt2", "train.lora: {targets: [gate]}", "has no gate"},
      {"gpt2", "train.lora: {targets: [lm_head]}", "train.lora.also_train trains this part"},
      {"gpt2", "train: {lora: {also_train: head}, freeze: head}", "both name [head]"},
      {"gpt2", "train.freeze: layers 0-12", "numbered from 0 to 11"},
      {"gpt2", "train.freeze: [layers 0-3, layers 5-6]", "leave out layer 4"},
      {"gpt2", "train.freeze: language", "nothing is left to train"},
      {"gpt2", "train.freeze: embeding", "did you mean embedding?"},
      {"gpt2", "train.freeze: vision", "no vision tower"},
      {"gpt2", "train.tiles: 2", "applies only with model.vision"},
      {"gpt2", "train.lengths: {deviation: 5}", "need train.lengths.mean"},
      {"gpt2", "train.lengths: {mean: 50, min: 60}", "is above the mean"},
      {"gpt2", "train.lengths: 1,024", "no thousands separator"},
      {"gpt2", "train.lengths: missing.txt", "is not a file"},
      {"gpt2", "train.prompt_share: 1", "no token carries a loss"},
      {"gpt2", "model.vision.layers: 2", "model.vision.hidden is not set"},
      {"internvl3-8b", "model.vision.window: 64", "set model.vision.window to 0"},
      {"internvl3-8b", "model.vision.heads: 15", "set model.vision.heads to 8 or 16"},
      {"internvl3-8b", "train.tiles: 16", "set train.tiles to 15 or less"},
      {"internvl3-8b", "train.lengths: [900, 200]", "sample 2 is 200 tokens long"},
      {"qwen2.5-vl-7b", "model.vision.family: internvl", "set model.vision.window to 0"},
      {"qwen2.5-vl-7b", "model.vision.window: 48", "set model.vision.window to 32 or 64"},
  };
  for (const auto& [model, text, message] : cases) {
    const std::string scenario = fmt::format("model: {}\n{}", model, text);
    EXPECT_THAT(refusal_of([&] { parse_scenario(scenario); }), HasSubstr(message)) << text;
  }
}

}  // namespace
}  // namespace shardlab::test
