#include "training/calibrate/config_file.h"

#include <gtest/gtest.h>

#include "shardlab/errors.h"

namespace shardlab::calibrate {
namespace {

TEST(ConfigFile, KeepsACommentInItsColumn) {
  ConfigFile file{"cards", "mine", "links:\n  - name: a\n    rate: 20 GB/s     # [spec]: x (y); z\n"};
  file.set("links.0.rate", "17.5 GB/s");
  EXPECT_EQ(file.text, "links:\n  - name: a\n    rate: 17.5 GB/s   # [spec]: x (y); z\n");
}

TEST(ConfigFile, OnlyAPresetHasARecordedStartingValue) {
  ConfigFile file = with_bases("cards", "a100-80g").front();
  file.set("card_links.0.rate", "1 GB/s");
  EXPECT_EQ(starting_value(file, "card_links.0.rate").value().scalar, "205 GB/s");
  file.source = "/home/me/a100-80g.yaml";
  EXPECT_EQ(starting_value(file, "card_links.0.rate").value().scalar, "1 GB/s");
}

TEST(ConfigFile, EveryStartingValueBelongsToAFigureThatItsPresetStates) {
  const Value starts = starting_values().document();
  ASSERT_FALSE(starts.entries().empty());
  for (const Value& preset : starts.entries()) {
    const std::filesystem::path name = preset.key;
    const ConfigFile file = with_bases(name.parent_path(), name.filename()).front();
    for (const Value& start : preset.entries()) EXPECT_TRUE(file.find(start.key)) << start.place();
  }
}

TEST(ConfigFile, AddsAKeyAtTheEndOfItsSection) {
  for (const auto& [before, after] : {std::pair{"time:\n  a: 1\nmemory: {}\n", "time:\n  a: 1\n  b: 2\nmemory: {}\n"},
                                      {"time: {}\n", "time:\n  b: 2\n"},
                                      {"from: x\n", "from: x\ntime:\n  b: 2\n"}}) {
    ConfigFile file{"frameworks", "mine", before};
    file.set("time.b", "2");
    EXPECT_EQ(file.text, after);
  }
}

TEST(ConfigFile, RefusesToRewriteALineWithOtherKeys) {
  ConfigFile file{"frameworks", "mine", "time: {a: 1, b: 2}\n"};
  EXPECT_THROW(file.set("time.b", "3"), InputError);
}

}  // namespace
}  // namespace shardlab::calibrate
