// Files that the first release wrote.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "kernels/isa.h"
#include "scenario/keys/written.h"
#include "tests/scenario/support.h"
#include "tests/support/runs.h"
#include "training/checkpoint/saved_keys.h"

namespace shardlab::testing {
namespace {

namespace fs = std::filesystem;

fs::path stored(const std::string& name) { return test::in_source("tests/resilience/release-0.1/" + name); }

TEST(ReleaseCheckpoint, ResumesToTheUnbrokenRunsWeightsWhicheverFrameworkIsNowTheDefault) {
  // The last bits of a sum depend on the kernels.
  const kernels::Isa own = kernels::active_isa();
  if (own == kernels::Isa::portable || own == kernels::Isa::neon)
    GTEST_SKIP() << "the release's digests are of x86 kernels";
  const kernels::Isa isa = own == kernels::Isa::avx512_bf16 ? own : kernels::Isa::avx2;
  kernels::select_isa(isa);
  for (const char* name : {"bf16-zero2", "fp16-dynamic"}) {
    const auto expected = nlohmann::json::parse(test::contents_of(stored(name) / "expected.json"));
    for (const std::string framework : {"deepspeed", "mindspeed", "megatron", "transformers"}) {
      const test::ScratchFolder folder;
      fs::copy(stored(name), folder.path(), fs::copy_options::recursive);
      const auto load_with = [&](const Settings& more) {
        Scenario job = load_scenario(
            (folder.path() / "job.yaml").string(),
            Settings{"plan.framework=" + framework, "checkpoint.dir=" + (folder.path() / "ckpt").string()} + more);
        job.framework.is_named = job.framework.name != framework;
        return job;
      };
      RunOptions options;
      options.resume = true;
      const Scenario job = load_with(overrides_to_resume(load_with({}), load_with));
      EXPECT_EQ(job.framework.name, "generic");
      EXPECT_EQ(run_supervised(job, *single_process(), options).weights_digest,
                expected.at("final_digest").at(std::string(name_of(isa))).get<std::string>())
          << name << " under " << framework;
    }
  }
  kernels::select_isa(own);
}

TEST(ReleaseCheckpoint, IsHeldToItsOneChecksumAFileAndServesARollback) {
  test::ScratchFolder folder;
  const auto resume = [&](const Settings& more) {
    const Settings settings = {"plan.framework=generic", "checkpoint.dir=" + (folder.path() / "ckpt").string()};
    return run_supervised(load_scenario((stored("bf16-zero2") / "job.yaml").string(), settings + more),
                          *single_process(), {.resume = true});
  };
  const auto restore = [&] {
    fs::remove_all(folder.path());
    fs::copy(stored("bf16-zero2"), folder.path(), fs::copy_options::recursive);
  };
  restore();
  const std::string digest = resume({}).weights_digest;
  restore();
  EXPECT_EQ(resume({"faults={kind: hang, step: 4}", "recovery.on_hang=restart"}).weights_digest, digest);
  restore();
  const std::string file = "ckpt/step-00000003/card-00001.safetensors";
  std::string bytes = test::contents_of(folder.path() / file);
  bytes.back() ^= 1;
  folder.write(file, bytes);
  EXPECT_THAT([&] { resume({}); }, ::testing::ThrowsMessage<InputError>(::testing::HasSubstr("its checksum")));
}

TEST(ReleaseCalibration, GivesEveryFigureAsItWasWritten) {
  const Scenario job = llama_7b_job({"cluster.card=" + stored("fitted/ascend-910b3.yaml").string(),
                                     "plan.framework=" + stored("fitted/mindspeed.yaml").string()});
  const CardSpec& card = job.cluster.card;
  EXPECT_DOUBLE_EQ(card.compute.gemm_efficiency, 0.782);
  EXPECT_DOUBLE_EQ(card.collectives.startup_s, 40e-6);
  ASSERT_EQ(card.card_links.size(), 1);
  const CardLinkSpec& link = card.card_links[0];
  EXPECT_EQ(std::tuple(link.name, link.wiring, link.cards), std::tuple("HCCS", Wiring::mesh, 8));
  EXPECT_DOUBLE_EQ(link.bytes_per_s, 12e9);
  EXPECT_DOUBLE_EQ(link.latency_s, 0.5e-6);
  EXPECT_DOUBLE_EQ(job.framework.time.gemm_speed, 0.983);
  EXPECT_DOUBLE_EQ(job.framework.time.vector_speed, 0.324);
  EXPECT_DOUBLE_EQ(job.framework.time.micro_batch_host_s, 13.92e-3);

  const Scenario base = llama_7b_job({"cluster.card=ascend-910b3", "plan.framework=mindspeed"});
  EXPECT_EQ(card.usable_hbm_bytes, base.cluster.card.usable_hbm_bytes);
  EXPECT_EQ(job.framework.time.attention_speed, base.framework.time.attention_speed);
}

TEST(ReleaseImport, GivesEveryKeyAsItWasWritten) {
  const Scenario job = load_scenario(stored("imported.yaml").string(), {});
  Scenario stated = job;
  int keys = 0;
  const Value document = read_document(stored("imported.yaml"));
  for (const Value& section : document.entries()) {
    if (section.key == "imported") continue;
    for (const Value& entry : section.entries()) {
      // On this card, Megatron is MindSpeed.
      if (entry.path == "plan.framework") continue;
      const auto key = std::ranges::find(scenario_keys(), entry.path, &Key::path);
      ASSERT_NE(key, scenario_keys().end()) << entry.path;
      key->field.set(stated, {entry});
      EXPECT_EQ(json_of(*key, job), json_of(*key, stated)) << entry.path;
      ++keys;
    }
  }
  EXPECT_EQ(keys, 45);
  EXPECT_EQ(job.framework.name, "mindspeed");
  EXPECT_TRUE(job.imported.contains("plan.tp"));
  EXPECT_THAT(job.stated, ::testing::ElementsAre("cluster.card"));
}

}  // namespace
}  // namespace shardlab::testing
