#include "io/document.h"

#include "core/units.h"
#include "support.h"

namespace shardlab::test {
namespace {

Value value(const std::string& text) { return parse_document("key: " + text, "file.yaml").at("key"); }

std::string parse_refusal(const std::string& text) {
  return refusal_of([&] { parse_document(text, "file.yaml"); });
}

TEST(Document, RefusalNamesFileLineKeyValueAndWhatIsValid) {
  const Value document = parse_document("# comment\nlinks:\n  - name: a\n    lanes: 99\n", "card.yaml");
  EXPECT_EQ(refusal_of([&] { return document.at("links").items()[0].at("lanes").integer(1, 16); }),
            "card.yaml:4: links[0].lanes = 99: expected a whole number from 1 to 16");
  EXPECT_THAT(refusal_of([&] { document.allow_only({"name", "link"}); }), HasSubstr("did you mean link?"));
  EXPECT_THAT(refusal_of([&] { return document.at("name"); }), HasSubstr("name is required"));
}

TEST(Document, ReadsNumbersAsPeopleWriteThem) {
  for (const char* text : {"500000000", "5e8", "5.0E+8", "\"500000000\"", "500_000_000", "+500000000"}) {
    EXPECT_EQ(value(text).integer(0, 1LL << 40), 500'000'000) << text;
  }
  EXPECT_EQ(value("9007199254740993").integer(0, 1LL << 60), 9007199254740993);
  EXPECT_EQ(value("'3e-4'").number(0, 1), 3e-4);
  EXPECT_FALSE(value("OFF").flag());
  EXPECT_TRUE(value("Yes").flag());
}

TEST(Document, RefusesWhatIsNotANumber) {
  for (const char* text : {"nan", ".nan", "inf", "1e999", "1,5", "4k", "0x10", "[1]", "''", "true", "1 2"}) {
    EXPECT_THAT(refusal_of([&] { return value(text).number(-1e300, 1e300); }), HasSubstr("expected a number")) << text;
  }
  for (const char* text : {"1.5", "99999999999999999999", "1e19", "-1"}) {
    EXPECT_THAT(refusal_of([&] { return value(text).integer(0, 1LL << 62); }), HasSubstr("whole number")) << text;
  }
}

TEST(Document, ReadsSizes) {
  for (const char* text : {"64GiB", "64 GiB", "64 gib", "65536 MiB", "68719476736"}) {
    EXPECT_EQ(value(text).bytes(), 64 * kGiB) << text;
  }
  EXPECT_EQ(value("80 GB").bytes(), 80'000'000'000);
  for (const char* text : {"64", "64 G", "64 Gb", "-1 GiB", "1e30 GiB", "64 GB/s"}) {
    EXPECT_THAT(refusal_of([&] { return value(text).bytes(); }), HasSubstr("expected a size")) << text;
  }
}

TEST(Document, NeverConfusesBitsWithBytes) {
  for (const char* text : {"200 Gb/s", "200Gbps", "200 gbps", "200 Gbit/s", "25 GB/s", "25GBps", "25000 MB/s"}) {
    EXPECT_EQ(value(text).bytes_per_s(), 25e9) << text;
  }
  for (const char* text : {"200", "200 gb/s", "200 GBPS", "200 GB/S", "200 GB", "200G"}) {
    EXPECT_THAT(refusal_of([&] { return value(text).bytes_per_s(); }), HasSubstr("(bits)")) << text;
  }
}

TEST(Document, ReadsDurationsAndFrequencies) {
  EXPECT_DOUBLE_EQ(value("10 us").seconds(), 1e-5);
  EXPECT_DOUBLE_EQ(value("10µs").seconds(), 1e-5);
  EXPECT_DOUBLE_EQ(value("1800 MHz").hertz(), 1.8e9);
  EXPECT_THAT(refusal_of([] { return value("10").seconds(); }), HasSubstr("expected a duration"));
}

TEST(Document, CopiesAnAliasUnderItsOwnPath) {
  const Value document = parse_document("a: &shared {x: 1}\nb: *shared\n", "file.yaml");
  EXPECT_EQ(document.at("b").at("x").path, "b.x");
  EXPECT_EQ(document.at("b").at("x").integer(0, 9), 1);
}

TEST(Document, ReadsJsonEscapesOfAnyCharacter) {
  const Value document = parse_document(R"({"a": "\u4e2d\ud83d\ude00", "b": "\\ud83d\\ude00"})", "file.json");
  EXPECT_EQ(document.at("a").text(), "\u4e2d\U0001f600");
  EXPECT_EQ(document.at("b").text(), R"(\ud83d\ude00)");
}

TEST(Document, RefusesAmbiguousOrBrokenText) {
  EXPECT_EQ(parse_refusal("a: 1\nb: 2\nA: 3\n"),
            "file.yaml:3: A: this key is written twice, first on line 1; keep one");
  EXPECT_THAT(parse_refusal("a: 1\n---\nb: 2\n"), HasSubstr("second document"));
  EXPECT_THAT(parse_refusal("a: [1\nb: 2\n"), HasSubstr("not valid YAML"));
  EXPECT_THAT(parse_refusal(","), HasSubstr("not valid YAML"));
  EXPECT_THAT(parse_refusal("a: &self [*self]"), HasSubstr("alias"));
}

TEST(Document, NamesCharactersThatOnlyLookRight) {
  EXPECT_THAT(parse_refusal("a:\n\tb: 1\n\tc: 2\n"), HasSubstr("has a tab"));
  EXPECT_THAT(parse_refusal("a：1\nb: 2\n"), HasSubstr("line 1 has a full-width colon"));
  EXPECT_EQ(parse_document("# comment\ra: 1\r", "file.yaml").at("a").line, 2);
}

TEST(Document, RefusesTextThatWouldExhaustMemory) {
  std::string bomb = "k0: &k0 [x, x]\n";
  for (int level = 1; level < 25; ++level) bomb += fmt::format("k{0}: &k{0} [*k{1}, *k{1}, *k{1}]\n", level, level - 1);
  EXPECT_THAT(parse_refusal(bomb), HasSubstr("limit of 100000 values"));
  EXPECT_THAT(parse_refusal(std::string(5000, '[') + std::string(5000, ']')), HasSubstr("limit of 32 levels"));
  EXPECT_THAT(refusal_of([] { read_document("/dev/zero"); }), HasSubstr("limit"));
}

TEST(Document, ShowsUsersTextSafely) {
  EXPECT_EQ(value("\"\\e[2J{}\"").shown(), "\\x1b[2J{}");
  EXPECT_LT(value(std::string(10'000, 'x')).shown().size(), 300);
}

}  // namespace
}  // namespace shardlab::test
