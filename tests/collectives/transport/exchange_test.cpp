#include "collectives/exchange.h"

#include <gtest/gtest.h>
#include <mpi.h>

#include <map>
#include <numeric>

#include "collectives/communicator.h"
#include "collectives/fabric.h"
#include "core/random.h"
#include "kernels/elementwise.h"
#include "scenario/card_file.h"
#include "tests/collectives/transport/world.h"

namespace shardlab {
namespace {

using Values = std::vector<float>;
using Input = Values (*)(int card, int64_t elements);

constexpr std::array kKinds = {CollectiveKind::all_reduce, CollectiveKind::reduce_scatter, CollectiveKind::all_gather};

/// Below 16, so that sums over 8 cards are exact in every dtype and in any order.
Values small_integers(int card, int64_t elements) {
  Values values(elements);
  for (int64_t at = 0; at < elements; ++at) values[at] = static_cast<float>(RandomStream(card, "exact").bits(at) % 16);
  return values;
}

Values noise(int card, int64_t elements) {
  Values values(elements);
  for (int64_t at = 0; at < elements; ++at) values[at] = static_cast<float>(RandomStream(card, "noise").normal(at));
  return values;
}

Topology topology_of(const std::string& card, int cards, int cards_per_node) {
  return Topology({.card = load_card(card), .cards = cards, .cards_per_node = cards_per_node});
}

struct Member {
  Endpoint endpoint;
  Rounds rounds;
  Payload buffer;
  std::optional<Exchange> exchange;
};

/// Carries out a collective among all the cards, and returns the buffer of each local one.
std::map<int, Values> carry_out(Processes& processes, const Topology& topology, int cards, const Collective& collective,
                                Input input) {
  std::vector<int> group(cards);
  std::iota(group.begin(), group.end(), 0);
  const Communicator communicator(topology, {group});
  const int64_t elements = collective.elements;
  Fabric fabric(processes, cards);
  std::map<int, Member> members;
  for (const int card : fabric.local_cards()) {
    Member& member = members[card] = {{card, &fabric.transport(), &topology},
                                      communicator.rounds(collective, card),
                                      Payload(elements * element_bytes(collective.dtype))};
    kernels::convert(kernels::matrix_of(input(card, elements).data(), 1, elements),
                     {member.buffer.data(), collective.dtype, 1, elements});
    member.exchange.emplace(member.endpoint, member.rounds, 0, member.buffer.data(), collective.dtype);
  }
  EXPECT_TRUE(fabric.run(
      [&](int card) { return members.at(card).exchange->advance() ? CardProgress::finished : CardProgress::waiting; }));
  std::map<int, Values> results;
  for (const auto& [card, member] : members) {
    EXPECT_EQ(member.endpoint.sent_bytes, communicator.sent_bytes(collective, card));
    Values& values = results[card] = Values(elements);
    kernels::convert({member.buffer.data(), collective.dtype, 1, elements},
                     kernels::matrix_of(values.data(), 1, elements));
  }
  return results;
}

/// The part of this rank's buffer that the collective defines, as MPI computes it.
Values by_mpi(const Collective& collective) {
  const auto elements = static_cast<int>(collective.elements);
  const int chunk = elements / world().count();
  Values values = small_integers(world().rank(), elements);
  switch (collective.kind) {
    case CollectiveKind::all_reduce:
      MPI_Allreduce(MPI_IN_PLACE, values.data(), elements, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
      break;
    case CollectiveKind::reduce_scatter:
      MPI_Reduce_scatter_block(MPI_IN_PLACE, values.data(), chunk, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
      values.resize(chunk);
      break;
    case CollectiveKind::all_gather:
      MPI_Allgather(MPI_IN_PLACE, 0, MPI_FLOAT, values.data(), chunk, MPI_FLOAT, MPI_COMM_WORLD);
      break;
    default: break;
  }
  return values;
}

void expect_same_as_mpi(const Topology& topology, const Collective& collective) {
  Values ours = carry_out(world(), topology, world().count(), collective, small_integers).at(world().rank());
  if (collective.kind == CollectiveKind::reduce_scatter) {
    const int64_t chunk = collective.elements / world().count();
    ours = Values(ours.begin() + world().rank() * chunk, ours.begin() + (world().rank() + 1) * chunk);
  }
  EXPECT_TRUE(ours == by_mpi(collective)) << "kind " << static_cast<int>(collective.kind) << " of "
                                          << collective.elements << " " << name_of(collective.dtype);
}

TEST(MpiOracle, OurCollectivesGiveWhatMpisOwnDo) {
  const int cards = world().count();
  // A mesh, a switch, nodes of several cards and nodes of one each call for another algorithm.
  for (const auto& [card, cards_per_node] :
       {std::pair{"ascend-910b3", 8}, {"a100-80g", 8}, {"ascend-910b3", 4}, {"ascend-910b3", 1}}) {
    SCOPED_TRACE(testing::Message() << card << ", " << cards_per_node << " a node");
    const Topology topology = topology_of(card, cards, cards_per_node);
    for (const DType dtype : {DType::fp32, DType::bf16, DType::fp16}) {
      for (const CollectiveKind kind : kKinds) {
        for (const int64_t chunk : {0, 1, 20'011}) expect_same_as_mpi(topology, {kind, chunk * cards, dtype});
      }
      for (const int64_t uneven : {1, 1009}) expect_same_as_mpi(topology, {CollectiveKind::all_reduce, uneven, dtype});
    }
  }
}

TEST(Exchange, GivesEveryCardTheSameBitsHoweverTheCardsAreDealt) {
  const std::unique_ptr<Processes> alone = single_process();
  for (const int cards : {1, 2, 7, 16}) {
    const Topology topology = topology_of("ascend-910b3", cards, 8);
    for (const DType dtype : {DType::fp32, DType::bf16}) {
      const Collective collective{CollectiveKind::all_reduce, 5003, dtype};
      const Values expected = carry_out(*alone, topology, cards, collective, noise).at(0);
      for (const auto& [card, values] : carry_out(world(), topology, cards, collective, noise)) {
        EXPECT_TRUE(values == expected) << "card " << card << " of " << cards;
      }
    }
  }
}

TEST(Exchange, ReducesInTheWireDtype) {
  const Input large = [](int, int64_t elements) { return Values(elements, 40'000); };  // two exceed fp16's 65504
  const Topology topology = topology_of("ascend-910b3", 2, 8);
  for (const auto& entry : carry_out(world(), topology, 2, {CollectiveKind::all_reduce, 4, DType::fp16}, large)) {
    EXPECT_EQ(entry.second, Values(4, std::numeric_limits<float>::infinity()));
  }
}

TEST(Exchange, NamesTheCardThatNeverSent) {
  const Topology topology = topology_of("ascend-910b3", 3, 8);
  Fabric fabric(world(), 3);
  const Rounds rounds = {{.receives = {{.peer = 1, .elements = 1}, {.peer = 2, .elements = 1}}}};
  Endpoint endpoint{0, &fabric.transport(), &topology};
  Payload buffer(4);
  Exchange exchange(endpoint, rounds, 0, buffer.data(), DType::fp32);
  EXPECT_FALSE(fabric.run([&](int card) {
    if (card == 1) fabric.transport().send({1, 0, 0}, Payload(4));
    return card != 0 || exchange.advance() ? CardProgress::finished : CardProgress::waiting;
  }));
  EXPECT_TRUE(world().rank() != 0 || exchange.awaited_card() == 2);
}

}  // namespace
}  // namespace shardlab
