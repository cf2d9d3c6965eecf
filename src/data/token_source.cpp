#include "data/token_source.h"

#include <algorithm>
#include <boost/algorithm/string/predicate.hpp>

#include "core/errors.h"
#include "data/language.h"
#include "io/document.h"
#include "io/mapped_file.h"
#include "io/npy.h"

namespace shardlab {
namespace {

class TokenFile final : public TokenSource {
 public:
  explicit TokenFile(const TokenRequest& request)
      : name_(request.file),
        file_(request.file),
        is_npy_(boost::iequals(request.file.extension().string(), ".npy") || file_.bytes().starts_with(kNpyMagic)),
        ids_(is_npy_ ? parse_npy(file_.bytes(), name_) : IntegerArray{file_.bytes()}),
        vocab_(request.vocab),
        trained_vocab_(request.trained_vocab) {
    if (!is_npy_ && vocab_ >= 256) return;
    // A corpus of many gigabytes opens at once: past its start, only what the run will read is checked ahead.
    const int64_t ahead = std::max<int64_t>(1 << 24, request.run_tokens + 1);
    for (int64_t index = 0; index < std::min(ids_.size(), ahead); ++index) check(index, ids_[index]);
  }

  void read(int64_t offset, std::span<std::int32_t> tokens) const override {
    for (std::int32_t& token : tokens) {
      const int64_t index = offset++ % ids_.size();
      const int64_t id = ids_[index];
      check(index, id);
      token = static_cast<std::int32_t>(id % trained_vocab_);
    }
  }

  [[nodiscard]] std::optional<double> entropy_nats() const override { return std::nullopt; }

 private:
  void check(int64_t index, int64_t id) const {
    if (id >= 0 && id < vocab_) return;
    refuse(
        "{}: token {} (from 0) is {}, but the model's vocabulary is 0 to {}; {}", printable(name_), index, id,
        vocab_ - 1,
        is_npy_ ? "tokenize with the model's own tokenizer" : "text is read as bytes and needs a model.vocab of 256");
  }

  std::string name_;
  MappedFile file_;
  bool is_npy_;
  IntegerArray ids_;
  int64_t vocab_;
  int64_t trained_vocab_;
};

}  // namespace

std::unique_ptr<TokenSource> open_tokens(const TokenRequest& request) {
  if (request.file.empty())
    return std::make_unique<Language>(request.seed, std::min(request.vocab, request.trained_vocab));
  return std::make_unique<TokenFile>(request);
}

}  // namespace shardlab
