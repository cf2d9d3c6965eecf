#include "collectives/transport/fabric.h"

#include <gmock/gmock.h>

#include <atomic>
#include <chrono>
#include <numeric>
#include <thread>

#include "collectives/transport/mpi_transport.h"
#include "collectives/transport/serialization.h"
#include "collectives/transport/shared_buffer_pool.h"
#include "core/random.h"
#include "tests/collectives/transport/world.h"

namespace shardlab {
namespace {

constexpr int kCards = 8;

Payload payload_of(int value) {
  Payload payload;
  push_value(payload, value);
  return payload;
}

Payload pattern(std::size_t bytes) {
  Payload payload(bytes);
  for (std::size_t at = 0; at < bytes; ++at) payload[at] = static_cast<std::byte>(at % 251);
  return payload;
}

bool holds(const std::optional<ReceivedMessage>& received, const Payload& expected) {
  return received && std::equal(expected.begin(), expected.end(), received->bytes.begin(), received->bytes.end());
}

/// Cards pass a count around a ring, each adding one. A card finishes when it has seen the count `laps` times.
struct Relay {
  Relay(Fabric& fabric, int ring_cards, int ring_laps)
      : transport(fabric.transport()), cards(ring_cards), laps(ring_laps) {
    if (world().rank() == 0) transport.send({cards - 1, 0, 0}, payload_of(0));
  }

  CardProgress operator()(int card) {
    while (seen[card] < laps) {
      const std::optional<ReceivedMessage> count = transport.try_receive({(card + cards - 1) % cards, card, 0});
      if (!count) return CardProgress::waiting;
      const int hops = seen[card]++ * cards + card;
      EXPECT_TRUE(holds(count, payload_of(hops)));
      if (hops + 1 < last_hop) transport.send({card, (card + 1) % cards, 0}, payload_of(hops + 1));
    }
    return CardProgress::finished;
  }

  Transport& transport;
  int cards;
  int laps;
  int last_hop = cards * laps;
  std::vector<int> seen = std::vector<int>(cards);
};

TEST(Processes, ShareGivesEveryonesBytesByRank) {
  const auto bytes_of = [](int rank) {
    return std::string(static_cast<std::size_t>(rank) * 50'000, static_cast<char>(rank - 1));
  };
  std::vector<std::string> expected(world().count());
  for (int rank = 0; rank < world().count(); ++rank) expected[rank] = bytes_of(rank);
  for (int repeat = 0; repeat < 20; ++repeat) EXPECT_TRUE(world().share(bytes_of(world().rank())) == expected);
}

TEST(Fabric, DealsEveryCardOnceAndEvenly) {
  for (const int cards : {1, 2, 7, 8, 19}) {
    const Fabric fabric(world(), cards);
    const std::string own(fabric.local_cards().begin(), fabric.local_cards().end());
    EXPECT_THAT(std::ssize(own) - cards / world().count(), testing::AnyOf(0, 1));
    std::string dealt;
    for (const std::string& hand : world().share(own)) dealt += hand;
    std::string expected(cards, '\0');
    std::iota(expected.begin(), expected.end(), '\0');
    EXPECT_EQ(dealt, expected);
  }
}

TEST(Fabric, ResumesACardWheneverAMessageReachesIt) {
  for (const int cards : {1, 2, 7, 19}) {
    Fabric fabric(world(), cards);
    Relay relay(fabric, cards, 20);
    EXPECT_TRUE(fabric.run(std::ref(relay)));
    for (const int card : fabric.local_cards()) EXPECT_EQ(relay.seen[card], 20);
  }
}

TEST(Fabric, KeepsManyRunsApart) {
  Fabric fabric(world(), kCards);
  for (int run = 0; run < 300; ++run) {
    Relay relay(fabric, kCards, 1);
    const bool hangs = run % 100 == 50;
    if (hangs) relay.last_hop = 3;
    EXPECT_EQ(fabric.run(std::ref(relay)), !hangs);
  }
}

TEST(Fabric, FindsAHangOnlyAfterAllThatCouldHappenHas) {
  Fabric fabric(world(), kCards);
  Relay relay(fabric, kCards, 30);
  relay.last_hop = 29 * kCards + 5;
  EXPECT_FALSE(fabric.run(std::ref(relay)));
  for (const int card : fabric.local_cards()) EXPECT_EQ(relay.seen[card], card < 5 ? 30 : 29);
}

TEST(Fabric, FindsAHangWhereEveryCardWaits) {
  Fabric fabric(world(), kCards);
  EXPECT_FALSE(fabric.run([](int) { return CardProgress::waiting; }));
}

TEST(Fabric, DoesNotTakeASlowCardForAHang) {
  Fabric fabric(world(), kCards);
  Relay relay(fabric, kCards, 2);
  EXPECT_TRUE(fabric.run([&](int card) {
    if (card % 3 == 1) std::this_thread::sleep_for(std::chrono::milliseconds(30));
    return relay(card);
  }));
}

TEST(Fabric, KeepsEachChannelInOrderAndNeverResumesACardTwiceAtOnce) {
  constexpr int kMessages = 40;
  const auto message = [](int from, int to, int index) {
    // Short messages go through MPI, and long ones through the buffer pool.
    Payload payload(RandomStream(from * kCards + to, "size").bits(index) % 3 * 20'000);
    push_value(payload, index);
    return payload;
  };
  Fabric fabric(world(), kCards);
  std::array<std::atomic<int>, kCards> inside{};
  std::array<bool, kCards> sent{};
  std::array<int, kCards> taken{};
  const auto take_all = [&](int card) {
    for (; taken[card] < kCards * kMessages; ++taken[card]) {
      const int from = taken[card] % kCards;
      const int index = (taken[card] / kCards) ^ 1;  // the second tag first
      const std::optional<ReceivedMessage> received = fabric.transport().try_receive({from, card, index % 2});
      if (!received) return CardProgress::waiting;
      EXPECT_TRUE(holds(received, message(from, card, index)));
    }
    return CardProgress::finished;
  };
  EXPECT_TRUE(fabric.run([&](int card) {
    EXPECT_EQ(++inside[card], 1);
    for (int index = 0; !sent[card] && index < kMessages; ++index) {
      for (int to = 0; to < kCards; ++to) fabric.transport().send({card, to, index % 2}, message(card, to, index));
    }
    sent[card] = true;
    const CardProgress progress = take_all(card);
    --inside[card];
    return progress;
  }));
}

TEST(Fabric, CarriesPayloadsOfAnyLengthAndKeepsThemUntilTaken) {
  Fabric fabric(world(), 2);

  for (const std::size_t bytes : {std::size_t{0}, SharedBufferPool::kMinBytes, MpiTransport::kFragmentBytes,
                                  2 * MpiTransport::kFragmentBytes + 1}) {
    EXPECT_TRUE(fabric.run([&](int card) {
      if (card == 0) fabric.transport().send({0, 1, 7}, pattern(bytes));
      return CardProgress::finished;
    }));
    EXPECT_TRUE(fabric.run([&](int card) {
      EXPECT_TRUE(card == 0 || holds(fabric.transport().try_receive({0, 1, 7}), pattern(bytes))) << bytes;
      return CardProgress::finished;
    }));
  }
}

TEST(Fabric, KeepsOrderAndContentsWhenTheBufferPoolOverflowsAndIsReused) {
  constexpr int kMessages = 6;
  Fabric fabric(world(), 2);
  const auto message = [](int index) { return Payload(300'000 - index, static_cast<std::byte>(index)); };
  for (const int first : {0, kMessages}) {
    for (const int acting : {0, 1}) {
      EXPECT_TRUE(fabric.run([&](int card) {
        for (int index = first; card == acting && index < first + kMessages; ++index) {
          if (card == 0) fabric.transport().send({0, 1, 0}, message(index));
          EXPECT_TRUE(card == 0 || holds(fabric.transport().try_receive({0, 1, 0}), message(index))) << index;
        }
        return CardProgress::finished;
      }));
    }
  }
}

TEST(Fabric, RethrowsWhatACardThrewAndRunsAgain) {
  const std::unique_ptr<Processes> alone = single_process();
  Fabric fabric(*alone, kCards);
  const auto faulty = [](int card) { return card == 5 ? throw std::out_of_range("card 5") : CardProgress::waiting; };
  EXPECT_THROW(fabric.run(faulty), std::out_of_range);
  EXPECT_TRUE(fabric.run([](int) { return CardProgress::finished; }));
}

}  // namespace
}  // namespace shardlab
