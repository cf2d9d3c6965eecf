// The handles to scenario keys, and the option tables that name keys as text.
#include "scenario/keys/key_name.h"

#include "frameworks/option_lists.h"
#include "scenario/keys/keys.h"
#include "tests/scenario/support.h"

namespace shardlab::test {
namespace {

template <std::size_t kSize>
struct Literal {
  constexpr Literal(const char (&text)[kSize]) { std::copy_n(text, kSize, letters); }
  char letters[kSize]{};
};

template <typename Handle, Literal kText>
concept Compiles = requires { typename std::bool_constant<(Handle(kText.letters), true)>; };

static_assert(Compiles<KeyName, "plan.zero"> && !Compiles<KeyName, "plan.zer"> && !Compiles<KeyName, "plan">);
static_assert(Compiles<KeyPatterns, "plan.* !plan.tp"> && !Compiles<KeyPatterns, "plan.* !plan.pt">);
static_assert(!Compiles<KeyPatterns, "plan.tp plans.*">);

TEST(KeyName, TheNamesAreThoseOfTheTable) {
  std::vector<std::string_view> paths;
  for (const Key& key : scenario_keys()) paths.push_back(key.path);
  std::ranges::sort(paths);
  EXPECT_THAT(paths, ::testing::ElementsAreArray(kKeyNames));
  EXPECT_TRUE(KeyName::parse("plan.zero") == "plan.zero"_key);
  EXPECT_FALSE(KeyName::parse("plan.zer"));
}

TEST(KeyName, PatternsAddAndTakeOut) {
  const KeySet keys = KeyPatterns("precision.*_dtype plan.recompute_i* !plan.recompute_in_advance").keys();
  EXPECT_THAT(Names(keys.begin(), keys.end()),
              ::testing::ElementsAre("plan.recompute_interval", "precision.grad_dtype", "precision.moment_dtype"));
}

TEST(OptionTables, RowsUseOnlyTheColumnsThatTheirFrameworkReads) {
  using frameworks::KeyRow;
  using frameworks::option_list;
  using enum KeyRow::Writing;
  for (const char* section : {"megatron", "mindspeed"}) {
    for (const KeyRow& row : option_list("megatron", section).rows) {
      EXPECT_TRUE(row.tools.empty() && row.writing == always && !row.trainer_checks && row.if_absent.children.empty())
          << row.key;
    }
  }
  for (const KeyRow& row : option_list("deepspeed", "config").rows) {
    EXPECT_TRUE(row.names.size() == 1 && row.if_given.empty() && row.tools.empty() && row.if_absent.children.empty())
        << row.key;
  }
  const Names tools = {"llamafactory", "swift", "trl", "trainer"};
  for (const KeyRow& row : option_list("trainer", "job").rows) {
    EXPECT_TRUE(row.if_given.empty() && !row.trainer_checks) << row.key;
    EXPECT_THAT(row.writing, ::testing::AnyOf(always, if_given, by_hand)) << row.key;
    EXPECT_THAT(row.tools, ::testing::IsSubsetOf(tools));
    for (const Value& tool : row.if_absent.children) EXPECT_THAT(tools, ::testing::Contains(tool.key));
  }
}

}  // namespace
}  // namespace shardlab::test
