#include "training/checkpoint/checkpoint_store.h"

#include <gmock/gmock.h>
#include <sys/resource.h>

#include <cmath>
#include <csignal>
#include <fstream>
#include <nlohmann/json.hpp>
#include <set>

#include "io/durable_file.h"
#include "shardlab/errors.h"
#include "tests/support/runs.h"
#include "training/checkpoint/checkpoint_export.h"

namespace shardlab::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::ThrowsMessage;

/// A 2 x 3 parameter over two cards, with values that tell the step.
Snapshot snapshot_at(int step) {
  const auto mark = static_cast<float>(step);
  return {.progress = {.step = step, .updates = step},
          .cards = {{0, {{"w", 2, 3, {0, 2, 0, 3}, 0, {mark, 1}, {{10, 11}, {20, 21}}}}},
                    {1, {}},
                    {5, {{"w", 2, 3, {0, 2, 0, 3}, 2, {2, 3, 4, 5}, {{12, 13, 14, 15}, {22, 23, 24, 25}}}}}}};
}

std::string read_file(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

void write_file(const fs::path& path, const std::string& bytes) { std::ofstream(path, std::ios::binary) << bytes; }

/// Changes the manifest of a checkpoint, and gives it a checksum to match.
void rewrite_manifest(const fs::path& folder, const std::function<void(nlohmann::json&)>& change) {
  nlohmann::json manifest = nlohmann::json::parse(read_file(folder / "manifest.json"));
  change(manifest);
  const std::string text = manifest.dump();
  write_file(folder / "manifest.json", text);
  write_file(folder / "manifest.crc32", fmt::format("{:08x}\n", checkpoint::checksum_of(text).crc32));
}

class Checkpoints : public ::testing::Test {
 protected:
  ~Checkpoints() override { fs::remove_all(root); }

  [[nodiscard]] Scenario job(const Settings& settings = {}) const {
    Scenario scenario = tiny_job(Settings{"train.steps=100"} + settings);
    scenario.checkpoint.dir = dir;
    return scenario;
  }

  void save(const std::vector<int>& steps, const Settings& settings = {}) {
    const Scenario scenario = job(settings);
    CheckpointStore store(scenario, *processes, true);
    for (const int step : steps) {
      store.save(snapshot_at(step), {});
      store.prune();
    }
  }

  std::optional<LoadedCheckpoint> load(const Settings& settings = {}) {
    notes.clear();
    const Scenario scenario = job(settings);
    return CheckpointStore(scenario, *processes, true).load_latest(notes);
  }

  int loaded_step(const Settings& settings = {}) { return load(settings).value().state.progress.step; }

  [[nodiscard]] std::set<std::string> names() const {
    std::set<std::string> found;
    for (const auto& entry : fs::directory_iterator(dir)) found.insert(entry.path().filename());
    found.erase(".shardlab-lock");
    return found;
  }

  fs::path root = checkpoint::unique_path(fs::temp_directory_path(), "shardlab-test-");
  fs::path dir = root / "ckpt";
  std::unique_ptr<Processes> processes = single_process();
  std::vector<std::string> notes;
};

TEST_F(Checkpoints, UseTheCrc32OfZlib) { EXPECT_EQ(checkpoint::checksum_of("123456789").crc32, 0xcbf43926U); }

TEST_F(Checkpoints, GiveBackEveryValueExactly) {
  Snapshot snapshot = snapshot_at(9);
  snapshot.progress = {9, 7, 2, ScalerState{0x1p-70, 5, 2}, 0.1 + 0.2, 4, true, {1.0 / 3, 5e-324, -HUGE_VAL, NAN}};
  const Scenario scenario = job();
  CheckpointStore(scenario, *processes, false).save(snapshot, {MiniatureSize{2, 12, 16}});

  const LoadedCheckpoint loaded = load().value();
  EXPECT_THAT(notes, IsEmpty());
  const WholeParameter& parameter = loaded.state.parameters.at("w");
  EXPECT_THAT(parameter.weights, ElementsAre(9, 1, 2, 3, 4, 5));
  EXPECT_THAT(parameter.slots.at(0), ElementsAre(10, 11, 12, 13, 14, 15));
  EXPECT_THAT(parameter.slots.at(1), ElementsAre(20, 21, 22, 23, 24, 25));
  const TrainingProgress& progress = loaded.state.progress;
  EXPECT_EQ(std::tuple(progress.step, progress.updates, progress.batches_skipped, progress.lr_factor,
                       progress.rewarm_from, progress.clips_tightly),
            std::tuple(9, 7, 2, 0.1 + 0.2, 4, true));
  EXPECT_THAT(progress.scaler.value(), ::testing::FieldsAre(0x1p-70, 5, 2));
  EXPECT_THAT(progress.recent_losses, ElementsAre(1.0 / 3, 5e-324, -HUGE_VAL, ::testing::IsNan()));
  EXPECT_THAT(loaded.course.miniature.value(), ::testing::FieldsAre(2, 12, 16));
}

TEST_F(Checkpoints, KeepTheLastFewAndLeaveOtherFilesAlone) {
  fs::create_directories(dir / "step-1");
  write_file(dir / "train.log", "mine");
  save({1, 2, 3, 4, 5});
  EXPECT_THAT(names(), ElementsAre("step-00000003", "step-00000004", "step-00000005", "step-1", "train.log"));
}

TEST_F(Checkpoints, KeepAsManyAsTheyWereToldToWhenSaved) {
  save({1, 2, 3, 4, 5}, {"checkpoint.keep=5"});
  const Scenario scenario = job();
  CheckpointStore store(scenario, *processes, true);
  store.load_latest(notes);
  store.save(snapshot_at(6), {});
  store.prune();
  EXPECT_THAT(names(), AllOf(::testing::SizeIs(5), ::testing::Contains("step-00000002")));
}

TEST_F(Checkpoints, ReplaceTheSameStepAndLaterOnesAfterARollback) {
  save({1, 2, 3, 2});
  EXPECT_THAT(names(), ElementsAre("step-00000001", "step-00000002"));
}

TEST_F(Checkpoints, StartFromStepOneIfNoneWasWritten) {
  fs::create_directories(dir / ".shardlab-partial-0123");
  write_file(dir / ".shardlab-partial-0123/card-00000.safetensors", "cut short");
  EXPECT_FALSE(load());
  EXPECT_THAT(notes, ElementsAre(HasSubstr("starts from step 1")));
  EXPECT_THAT(names(), IsEmpty());
}

TEST_F(Checkpoints, SurviveAKillBetweenTheRenamesOfAReplacement) {
  save({4});
  fs::rename(dir / "step-00000004", dir / ".shardlab-replaced-00000004");
  EXPECT_EQ(loaded_step(), 4);
}

TEST_F(Checkpoints, NameAnyDamageAndUseTheOneBefore) {
  using Harm = void (*)(const fs::path&);
  const std::vector<Harm> harms = {[](const fs::path& file) { fs::remove(file); },
                                   [](const fs::path& file) { fs::resize_file(file, 0); },
                                   [](const fs::path& file) { fs::resize_file(file, fs::file_size(file) / 2); },
                                   [](const fs::path& file) {
                                     std::string bytes = read_file(file);
                                     bytes[bytes.size() - 3] ^= 1;
                                     write_file(file, bytes);
                                   }};
  for (const char* file :
       {"card-00005.safetensors", "manifest.json", "manifest.crc32", "model.safetensors.index.json"}) {
    for (const Harm harm : harms) {
      SCOPED_TRACE(file);
      fs::remove_all(dir);
      save({1, 2});
      harm(dir / "step-00000002" / file);
      EXPECT_EQ(load().value().state.parameters.at("w").weights[0], 1);
      EXPECT_THAT(notes, ElementsAre(AllOf(HasSubstr("step-00000002 is damaged"), HasSubstr("step 1 is used"))));
      EXPECT_THAT(names(), ElementsAre(::testing::StartsWith("damaged-step-00000002-"), "step-00000001"));
    }
  }
}

TEST_F(Checkpoints, NameAFalseManifestWhoseChecksumHolds) {
  struct Lie {
    const char* place;
    const char* value;
    const char* cause;
  };
  for (const Lie& lie :
       std::vector<Lie>{{"/files/1/shards/0/first", "0", "the shards of w overlap or leave a gap"},
                        {"/files/1/shards/0/count", "3", "the shards of w overlap or leave a gap"},
                        {"/files/1/shards/0/first", "3", "card 5's shard of w lies outside it"},
                        {"/files/1/shards/0/count", "-4", "lies outside it"},
                        {"/files/1/shards/0/rows", "9223372036854775807", "lies outside it"},
                        {"/files/1/shards/0/region/cols", "0", "lies outside it"},
                        {"/files/1/shards/0/rows", "3", "differ on its shape"},
                        {"/files/1/shards/0/has_moments", "false", "has no moments"},
                        {"/files/1/shards/0/crc32", "[1, 2]", "does not match its checksum"},
                        {"/rollback_steps", "[1, 1]", "step to roll back to is 1"},
                        {"/files/1/checksum/bytes", "8", "longer than its file"},
                        {"/progress/updates", "3", "progress.updates is 3, and must be from 0 to 2"},
                        {"/progress/batches_skipped", "-9", "progress.batches_skipped is -9"},
                        {"/progress/lr_factor", R"("fast")", "cannot be read"},
                        {"/progress/lr_factor", R"("nan")", "progress.lr_factor is nan"},
                        {"/miniature", R"({"layers": 0, "seq": 12, "global_batch": 16})", "miniature.layers is 0"},
                        {"/trained/layers", "1000000000000", "trained.layers"},
                        {"/run", "{}", "no train.global_batch"},
                        {"/run/train.seed", "[[[0]]]", "not a map of scenario keys"},
                        {"/settings", "7", "not a map of scenario keys"}}) {
    SCOPED_TRACE(lie.place);
    fs::remove_all(dir);
    save({1, 2});
    rewrite_manifest(dir / "step-00000002", [&](nlohmann::json& manifest) {
      manifest[nlohmann::json::json_pointer(lie.place)] = nlohmann::json::parse(lie.value);
    });
    EXPECT_EQ(loaded_step(), 1);
    EXPECT_THAT(notes, ElementsAre(AllOf(HasSubstr("step-00000002 is damaged"), HasSubstr(lie.cause))));
  }
}

TEST_F(Checkpoints, AreNeitherResumedNorExportedWithTensorsThatAreNotTheModels) {
  const Scenario scenario = job({"train.steps=1", "cluster.cards=1"});
  run(scenario);
  RunOptions resuming;
  resuming.resume = true;
  const auto expect_refusals = [&](const char* cause) {
    EXPECT_THAT([&] { run_supervised(scenario, *processes, resuming); }, ThrowsMessage<InputError>(HasSubstr(cause)));
    EXPECT_THAT([&] { export_checkpoint(dir, root / "out"); }, ThrowsMessage<InputError>(HasSubstr(cause)));
    EXPECT_TRUE(fs::is_empty(root / "out"));
  };
  const auto first_shards = [](nlohmann::json& manifest) -> nlohmann::json& { return manifest["files"][0]["shards"]; };
  rewrite_manifest(dir / "step-00000001", [&](nlohmann::json& manifest) {
    nlohmann::json& table = first_shards(manifest)[0];
    std::swap(table["rows"], table["cols"]);
    std::swap(table["region"]["rows"], table["region"]["cols"]);
  });
  expect_refusals("embed.weight is 24 x 67, and its model's is 67 x 24");
  rewrite_manifest(dir / "step-00000001", [&](nlohmann::json& manifest) { first_shards(manifest).erase(0); });
  expect_refusals("lacks embed.weight");
}

TEST_F(Checkpoints, RefuseToStartAgainOverOnlyDamagedOnes) {
  save({1});
  fs::remove(dir / "step-00000001/manifest.json");
  EXPECT_THAT([&] { load(); }, ThrowsMessage<InputError>(HasSubstr("no sound checkpoint")));
  EXPECT_THAT(names(), ElementsAre("step-00000001"));
}

TEST_F(Checkpoints, RefuseANewerFormatRatherThanFallBack) {
  save({1, 2});
  write_file(dir / "step-00000002/manifest.json", R"({"format": "shardlab-checkpoint", "version": 3})");
  EXPECT_THAT([&] { load(); }, ThrowsMessage<InputError>(HasSubstr("format version 3")));
  EXPECT_THAT(names(), ElementsAre("step-00000001", "step-00000002"));
}

TEST_F(Checkpoints, TakeAFlippedBitInTheVersionForDamage) {
  for (int bit = 0; bit < 8; ++bit) {
    fs::remove_all(dir);
    save({1, 2});
    std::string text = read_file(dir / "step-00000002/manifest.json");
    char& digit = text[text.rfind('2')];
    digit = static_cast<char>(digit ^ (1 << bit));
    write_file(dir / "step-00000002/manifest.json", text);
    EXPECT_EQ(loaded_step(), 1) << bit;
  }
}

TEST_F(Checkpoints, RefuseFormatVersion1AndLeaveItAsItIs) {
  save({1, 2});
  rewrite_manifest(dir / "step-00000002", [](nlohmann::json& manifest) {
    manifest["version"] = 1;
    for (const char* key : {"lora", "base", "keys"}) manifest.erase(key);
  });
  const auto is_refused = ThrowsMessage<InputError>(HasSubstr("format version 1, which no release wrote"));
  EXPECT_THAT([&] { load(); }, is_refused);
  EXPECT_THAT([&] { export_checkpoint(dir, root / "out"); }, is_refused);
  EXPECT_THAT(names(), ElementsAre("step-00000001", "step-00000002"));
}

TEST_F(Checkpoints, MayHaveAManifestOfManyMegabytes) {
  save({1});
  rewrite_manifest(dir / "step-00000001",
                   [](nlohmann::json& manifest) { manifest["comment"] = std::string(5 << 20, 'x'); });
  EXPECT_EQ(loaded_step(), 1);
}

TEST_F(Checkpoints, RefuseADirectoryThatHoldsARunOrIsInUse) {
  const Scenario scenario = job();
  {
    const CheckpointStore live(scenario, *processes, false);
    EXPECT_THAT([&] { load(); }, ThrowsMessage<InputError>(HasSubstr("still going")));
  }
  save({3});
  EXPECT_THAT([&] { CheckpointStore(scenario, *processes, false); }, ThrowsMessage<InputError>(HasSubstr("--resume")));
  EXPECT_EQ(loaded_step(), 3);
}

TEST_F(Checkpoints, RefuseAPathThatIsAFileOrACheckpoint) {
  save({3});
  dir /= "step-00000003";
  EXPECT_THAT([&] { load(); }, ThrowsMessage<InputError>(HasSubstr("itself a checkpoint")));
  dir /= "manifest.json";
  EXPECT_THAT([&] { load(); }, ThrowsMessage<InputError>(HasSubstr("cannot be used")));
}

TEST_F(Checkpoints, RefuseAnotherModelOrDataOrder) {
  save({3});
  for (const auto& change : std::map<std::string, std::string>{{"model.layers=4", "model.layers was 3 and is now 4"},
                                                               {"model.rope_theta=500", "another model"},
                                                               {"train.seed=1", "train.seed was 0"},
                                                               {"train.seq=8", "train.seq was 12"},
                                                               {"train.global_batch=8", "another run"},
                                                               {"train.steps=2", "past train.steps"}}) {
    EXPECT_THAT([&] { load({change.first}); }, ThrowsMessage<InputError>(HasSubstr(change.second)));
  }
  EXPECT_EQ(loaded_step({"plan.zero=3", "cluster.cards=4"}), 3);
  EXPECT_THAT(notes, IsEmpty());
  EXPECT_EQ(loaded_step({"train.lr=0.5", "precision.dtype=bf16"}), 3);
  EXPECT_THAT(notes, ElementsAre(AllOf(HasSubstr("train.lr was 0.01 and is now 0.5"), HasSubstr("now bf16"))));
}

TEST_F(Checkpoints, RefuseAFineTuneInPlaceOfFullTraining) {
  save({3});
  for (const auto& change :
       std::map<std::string, std::string>{{"train.lora=true", "train.lora.rank was unset and is now 8"},
                                          {"train.freeze=head", "trained other parameters: train.freeze"},
                                          {"train.lengths=[5, 7]", "train.lengths was unset"},
                                          {"train.prompt_share=0.5", "other data in each step: train.prompt_share"}}) {
    EXPECT_THAT([&] { load({change.first}); }, ThrowsMessage<InputError>(HasSubstr(change.second)));
  }
}

TEST_F(Checkpoints, RefuseAnotherFineTune) {
  const Settings tuned = {"train.lora.rank=2", "train.lora.alpha=4", "train.freeze=layers 0-0", "train.lengths=[5, 7]"};
  save({3}, tuned);
  EXPECT_THAT([&] { load(); }, ThrowsMessage<InputError>(HasSubstr("train.lora.rank was 2 and is now unset")));
  for (const std::string change :
       {"train.lora.rank=3", "train.lora.alpha=5", "train.lora.targets=q", "train.lora.also_train=head",
        "train.freeze=layers 0-1", "train.lengths=[7, 5]", "train.batching=pack"}) {
    EXPECT_THAT([&] { load(tuned + Settings{change}); },
                ThrowsMessage<InputError>(HasSubstr(change.substr(0, change.find('=')) + " was")));
  }
  EXPECT_EQ(loaded_step(tuned + Settings{"train.batching=pad_to_seq", "load.weights=host"}), 3);
}

TEST_F(Checkpoints, KnowDataByItsContent) {
  fs::create_directories(root);
  const auto corpus = [&](const std::string& name, const std::string& text) {
    write_file(root / name, text);
    return Settings{"train.data=" + (root / name).string()};
  };
  save({3}, corpus("a.txt", "0123456789"));
  EXPECT_EQ(loaded_step(corpus("moved.txt", "0123456789")), 3);
  EXPECT_THAT([&] { load(corpus("a.txt", "0123456780")); }, ThrowsMessage<InputError>(HasSubstr("train.data")));
}

TEST_F(Checkpoints, LoseNothingWhenAWriteFails) {
  save({1});
  rlimit before{};
  getrlimit(RLIMIT_FSIZE, &before);
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  for (const rlim_t bytes : {100, 1000}) {  // too few for a card's file, and then for the manifest
    const rlimit small{bytes, before.rlim_max};
    setrlimit(RLIMIT_FSIZE, &small);
    EXPECT_THAT(
        [&] {
          save({2}, {"checkpoint.dir=x", "checkpoint.keep=1"});
        },
        ThrowsMessage<std::runtime_error>(AllOf(HasSubstr("cannot save step 2"), HasSubstr("File too large"))));
    setrlimit(RLIMIT_FSIZE, &before);
    EXPECT_THAT(names(), ElementsAre("step-00000001"));
  }
  std::signal(SIGXFSZ, handler);
  EXPECT_EQ(loaded_step(), 1);
}

}  // namespace
}  // namespace shardlab::testing
