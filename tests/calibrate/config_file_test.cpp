#include "training/calibrate/config_file.h"

#include <gtest/gtest.h>

#include "shardlab/errors.h"

namespace shardlab::calibrate {
namespace {

TEST(ConfigFile, RemembersTheValueAndCommentFromBeforeAnyFit) {
  const std::string original = "links:\n  - name: a\n    rate: 20 GB/s                   # [spec]: x (y); z\n";
  ConfigFile file{"cards", "mine", original};
  for (const char* rate : {"18 GB/s", "17 GB/s"}) file.set("links.0.rate", rate, file.unfitted("links.0.rate"));
  EXPECT_EQ(file.text,
            "links:\n  - name: a\n    rate: 17 GB/s                   # fitted from 20 GB/s ([spec]: x (y); z)\n");
  file.set("links.0.rate", *file.unfitted("links.0.rate"), std::nullopt);
  EXPECT_EQ(file.text, original);
}

TEST(ConfigFile, AddsAKeyAtTheEndOfItsSection) {
  for (const auto& [before, after] : {std::pair{"time:\n  a: 1\nmemory: {}\n", "time:\n  a: 1\n  b: 2\nmemory: {}\n"},
                                      {"time: {}\n", "time:\n  b: 2\n"},
                                      {"from: x\n", "from: x\ntime:\n  b: 2\n"}}) {
    ConfigFile file{"frameworks", "mine", before};
    file.set("time.b", "2", std::nullopt);
    EXPECT_EQ(file.text, after);
  }
}

TEST(ConfigFile, RefusesToRewriteALineWithOtherKeys) {
  ConfigFile file{"frameworks", "mine", "time: {a: 1, b: 2}\n"};
  EXPECT_THROW(file.set("time.b", "3", "2"), InputError);
}

}  // namespace
}  // namespace shardlab::calibrate
