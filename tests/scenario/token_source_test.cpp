#include "data/token_source.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "data/language.h"
#include "support.h"

namespace shardlab::test {
namespace {

using ::testing::ElementsAre;
using namespace std::string_literals;

std::vector<std::int32_t> read(const TokenSource& source, int64_t offset, int64_t count) {
  std::vector<std::int32_t> tokens(count);
  source.read(offset, tokens);
  return tokens;
}

std::string npy(const std::string& descr, const std::string& shape, const std::string& data,
                const std::string& fortran_order = "False") {
  const std::string header =
      fmt::format("{{'descr': '{}', 'fortran_order': {}, 'shape': {}, }}   \n", descr, fortran_order, shape);
  return "\x93NUMPY\1\0"s + static_cast<char>(header.size()) + '\0' + header + data;
}

std::unique_ptr<TokenSource> open(const std::string& name, const std::string& bytes, int64_t vocab = 1000,
                                  int64_t trained_vocab = 1000) {
  ScratchFolder folder;
  return open_tokens({.file = folder.write(name, bytes), .vocab = vocab, .trained_vocab = trained_vocab});
}

std::string npy_refusal(const std::string& bytes) {
  return refusal_of([&] { open("ids.npy", bytes); });
}

TEST(Tokens, TextIsBytesAndWraps) {
  const auto text = open("corpus.txt", "ab\xe4");
  EXPECT_THAT(read(*text, 3'000'000'001, 5), ElementsAre('b', 0xe4, 'a', 'b', 0xe4));
  EXPECT_FALSE(text->entropy_nats());
  EXPECT_THAT(refusal_of([] { open("corpus.txt", "ab\xe4", 128, 128); }), HasSubstr("token 2 (from 0) is 228"));
  EXPECT_THAT(refusal_of([] { open("corpus.txt", ""); }), HasSubstr("empty"));
}

TEST(Tokens, ReadsEveryIntegerDtype) {
  for (const int width : {1, 2, 4, 8}) {
    for (const std::string kind : {"<i", "<u", ">i", ">u"}) {
      std::string data;
      for (const char id : {'\7', '\177'}) {
        const std::string zeros(width - 1, '\0');
        data += kind[0] == '<' ? id + zeros : zeros + id;
      }
      EXPECT_THAT(read(*open("ids.npy", npy(kind + std::to_string(width), "(2,)", data)), 0, 3),
                  ElementsAre(7, 127, 7));
    }
  }
  EXPECT_THAT(read(*open("ids", npy("<u2", "(1, 1)", "\x50\xc3"), 50257, 50257), 0, 1), ElementsAre(50000));
}

TEST(Tokens, ReadsAShapeThatPython2Wrote) {
  EXPECT_THAT(read(*open("ids.npy", npy("|u1", "(2L, 2L)", "abcd")), 0, 5), ElementsAre('a', 'b', 'c', 'd', 'a'));
}

TEST(Tokens, AMiniatureTakesIdsModuloItsVocabulary) {
  EXPECT_THAT(read(*open("ids.npy", npy("<u2", "(1,)", "\x05\x03"), 1000, 256), 0, 1), ElementsAre(5));
}

TEST(Tokens, RefusesBadArrays) {
  EXPECT_THAT(npy_refusal(npy("<u2", "(2,)", "\1\1\xe8\x03")), HasSubstr("token 1 (from 0) is 1000"));
  EXPECT_THAT(npy_refusal(npy("|i1", "(1,)", "\x9c")), HasSubstr("is -100"));
  EXPECT_THAT(npy_refusal(npy("<f4", "(1,)", "abcd")), HasSubstr("must be integers"));
  EXPECT_THAT(npy_refusal(npy("|u1", "(2, 2)", "abcd", "True")), HasSubstr("ascontiguousarray"));
  EXPECT_THAT(npy_refusal(npy("|u1", "(0,)", "")), HasSubstr("header.shape[0] = 0"));
  EXPECT_THAT(npy_refusal(npy("|u1", "(4294967296, 4294967296)", "")), HasSubstr("truncated"));
  EXPECT_THAT(npy_refusal("1 2 3 4 5 6 7 8 9"), HasSubstr("numpy.save"));
  const std::string whole = npy("|u1", "(4,)", "abcd");
  for (std::size_t size = 0; size < whole.size(); ++size) EXPECT_NE(npy_refusal(whole.substr(0, size)), "accepted");
}

TEST(Language, ReadsTheSameAtAnyOffsetAndDependsOnTheSeed) {
  const auto language = open_tokens({.vocab = 32000, .trained_vocab = 512});
  const int64_t far = 1'000'000'000'000;
  const auto whole = read(*language, far, 5000);
  for (const int64_t start : {0, 1, 1023, 1024, 2500}) {
    EXPECT_THAT(read(*language, far + start, 1500), ::testing::ElementsAreArray(&whole[start], 1500));
  }
  EXPECT_NE(read(*open_tokens({.seed = 1, .vocab = 32000, .trained_vocab = 512}), far, 5000), whole);
}

TEST(Language, HasTheEntropyThatItClaims) {
  constexpr int64_t kTokens = 1 << 20;
  for (const int64_t vocab : {2, 3, 50, 32000}) {
    const auto language = open_tokens({.vocab = 32000, .trained_vocab = vocab});
    const auto tokens = read(*language, 0, kTokens);
    EXPECT_EQ(*std::max_element(tokens.begin(), tokens.end()) + 1, std::min(vocab, Language::kMaxAlphabet));
    // The loss of the best predictor that knows the previous token and where the chain restarts.
    std::map<int, double> contexts;
    std::map<std::pair<int, int>, double> pairs;
    for (int64_t i = 0; i < kTokens; ++i) {
      const int context = i % Language::kBlockTokens == 0 ? -1 : tokens[i - 1];
      ++contexts[context];
      ++pairs[{context, tokens[i]}];
    }
    double loss = 0;
    for (const auto& [pair, count] : pairs) loss -= count * std::log(count / contexts[pair.first]) / kTokens;
    // A token's loss deviates by under 1 nat, so this is over 3 standard errors of the mean.
    EXPECT_NEAR(loss, language->entropy_nats().value_or(0), 0.003) << vocab;
  }
}

}  // namespace
}  // namespace shardlab::test
