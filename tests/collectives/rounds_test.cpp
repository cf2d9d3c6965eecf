#include <gtest/gtest.h>

#include <algorithm>
#include <deque>
#include <map>
#include <numeric>
#include <random>

#include "collectives/cost/communicator.h"
#include "core/random.h"
#include "tests/collectives/every_algorithm.h"

namespace shardlab {
namespace {

using Buffers = std::map<int, std::vector<float>>;  // by card

/// Plays a group's rounds in lockstep, and checks that each send meets its receive and is counted by sent_bytes.
void interpret(const Topology& topology, const Communicator& communicator, const Collective& collective,
               Buffers& buffers) {
  std::map<int, Rounds> rounds;
  std::map<int, PerLinkClass<int64_t>> sent;
  for (const auto& [card, buffer] : buffers) rounds[card] = communicator.rounds(collective, card);
  for (std::size_t round = 0; round < rounds.begin()->second.size(); ++round) {
    std::map<std::pair<int, int>, std::deque<std::vector<float>>> wires;
    for (const auto& [card, buffer] : buffers) {
      ASSERT_EQ(rounds[card].size(), rounds.begin()->second.size());
      for (const Transfer& send : rounds[card][round].sends) {
        ASSERT_TRUE(send.elements > 0 && send.offset >= 0 && send.offset + send.elements <= collective.elements);
        wires[{card, send.peer}].emplace_back(&buffer[send.offset], &buffer[send.offset] + send.elements);
        sent[card][static_cast<std::size_t>(topology.link_class(card, send.peer))] += 4 * send.elements;
      }
    }
    for (auto& [card, buffer] : buffers) {
      for (const Transfer& receive : rounds[card][round].receives) {
        auto& wire = wires[{receive.peer, card}];
        ASSERT_TRUE(!wire.empty() && std::ssize(wire.front()) == receive.elements);
        for (int64_t index = 0; index < receive.elements; ++index) {
          float& value = buffer.at(receive.offset + index);
          value = wire.front()[index] + (receive.reduce ? value : 0);
        }
        wire.pop_front();
      }
    }
    for (const auto& [ends, wire] : wires) ASSERT_TRUE(wire.empty());
  }
  for (const auto& [card, buffer] : buffers) ASSERT_EQ(communicator.sent_bytes(collective, card), sent[card]);
}

/// Small enough that every sum is exact.
float whole_number(int card, int64_t index) { return static_cast<float>(mix_bits(card * 4096 + index) % 4096); }
float fraction(int card, int64_t index) { return whole_number(card, index) / 4093; }

Buffers filled(const std::vector<int>& group, int64_t elements, float (*value)(int, int64_t)) {
  Buffers buffers;
  for (const int card : group) {
    buffers[card].resize(elements);
    for (int64_t index = 0; index < elements; ++index) buffers[card][index] = value(card, index);
  }
  return buffers;
}

void check_result(const Topology& topology, const std::vector<int>& group, const Collective& collective) {
  Buffers buffers = filled(group, collective.elements, whole_number);
  ASSERT_NO_FATAL_FAILURE(interpret(topology, Communicator(topology, {group}), collective, buffers));
  for (int64_t index = 0; index < collective.elements; ++index) {
    const int owner = group[index * std::ssize(group) / collective.elements];
    float sum = 0;
    for (const int card : group) sum += whole_number(card, index);
    for (const int card : group) {
      if (collective.kind == CollectiveKind::reduce_scatter && card != owner) continue;
      ASSERT_EQ(buffers[card][index], collective.kind == CollectiveKind::all_gather ? whole_number(owner, index) : sum);
    }
  }
}

void check_movement(const Topology& topology, const std::vector<int>& group, const Collective& collective) {
  const int64_t ranks = std::ssize(group);
  const int64_t elements = collective.elements;
  const bool all_to_all = collective.kind == CollectiveKind::all_to_all;
  Buffers buffers = filled(group, all_to_all ? 2 * elements : elements, whole_number);
  ASSERT_NO_FATAL_FAILURE(interpret(topology, Communicator(topology, {group}), collective, buffers));
  for (int64_t rank = 0; rank < ranks; ++rank) {
    const std::vector<float>& buffer = buffers[group[rank]];
    for (int64_t index = 0; index < elements; ++index) {
      if (!all_to_all) {
        const int64_t source = collective.kind == CollectiveKind::shift ? (rank + ranks - 1) % ranks : 0;
        ASSERT_EQ(buffer[index], whole_number(group[source], index));
      } else if (const int64_t chunk = elements / ranks; index / chunk != rank) {
        ASSERT_EQ(buffer[elements + index], whole_number(group[index / chunk], rank * chunk + index % chunk));
      }
    }
  }
}

void check_same_bits(const Topology& topology, const std::vector<int>& group) {
  const Collective collective{CollectiveKind::all_reduce, 37};
  Buffers buffers = filled(group, collective.elements, fraction);
  ASSERT_NO_FATAL_FAILURE(interpret(topology, Communicator(topology, {group}), collective, buffers));
  for (const int card : group) ASSERT_EQ(buffers[card], buffers[group[0]]);
}

void check_group(Cluster cluster, const std::vector<int>& group) {
  SCOPED_TRACE(testing::PrintToString(group) + " in nodes of " + std::to_string(cluster.cards_per_node));
  const int64_t ranks = std::ssize(group);
  for (const Topology& topology : with_every_algorithm(std::move(cluster))) {
    for (const int64_t elements : {int64_t{0}, int64_t{1}, ranks - 1, 2 * ranks, 3 * ranks + 2}) {
      check_result(topology, group, {CollectiveKind::all_reduce, elements});
    }
    for (const int64_t elements : {int64_t{1}, 2 * ranks + 1}) {
      check_movement(topology, group, {CollectiveKind::broadcast, elements});
    }
    check_movement(topology, group, {CollectiveKind::shift, 5});
    check_movement(topology, group, {CollectiveKind::all_to_all, 2 * ranks});
    check_result(topology, group, {CollectiveKind::reduce_scatter, 3 * ranks});
    check_result(topology, group, {CollectiveKind::all_gather, 3 * ranks});
    check_same_bits(topology, group);
  }
}

TEST(Rounds, GiveTheRightResultOnOneToSeventeenCards) {
  for (const auto& links : test_wirings()) {
    for (const int cards_per_node : {1, 3, 8}) {
      for (int cards = 1; cards <= 17; ++cards) {
        check_group(test_cluster(cards, cards_per_node, links), strided_groups(cards, cards)[0]);
      }
    }
  }
}

TEST(Rounds, GiveTheRightResultWithAnyStrideAndOrderOfRanks) {
  std::mt19937 random(1);
  for (const auto& links : test_wirings()) {
    for (const int stride : {1, 2, 3, 8}) {
      for (const int size : {6, 12, 20}) {
        std::vector<int> group = strided_groups(160, size, stride).back();
        check_group(test_cluster(160, 8, links), group);
        std::shuffle(group.begin(), group.end(), random);
        check_group(test_cluster(160, 8, links), group);
      }
    }
  }
}

TEST(Rounds, EveryAlgorithmSendsTheLeastThatItCan) {
  for (const auto& links : test_wirings()) {
    for (const int cards : {2, 7, 8, 12, 17, 64, 16384}) {
      Cluster cluster = test_cluster(cards, 8, links);
      cluster.card.collectives = {.pipeline_bytes = 100, .pipeline_all_reduce_bytes = 100};
      const Topology topology(cluster);
      const Communicator communicator(topology, strided_groups(cards, cards));
      for (const int64_t chunk : {1, 1000}) {
        const auto total = [&](CollectiveKind kind) {
          const auto bytes = communicator.sent_bytes({kind, chunk * cards, DType::bf16}, cards - 1);
          return std::accumulate(bytes.begin(), bytes.end(), int64_t{0});
        };
        const int64_t one_way = (cards - 1) * chunk * 2;  // (p - 1) / p of the buffer
        EXPECT_EQ(total(CollectiveKind::all_gather), one_way);
        EXPECT_EQ(total(CollectiveKind::reduce_scatter), one_way);
        EXPECT_EQ(total(CollectiveKind::all_reduce), 2 * one_way);
      }
    }
  }
}

TEST(Rounds, MalformedGroupsAndLengthsAreFaults) {
  const Topology topology(test_cluster(8));
  using Lists = std::vector<std::vector<int>>;
  for (const Lists& groups : {Lists{}, {{0, 1}, {2}}, {{0, 1}, {1, 2}}, {{7, 8}}}) {
    EXPECT_THROW(Communicator(topology, groups), std::logic_error);
  }
  const Communicator pair(topology, {{0, 1}});
  EXPECT_THROW((void)pair.rounds({CollectiveKind::all_reduce, 2}, 5), std::logic_error);
  EXPECT_THROW((void)pair.rounds({CollectiveKind::all_gather, 3}, 0), std::logic_error);
}

}  // namespace
}  // namespace shardlab
