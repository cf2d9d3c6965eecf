#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <iterator>

#include "tests/fuzz/parsers.h"

namespace shardlab::testing {
namespace {

/// corpus/KIND/ holds the fuzzer's seeds, named good-*, and inputs that it found faults with, named bad-*.
TEST(Corpus, GoodFilesAreReadAndBadOnesRefused) {
  int files = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(SHARDLAB_SOURCE_DIR "/tests/fuzz/corpus")) {
    if (!entry.is_regular_file()) continue;
    const std::filesystem::path& path = entry.path();
    std::ifstream stream(path, std::ios::binary);
    const std::string bytes(std::istreambuf_iterator<char>(stream), {});
    EXPECT_EQ(is_accepted_as(path.parent_path().filename(), bytes), path.filename().string().starts_with("good-"))
        << path;
    ++files;
  }
  EXPECT_GE(files, 7);
}

}  // namespace
}  // namespace shardlab::testing
