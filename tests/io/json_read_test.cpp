#include "io/json_read.h"

#include <gtest/gtest.h>

#include <vector>

namespace shardlab {
namespace {

template <typename T>
T read_json_as(const char* text) {
  return read_as<T>(nlohmann::json::parse(text));
}

TEST(JsonRead, WholeNumbersAreReadUpToTheEndsOfTheirType) {
  EXPECT_EQ(read_json_as<int>("-2147483648"), INT32_MIN);
  EXPECT_EQ(read_json_as<std::uint64_t>("18446744073709551615"), UINT64_MAX);
  EXPECT_EQ(read_json_as<std::vector<int>>("[3, 1]"), (std::vector{3, 1}));
  EXPECT_EQ((read_json_as<std::map<int, int>>("[[3, 1]]")), (std::map<int, int>{{3, 1}}));
  EXPECT_EQ(read_json_as<std::optional<int>>("null"), std::nullopt);
}

TEST(JsonRead, ANumberThatItsTypeCannotHoldIsRefused) {
  for (const char* text : {"1e25", "3.5", "4294967299", "-2147483649", "true"}) {
    EXPECT_THROW(read_json_as<int>(text), nlohmann::json::exception) << text;
  }
  EXPECT_THROW(read_json_as<std::uint64_t>("-1"), nlohmann::json::exception);
  EXPECT_THROW(read_json_as<std::optional<int>>("3.5"), nlohmann::json::exception);
  EXPECT_THROW(read_json_as<std::vector<int>>("[3, 3.5]"), nlohmann::json::exception);
  EXPECT_THROW((read_json_as<std::map<int, int>>("[[3.5, 1]]")), nlohmann::json::exception);
}

}  // namespace
}  // namespace shardlab
