// Holds the link model to published measurements. Each row of collectives.csv names its source.
#include <gtest/gtest.h>

#include <cmath>
#include <fstream>
#include <iostream>
#include <map>
#include <sstream>

#include "collectives/cost/communicator.h"
#include "core/units.h"
#include "scenario/files/card_file.h"
#include "tests/hardware/test_card.h"

namespace shardlab {
namespace {

struct Row {
  std::string source;
  std::string card;
  int cards = 0;
  int nodes = 0;
  std::string op;
  int64_t bytes = 0;
  double seconds = 0;
};

std::vector<Row> read_rows() {
  std::ifstream file(SHARDLAB_SOURCE_DIR "/tests/measured/collectives.csv");
  std::vector<Row> rows;
  std::string line;
  std::getline(file, line);
  while (std::getline(file, line)) {
    std::istringstream text(line);
    std::vector<std::string> cells;
    for (std::string cell; std::getline(text, cell, ',');) cells.push_back(cell);
    rows.push_back({cells.at(0), cells.at(1), std::stoi(cells.at(2)), std::stoi(cells.at(3)), cells.at(5),
                    std::stoll(cells.at(6)), std::stod(cells.at(7)) * 1e-6});
  }
  return rows;
}

/// Emulated over measured time, less one.
double error_of(const Row& row, const CardSpec& card) {
  const Topology topology({.card = card, .cards = row.cards, .cards_per_node = row.cards / row.nodes});
  const std::map<std::string, CollectiveKind> kinds{{"all_reduce", CollectiveKind::all_reduce},
                                                    {"reduce_scatter", CollectiveKind::reduce_scatter},
                                                    {"all_gather", CollectiveKind::all_gather},
                                                    {"all_to_all", CollectiveKind::all_to_all}};
  const Collective collective{kinds.at(row.op), round_up(ceil_div(row.bytes, 2), row.cards), DType::bf16};
  return Communicator(topology, strided_groups(row.cards, row.cards)).cost(collective).seconds / row.seconds - 1;
}

struct MeanError {
  double total = 0;
  int rows = 0;

  void add(double error) {
    total += std::abs(error);
    ++rows;
  }
  [[nodiscard]] double mean() const { return total / rows; }
};

void expect_means_under(const std::map<std::string, MeanError>& errors, double limit) {
  for (const auto& [name, error] : errors) {
    std::cout << name << ": " << 100 * error.mean() << "% over " << error.rows << " rows\n";
    EXPECT_LT(error.mean(), limit) << name;
  }
}

TEST(Measured, LargeCollectivesInOneNodeErrByUnderFifteenPercentOnEveryCard) {
  std::map<std::string, MeanError> errors;
  for (const Row& row : read_rows()) {
    if (row.nodes > 1 || row.bytes < 16 * kMiB || row.op.starts_with("p2p")) continue;
    const double error = error_of(row, load_card(row.card));
    errors[row.card].add(error);
    errors["all"].add(error);
  }
  EXPECT_EQ(errors.size(), 7U);
  expect_means_under(errors, 0.15);
}

// These sources state no network rate. Each is given the round rate that its plateau implies, so this checks the shape
// of the model and not the presets' rates.
TEST(Measured, LargeAllReducesAcrossNodesErrByUnderFifteenPercentAtTheImpliedRate) {
  const std::map<std::pair<std::string, int>, double> node_gbit_per_s{{{"a100-40g", 2}, 1600},
                                                                      {{"a100-80g", 4}, 800},
                                                                      {{"a100-80g", 16}, 400},
                                                                      {{"h100-80g", 2}, 1600},
                                                                      {{"h100-80g", 12}, 3200}};
  std::map<std::string, MeanError> errors;
  for (const Row& row : read_rows()) {
    if (row.nodes == 1 || row.bytes < kGiB || row.op != "all_reduce") continue;
    CardSpec card = load_card(row.card);
    card.network_bytes_per_s = node_gbit_per_s.at({row.card, row.nodes}) * 1e9 / 8 / card.cards_per_node;
    errors[row.card + " on " + std::to_string(row.nodes) + " nodes"].add(error_of(row, card));
  }
  EXPECT_EQ(errors.size(), node_gbit_per_s.size());
  expect_means_under(errors, 0.15);
}

double a2_bytes_per_s(CollectiveKind kind, int cards) {
  const Topology topology({.card = load_card("ascend-910b2")});
  return 1e9 / Communicator(topology, strided_groups(8, cards)).cost({kind, 500'000'000, DType::bf16}).seconds;
}

TEST(Measured, AnA2PairIsNoFasterThanPcieAndEightAreAboutFourTimesFaster) {
  const double pair = a2_bytes_per_s(CollectiveKind::all_reduce, 2);
  EXPECT_LT(pair, load_card("ascend-910b2").pcie.to_card_bytes_per_s);
  EXPECT_NEAR(a2_bytes_per_s(CollectiveKind::all_reduce, 8) / pair, 4, 0.5);
}

// Measured on 910B2 cards: gameofdimension/limulidae@27a8db0a, README.md.
TEST(Measured, A2CollectivesComeWithinAFifthOfMeasurements) {
  for (const auto& [cards, measured] : std::map<int, double>{{2, 18e9}, {4, 30e9}, {8, 72e9}}) {
    EXPECT_NEAR(a2_bytes_per_s(CollectiveKind::all_reduce, cards), measured, 0.2 * measured);
  }
  for (const auto& [cards, measured] : std::map<int, double>{{2, 38e9}, {4, 64e9}, {8, 149e9}}) {
    EXPECT_NEAR(a2_bytes_per_s(CollectiveKind::all_gather, cards), measured, 0.2 * measured);
  }
}

}  // namespace
}  // namespace shardlab
