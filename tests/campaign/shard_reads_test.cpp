// What each of four ranks reads when a run resumes, counted at the C library.
#include <gmock/gmock.h>

#include <fstream>

#include "io/durable_file.h"
#include "tests/campaign/storage_calls.h"
#include "tests/support/runs.h"

namespace shardlab::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Key;

Processes& world() {
  static const std::unique_ptr<Processes> kProcesses = launched_processes();
  return *kProcesses;
}

std::string card_file(int card) { return fmt::format("./step-00000002/card-{:05}.safetensors", card); }

class ShardReads : public ::testing::Test {
 protected:
  ~ShardReads() override {
    in_rank_zero([&] { fs::remove_all(dir); });
  }

  static void in_rank_zero(const std::function<void()>& work) {
    world().share("");
    if (world().rank() == 0) work();
    world().share("");
  }

  [[nodiscard]] Scenario job(const Settings& plan) const {
    return tiny_job(Settings{"cluster.cards=4", "model.layers=4", "model.hidden=128", "model.ffn=256",
                             "precision.dtype=bf16", "checkpoint.every=1", "checkpoint.dir=" + dir.string()} +
                    plan);
  }

  /// Leaves steps 1 and 2, and returns the digest of step 3.
  std::string save(const Settings& plan) {
    std::string digest = run_supervised(job(plan), world()).weights_digest;
    in_rank_zero([&] { fs::remove_all(dir / "step-00000003"); });
    for (int card = 0; card < 4; ++card) stored_bytes += static_cast<int64_t>(fs::file_size(dir / card_file(card)));
    return digest;
  }

  RunResult resume(const Settings& plan) {
    const campaign::StorageWatch watch(dir);
    RunResult result = run_supervised(job(plan), world(), {.resume = true});
    std::ranges::copy_if(watch.bytes_read, std::inserter(bytes_read, bytes_read.end()),
                         [](const auto& file) { return file.first.ends_with(".safetensors"); });
    return result;
  }

  [[nodiscard]] double share_read() const {
    int64_t bytes = 0;
    for (const auto& [file, count] : bytes_read) bytes += count;
    return ratio(bytes, stored_bytes);
  }

  fs::path dir = world().share(checkpoint::unique_path(fs::canonical(fs::temp_directory_path()), "shardlab-")).front();
  int64_t stored_bytes = 0;
  std::map<std::string, int64_t> bytes_read;  ///< by this rank, of the cards' files
};

TEST_F(ShardReads, UnderZero3AreOfTheRanksOwnFileAlone) {
  const std::string digest = save({"plan.zero=3"});
  const std::string own = card_file(world().rank());
  EXPECT_EQ(resume({"plan.zero=3"}).weights_digest, digest);
  EXPECT_THAT(bytes_read, ElementsAre(::testing::Pair(own, fs::file_size(dir / own))));
}

TEST_F(ShardReads, OfAPipelineStageAreOfItsOwnFileAlone) {
  const std::string digest = save({"plan.pp=4"});
  EXPECT_EQ(resume({"plan.pp=4"}).weights_digest, digest);
  EXPECT_THAT(bytes_read, ElementsAre(Key(card_file(world().rank()))));
}

TEST_F(ShardReads, UnderZero1AreOfAllWeightsAndOnlyTheRanksOwnMoments) {
  const std::string digest = save({"plan.zero=1"});
  EXPECT_EQ(resume({"plan.zero=1"}).weights_digest, digest);
  // A third of the bytes are weights, and the rank has a quarter of the rest. The headers are under 1%.
  EXPECT_NEAR(share_read(), 1.0 / 3 + 2.0 / 3 / 4, 0.01);
}

TEST_F(ShardReads, UnderAnotherPlanLeaveOutOtherStagesAndGiveWhatOneProcessGets) {
  save({"plan.zero=3"});
  const Settings plan = {"plan.pp=2", "plan.tp=2"};
  const std::string digest = resume(plan).weights_digest;
  EXPECT_LT(share_read(), 0.5);
  in_rank_zero([&] {
    fs::remove_all(dir / "step-00000003");
    EXPECT_EQ(run_supervised(job(plan), *single_process(), {.resume = true}).weights_digest, digest);
  });
}

TEST_F(ShardReads, ThatFindDamageInOneRankSendAllToTheCheckpointBefore) {
  const std::string digest = save({"plan.zero=3"});
  in_rank_zero([&] {
    std::fstream file(dir / card_file(2), std::ios::in | std::ios::out | std::ios::binary);
    const int last = file.seekg(-1, std::ios::end).get();
    file.seekp(-1, std::ios::end).put(static_cast<char>(last ^ 1));
  });
  const RunResult result = resume({"plan.zero=3"});
  EXPECT_EQ(bytes_read.contains(card_file(2)), world().rank() == 2);
  EXPECT_THAT(result.events.front().message, HasSubstr("card-00002.safetensors does not match its checksum"));
  EXPECT_EQ(result.steps.front().step, 2);
  EXPECT_EQ(result.weights_digest, digest);
}

}  // namespace
}  // namespace shardlab::testing

int main(int argc, char** argv) {
  if (shardlab::testing::world().rank() != 0) GTEST_FLAG_SET(brief, true);
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
