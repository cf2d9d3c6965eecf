// Inputs are small whole numbers that any process can work out, so results are compared exactly.
#include <algorithm>
#include <map>

#include "app/microbench/collective_sweep.h"
#include "collectives/transport/exchange.h"
#include "collectives/transport/fabric.h"
#include "core/errors.h"
#include "core/random.h"
#include "core/units.h"
#include "kernels/elementwise.h"

namespace shardlab::microbench {
namespace {

constexpr int kLargestTerm = 15;
constexpr int kLargestCopied = 255;
constexpr int64_t kBlockElements = 4096;

/// Up to here the dtype holds every whole number.
int64_t largest_exact(DType dtype) {
  if (dtype == DType::bf16) return 1 << 8;
  return dtype == DType::fp16 ? 1 << 11 : 1 << 24;
}

/// Each card's input, and the output that the collective is defined to give.
class ExpectedValues {
 public:
  ExpectedValues(const Collective& collective, int cards)
      : collective_(collective),
        cards_(cards),
        chunk_(collective.elements / cards),
        reduces_(collective.kind == CollectiveKind::all_reduce || collective.kind == CollectiveKind::reduce_scatter),
        turns_(ceil_div(cards, largest_exact(collective.dtype) / kLargestTerm)) {
    if (!reduces_) return;
    sums_.resize(collective.elements);
    for (int card = 0; card < cards; ++card) {
      for (int64_t at = 0; at < collective.elements; ++at) sums_[at] += input(card, at);
    }
  }

  [[nodiscard]] int64_t buffer_elements() const {
    return collective_.elements * (collective_.kind == CollectiveKind::all_to_all ? 2 : 1);
  }

  /// Where a sum over all cards would round, the cards take turns to give an element its terms.
  [[nodiscard]] float input(int card, int64_t at) const {
    const std::uint64_t bits = random_.bits(at * cards_ + card);
    if (!reduces_) return static_cast<float>(1 + bits % kLargestCopied);
    return turns_ == 1 || (card + at) % turns_ == 0 ? static_cast<float>(1 + bits % kLargestTerm) : 0;
  }

  /// Nothing where the collective leaves scratch, or a card's own chunk of an all-to-all, which never travels.
  [[nodiscard]] std::optional<float> output(int card, int64_t at) const {
    switch (collective_.kind) {
      case CollectiveKind::all_reduce: return sums_[at];
      case CollectiveKind::reduce_scatter: return owner_of(at) == card ? std::optional(sums_[at]) : std::nullopt;
      case CollectiveKind::all_gather: return input(owner_of(at), at);
      case CollectiveKind::broadcast: return input(0, at);
      case CollectiveKind::shift: return input((card + cards_ - 1) % cards_, at);
      case CollectiveKind::all_to_all: break;
    }
    const int sender = owner_of(at) - cards_;
    if (sender < 0 || sender == card) return std::nullopt;
    return input(sender, card * chunk_ + at % chunk_);
  }

 private:
  [[nodiscard]] int owner_of(int64_t at) const { return static_cast<int>(at / chunk_); }

  Collective collective_;
  int cards_;
  int64_t chunk_;
  bool reduces_;
  int64_t turns_;
  RandomStream random_{0, "collective check"};
  std::vector<float> sums_;
};

/// One card's buffer and rounds. The exchange points into them, so it must not move.
class Participant {
 public:
  Participant(const ExpectedValues& expected_values, DType dtype, const Endpoint& endpoint, Rounds rounds)
      : expected_(&expected_values),
        dtype_(dtype),
        endpoint_(endpoint),
        rounds_(std::move(rounds)),
        buffer_(expected_values.buffer_elements() * element_bytes(dtype)),
        exchange_(endpoint_, rounds_, 0, buffer_.data(), dtype) {
    for_each_block([&](int64_t first, std::vector<float>& values, const kernels::Matrix& stored) {
      for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = expected_values.input(endpoint.card, first + i);
      kernels::convert(kernels::matrix_of(values.data(), 1, std::ssize(values)), stored);
    });
  }

  CardProgress advance() { return exchange_.advance() ? CardProgress::finished : CardProgress::waiting; }

  int64_t wrong_elements() {
    int64_t wrong = 0;
    for_each_block([&](int64_t first, std::vector<float>& values, const kernels::Matrix& stored) {
      kernels::convert(stored, kernels::matrix_of(values.data(), 1, std::ssize(values)));
      for (int64_t i = 0; i < std::ssize(values); ++i) {
        const std::optional<float> expected = expected_->output(endpoint_.card, first + i);
        if (expected && *expected != values[i]) ++wrong;
      }
    });
    return wrong;
  }

 private:
  template <typename Visit>
  void for_each_block(Visit visit) {
    std::vector<float> values;
    for (int64_t first = 0; first < expected_->buffer_elements(); first += kBlockElements) {
      values.resize(std::min(kBlockElements, expected_->buffer_elements() - first));
      visit(first, values,
            kernels::Matrix{buffer_.data() + first * element_bytes(dtype_), dtype_, 1, std::ssize(values)});
    }
  }

  const ExpectedValues* expected_;
  DType dtype_;
  Endpoint endpoint_;
  Rounds rounds_;
  Payload buffer_;
  Exchange exchange_;
};

}  // namespace

int64_t count_wrong_elements(const Collective& collective, const Topology& topology,
                             const std::function<Rounds(int card)>& rounds_of, Processes& processes) {
  const ExpectedValues expected_values(collective, topology.cluster().cards);
  std::map<int, Participant> participants;
  Fabric fabric(processes, topology.cluster().cards);
  for (const int card : fabric.local_cards()) {
    participants.try_emplace(card, expected_values, collective.dtype, Endpoint{card, &fabric.transport(), &topology},
                             rounds_of(card));
  }
  ensure(fabric.run([&](int card) { return participants.at(card).advance(); }),
         "a collective of {} elements hung: a card waits for data that none sends", collective.elements);

  int64_t own = 0;
  for (auto& [card, participant] : participants) own += participant.wrong_elements();
  int64_t wrong = 0;
  for (const std::string& count : processes.share(std::to_string(own))) wrong += std::stoll(count);
  return wrong;
}

}  // namespace shardlab::microbench
