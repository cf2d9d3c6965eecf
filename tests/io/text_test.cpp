#include <gmock/gmock.h>

#include "io/csv.h"
#include "io/text_file.h"

namespace shardlab {
namespace {

using ::testing::ElementsAre;
using ::testing::FieldsAre;
using namespace std::string_view_literals;

TEST(Text, EveryEncodingAndLineEndGivesTheSameText) {
  for (const std::string_view bytes : {"a\n\u4e2d"sv, "a\r\u4e2d"sv, "\ufeffa\r\n\u4e2d"sv,
                                       "\xff\xfe\x61\0\r\0\n\0\x2d\x4e"sv, "\xfe\xff\0a\0\n\x4e\x2d"sv}) {
    EXPECT_EQ(decode_text(bytes), "a\n\u4e2d");
  }
  EXPECT_EQ(decode_text(""), "");
}

TEST(Text, ACommentInAnotherEncodingLeavesTheRestWhole) { EXPECT_EQ(decode_text("# \xe9\na: 1"), "# \ufffd\na: 1"); }

TEST(Csv, ReadsQuotesAsRfc4180Does) {
  std::string_view text = "a, \"b,\"\"c\"\"\" ,,\"d\ne\"\n\n\u4e2d\\,\"\"";
  EXPECT_THAT(take_csv_row(text, ','), FieldsAre(ElementsAre("a", "b,\"c\"", "", "d\ne"), 2));
  EXPECT_THAT(take_csv_row(text, ','), FieldsAre(ElementsAre(""), 1));
  EXPECT_THAT(take_csv_row(text, ','), FieldsAre(ElementsAre("\u4e2d\\", ""), 1));
  EXPECT_EQ(text, "");
}

TEST(Csv, AStrayQuoteJoinsNoCellsAndNoRows) {
  std::string_view text = "19\" rack\t\"open\t\t\nnext\t\"x\"";
  EXPECT_THAT(take_csv_row(text, '\t'), FieldsAre(ElementsAre("19\" rack", "\"open", "", ""), 1));
  EXPECT_THAT(take_csv_row(text, '\t').cells, ElementsAre("next", "x"));
}

}  // namespace
}  // namespace shardlab
