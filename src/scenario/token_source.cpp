#include "scenario/token_source.h"

#include <algorithm>
#include <boost/algorithm/string/predicate.hpp>

#include "core/errors.h"
#include "scenario/document.h"
#include "scenario/language.h"
#include "scenario/mapped_file.h"
#include "scenario/npy.h"

namespace shardlab {
namespace {

class TokenFile final : public TokenSource {
 public:
  TokenFile(const Train& train, int64_t vocab, int64_t trained_vocab)
      : file_(train.data), ids_{file_.bytes()}, trained_vocab_(trained_vocab) {
    const bool is_npy = boost::iequals(train.data.extension().string(), ".npy") || file_.bytes().starts_with(kNpyMagic);
    if (is_npy) ids_ = parse_npy(file_.bytes(), train.data);
    if (!is_npy && vocab >= 256) return;
    // Only what the run will read is checked, so that a corpus of many gigabytes opens at once.
    const int64_t used = std::min(ids_.size(), train.steps * train.global_batch * train.seq + 1);
    for (int64_t index = 0; index < used; ++index) {
      if (ids_[index] >= 0 && ids_[index] < vocab) continue;
      refuse(
          "{}: token {} (from 0) is {}, but the model's vocabulary is 0 to {}; {}", printable(train.data.string()),
          index, ids_[index], vocab - 1,
          is_npy ? "tokenize with the model's own tokenizer" : "text is read as bytes and needs a model.vocab of 256");
    }
  }

  void read(int64_t offset, std::span<std::int32_t> tokens) const override {
    for (std::int32_t& token : tokens) token = static_cast<std::int32_t>(ids_[offset++ % ids_.size()] % trained_vocab_);
  }

  [[nodiscard]] std::optional<double> entropy_nats() const override { return std::nullopt; }

 private:
  MappedFile file_;
  IntegerArray ids_;
  int64_t trained_vocab_;
};

}  // namespace

std::unique_ptr<TokenSource> open_tokens(const Train& train, int64_t vocab, int64_t trained_vocab) {
  if (train.data.empty()) return std::make_unique<Language>(train.seed, std::min(vocab, trained_vocab));
  return std::make_unique<TokenFile>(train, vocab, trained_vocab);
}

}  // namespace shardlab
