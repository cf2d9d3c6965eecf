#include "collectives/transport/exchange.h"

#include <gtest/gtest.h>
#include <mpi.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <random>

#include "collectives/cost/communicator.h"
#include "collectives/transport/fabric.h"
#include "core/random.h"
#include "kernels/elementwise.h"
#include "scenario/files/card_file.h"
#include "tests/collectives/every_algorithm.h"
#include "tests/collectives/transport/world.h"

namespace shardlab {
namespace {

using Values = std::vector<float>;
using Input = Values (*)(int card, int64_t elements);

constexpr std::array kKinds = {CollectiveKind::all_reduce, CollectiveKind::reduce_scatter, CollectiveKind::all_gather,
                               CollectiveKind::all_to_all, CollectiveKind::broadcast,      CollectiveKind::shift};

/// Below 16, so that sums over 17 cards are exact in every dtype and in any order.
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
  const int64_t elements = collective.elements * (collective.kind == CollectiveKind::all_to_all ? 2 : 1);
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
Values by_mpi(const Collective& collective, int cards, MPI_Comm group) {
  const auto elements = static_cast<int>(collective.elements);
  const int chunk = elements / cards;
  const int rank = world().rank();
  Values values = small_integers(rank, elements);
  switch (collective.kind) {
    case CollectiveKind::all_reduce:
      MPI_Allreduce(MPI_IN_PLACE, values.data(), elements, MPI_FLOAT, MPI_SUM, group);
      break;
    case CollectiveKind::reduce_scatter:
      MPI_Reduce_scatter_block(MPI_IN_PLACE, values.data(), chunk, MPI_FLOAT, MPI_SUM, group);
      values.resize(chunk);
      break;
    case CollectiveKind::all_gather:
      MPI_Allgather(MPI_IN_PLACE, 0, MPI_FLOAT, values.data(), chunk, MPI_FLOAT, group);
      break;
    case CollectiveKind::all_to_all:
      MPI_Alltoall(MPI_IN_PLACE, 0, MPI_FLOAT, values.data(), chunk, MPI_FLOAT, group);
      break;
    case CollectiveKind::broadcast: MPI_Bcast(values.data(), elements, MPI_FLOAT, 0, group); break;
    case CollectiveKind::shift:
      MPI_Sendrecv_replace(values.data(), elements, MPI_FLOAT, (rank + 1) % cards, 0, (rank + cards - 1) % cards, 0,
                           group, MPI_STATUS_IGNORE);
      break;
  }
  return values;
}

/// The same part of one of our buffers.
Values defined_part(const Collective& collective, int cards, int card, Values buffer) {
  const int64_t chunk = collective.elements / cards;
  const auto own = buffer.begin() + card * chunk;
  if (collective.kind == CollectiveKind::reduce_scatter) return {own, own + chunk};
  if (collective.kind != CollectiveKind::all_to_all) return buffer;
  std::copy_n(own, chunk, own + collective.elements);
  return {buffer.begin() + collective.elements, buffer.end()};
}

TEST(MpiOracle, OurCollectivesGiveWhatMpisOwnDo) {
  const int cards = world().count();
  const int rank = world().rank();
  MPI_Comm group = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &group);  // apart from the transport's messages
  // A mesh, a switch, nodes of several cards and nodes of one each call for another algorithm.
  for (const auto& [card, cards_per_node] :
       {std::pair{"ascend-910b3", 8}, {"a100-80g", 8}, {"ascend-910b3", 4}, {"ascend-910b3", 1}}) {
    SCOPED_TRACE(testing::Message() << card << ", " << cards_per_node << " a node");
    const Topology topology = topology_of(card, cards, cards_per_node);
    const auto expect_same = [&](const Collective& collective) {
      const Values ours = carry_out(world(), topology, cards, collective, small_integers).at(rank);
      EXPECT_TRUE(defined_part(collective, cards, rank, ours) == by_mpi(collective, cards, group))
          << "kind " << static_cast<int>(collective.kind) << " of " << collective.elements << " "
          << name_of(collective.dtype);
    };
    for (const DType dtype : {DType::fp32, DType::bf16, DType::fp16}) {
      for (const CollectiveKind kind : kKinds) {
        for (const int64_t chunk : {0, 1, 20'011}) expect_same({kind, chunk * cards, dtype});
      }
      for (const int64_t uneven : {1, 1009}) expect_same({CollectiveKind::all_reduce, uneven, dtype});
    }
  }
  MPI_Comm_free(&group);
}

// The first p ranks make MPI's result for p cards. Rank 0 gathers it, and runs each algorithm on cards of its own,
// since ranks that outnumber the cores are slow to meet.
TEST(EveryAlgorithm, GivesWhatMpiDoesOnEachNumberOfCards) {
  const std::unique_ptr<Processes> alone = single_process();
  const CardSpec card = load_card("ascend-910b3");
  for (int cards = 1; cards <= world().count(); ++cards) {
    MPI_Comm group = MPI_COMM_NULL;
    MPI_Comm_split(MPI_COMM_WORLD, world().rank() < cards ? 0 : MPI_UNDEFINED, 0, &group);
    if (group == MPI_COMM_NULL) continue;
    const std::vector<Topology> topologies = with_every_algorithm({.card = card, .cards = cards, .cards_per_node = 4});
    std::mt19937 random(cards);
    for (const CollectiveKind kind : kKinds) {
      const bool equal_chunks = kind == CollectiveKind::reduce_scatter || kind == CollectiveKind::all_gather ||
                                kind == CollectiveKind::all_to_all;
      for (const auto length : {int64_t{1}, static_cast<int64_t>(2 + random() % 60)}) {
        const Collective collective{kind, equal_chunks ? length * cards : length};
        const Values own = by_mpi(collective, cards, group);
        const auto count = static_cast<int>(own.size());
        Values expected(own.size() * cards);
        MPI_Gather(own.data(), count, MPI_FLOAT, expected.data(), count, MPI_FLOAT, 0, group);
        for (std::size_t index = 0; world().rank() == 0 && index < topologies.size(); ++index) {
          Values ours;
          for (const auto& [member, buffer] : carry_out(*alone, topologies[index], cards, collective, small_integers)) {
            std::ranges::copy(defined_part(collective, cards, member, buffer), std::back_inserter(ours));
          }
          EXPECT_TRUE(ours == expected) << "algorithm " << index << ", kind " << static_cast<int>(kind) << ", "
                                        << collective.elements << " elements on " << cards << " cards";
        }
      }
    }
    MPI_Comm_free(&group);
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
