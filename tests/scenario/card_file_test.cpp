#include "scenario/files/card_file.h"

#include <gmock/gmock.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "core/errors.h"
#include "core/shipped.h"
#include "core/units.h"
#include "hardware/topology.h"

namespace shardlab {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

class CardFile : public ::testing::Test {
 protected:
  void SetUp() override { std::filesystem::create_directories(folder_); }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  std::string write(const std::string& name, const std::string& text) {
    std::ofstream(folder_ / name) << text;
    return (folder_ / name).string();
  }

  static std::string refusal(const std::string& name_or_path) {
    try {
      load_card(name_or_path);
    } catch (const InputError& error) {
      return error.what();
    }
    return "accepted";
  }

  std::string refusal_of_change(const std::string& text) {
    return refusal(write("mine.yaml", "from: ascend-910b3\n" + text));
  }

 private:
  std::filesystem::path folder_ = ::testing::TempDir() + "card_file_test_" + std::to_string(getpid());
};

TEST_F(CardFile, EveryPresetLoadsAndGivesASourceForEachFigure) {
  ASSERT_THAT(shipped_names("cards"),
              ::testing::IsSupersetOf({"ascend-910a", "ascend-910b1", "ascend-910b2", "ascend-910b3", "ascend-910b4",
                                       "ascend-910c", "atlas-350", "atlas-300i-pro", "atlas-300i-duo", "a100-40g",
                                       "a100-80g", "h100-80g", "b200"}));
  for (const std::string& name : shipped_names("cards")) {
    EXPECT_EQ(load_card(name).name, name);
    std::istringstream text{std::string(find_shipped("cards", name)->text)};
    EXPECT_EQ(text.peek(), '#') << name;
    for (std::string line; std::getline(text, line);) {
      if (::testing::Value(line, ::testing::ContainsRegex("^[^#]*: +[0-9]"))) {
        EXPECT_THAT(line, ::testing::ContainsRegex("# .*(\\[[a-z]+\\]|assumed|github.com)")) << name;
      }
    }
  }
}

TEST_F(CardFile, ReadsUnitsAndSharesAFamilysNode) {
  const CardSpec card = load_card("Ascend-910B2");
  EXPECT_EQ(card.name, "ascend-910b2");
  EXPECT_NEAR(card.matrix_peak_flops(DType::bf16), 24 * 1.8e9 * 8192, 0.1e12);
  EXPECT_NEAR(card.matrix_peak_flops(DType::fp32), 24 * 1.8e9 * 8192 / 4, 0.1e12);
  EXPECT_NEAR(static_cast<double>(card.usable_hbm_bytes), 60.96 * kGiB, 1);
  EXPECT_EQ(card.allocation_padding_bytes, 32);
  EXPECT_DOUBLE_EQ(card.network_bytes_per_s, 200e9 / 8);
  ASSERT_EQ(card.card_links.size(), 1U);
  EXPECT_EQ(card.card_links[0].wiring, Wiring::mesh);
}

TEST_F(CardFile, PresetsAreWiredAsTheirVendorsSay) {
  const auto row = [](const std::string& name, std::initializer_list<int> peers) {
    const CardSpec card = load_card(name);
    const Topology topology({.card = card, .cards = 1024, .cards_per_node = card.cards_per_node});
    std::string cells;
    for (const int peer : peers) cells += topology.connection(0, peer) + " ";
    return cells;
  };
  EXPECT_EQ(row("ascend-910b4", {1, 7, 8}), "HCCS HCCS NET ");
  EXPECT_EQ(row("ascend-910a", {3, 4, 8}), "HCCS SYS NET ");
  EXPECT_EQ(row("ascend-910c", {1, 2, 15, 16, 767, 768}), "SIO HCCS_SW HCCS_SW UB UB NET ");
  EXPECT_EQ(row("atlas-350", {3, 4}), "UB SYS ");
  EXPECT_EQ(row("atlas-300i-duo", {1, 2, 4, 8}), "PIX PHB SYS NET ");
  EXPECT_EQ(row("h100-80g", {7, 8}), "NV18 NET ");
}

TEST_F(CardFile, AFileExtendsOneBesideItKeyByKey) {
  write("base.yaml", "from: a100-80g\nnetwork: {rate: 400 Gb/s}\ncard_links: []\n");
  const CardSpec card = load_card(write("mine.yaml", "from: base.yaml\nnetwork: {latency: 2 us}\n"));
  EXPECT_EQ(card.name, "mine");
  EXPECT_DOUBLE_EQ(card.network.latency_s, 2e-6);
  EXPECT_DOUBLE_EQ(card.network_bytes_per_s, 50e9);
  EXPECT_EQ(card.network.name, "InfiniBand");
  EXPECT_TRUE(card.card_links.empty());
}

TEST_F(CardFile, AFileExtendsOneInTheHomeFolder) {
  const char* home = std::getenv("HOME");
  if (home == nullptr || !std::filesystem::is_directory(home)) GTEST_SKIP() << "there is no home folder";
  const std::string base = std::filesystem::relative(write("base.yaml", "from: a100-80g\ncards_per_node: 4\n"), home);
  EXPECT_EQ(load_card(write("mine.yaml", "from: ~/" + base)).cards_per_node, 4);
}

TEST_F(CardFile, AnUnknownCardGetsASuggestion) {
  EXPECT_THAT(refusal("ascend910b3"), AllOf(HasSubstr("did you mean ascend-910b3?"), HasSubstr("a100-80g")));
  EXPECT_THAT(refusal(write("mine.yaml", "from: a100-80\n")),
              AllOf(HasSubstr("mine.yaml:1: from"), HasSubstr("did you mean a100-80g?")));
}

TEST_F(CardFile, MistakesNameTheirPlaceAndCause) {
  EXPECT_THAT(refusal_of_change("memory:\n  usabel: 8 GiB\n"),
              AllOf(HasSubstr("mine.yaml:3: memory.usabel"), HasSubstr("did you mean usable?")));
  EXPECT_THAT(refusal_of_change("compute: {gemm_efficiency: 85}"), HasSubstr("compute.gemm_efficiency = 85"));
  EXPECT_THAT(refusal_of_change("pcie: {to_card: 0 GB/s}"), HasSubstr("pcie.to_card = 0 GB/s"));
  EXPECT_THAT(refusal_of_change("compute: {ai_cpu_rate: 0 GB/s}"), HasSubstr("a rate must be above zero"));
  EXPECT_THAT(refusal_of_change("network:\n  rate:\n"), HasSubstr("mine.yaml:3: network.rate = nothing: give the key"));
  EXPECT_THAT(refusal_of_change("card_links:\n"), HasSubstr("write [] for none"));
  EXPECT_EQ(refusal_of_change("cores:\n  # count: 8\n"), "accepted");
  EXPECT_THAT(refusal_of_change("memory: {padding: 32 GiB}"), HasSubstr("at most 1 MiB"));
  EXPECT_THAT(refusal_of_change("collectives: {ramp: 5 us}"), HasSubstr("ramp_size is required"));
  EXPECT_THAT(refusal_of_change("collectives: {across_nodes: [tree]}"), HasSubstr("nhr"));
  EXPECT_THAT(refusal_of_change("collectives: {across_nodes: []}"), HasSubstr("any number of nodes"));
  EXPECT_THAT(refusal_of_change("collectives: {across_nodes: [halving-doubling]}"), HasSubstr("any number of nodes"));
  EXPECT_THAT(refusal_of_change("host: {memory: 0 GiB}"), HasSubstr("host.memory"));
  EXPECT_THAT(refusal_of_change("network: {cards_per_nic: 0}"), HasSubstr("network.cards_per_nic"));
  EXPECT_THAT(refusal(write("bare.yaml", "cards_per_node: 8\n")), HasSubstr("compute is required"));
  EXPECT_THAT(refusal(write("loop.yaml", "from: loop.yaml\n")), HasSubstr("circle"));
}

TEST_F(CardFile, CoresAreReadOrDerivedFromThePeak) {
  const CoreSpec given =
      load_card(write("given.yaml", "from: ascend-910b3\ncores: {l1: 1 MiB, l2_rate: 9 GB/s}\n")).compute.cores;
  EXPECT_EQ(given.l1_bytes, kMiB);
  EXPECT_EQ(given.l2_bytes_per_s, 9e9);
  EXPECT_EQ(given.count, 20);
  EXPECT_THAT(refusal_of_change("cores: {l1: 512 B}"), AllOf(HasSubstr("cores.l1"), HasSubstr("it must be from")));
  EXPECT_THAT(refusal_of_change("compute: {sustained_clock: 1.2}"), HasSubstr("compute.sustained_clock"));

  std::string text(find_shipped("cards", "ascend-910c").value_or(ShippedFile{}).text);
  const std::size_t cores = text.find("\ncores:");
  text.erase(cores, text.find("\nmemory:") - cores);
  const CoreSpec derived = load_card(write("derived.yaml", text)).compute.cores;
  EXPECT_EQ(derived.count, 24);
  EXPECT_EQ(derived.vector_count, 48);
}

TEST_F(CardFile, CardLinksMustNest) {
  const std::string link = "- {name: x, rate: 1 GB/s, latency: 1 us, ";
  const std::string pairs = link + "wiring: mesh, cards: 2}\n";
  const std::string supernode = link + "wiring: switch, nodes: 4}\n";
  EXPECT_EQ(refusal_of_change("card_links:\n" + pairs + supernode), "accepted");
  EXPECT_THAT(refusal_of_change("card_links:\n" + supernode + pairs), HasSubstr("nearest links first"));
  EXPECT_THAT(refusal_of_change("card_links:\n" + link + "wiring: mesh, nodes: 2}"), HasSubstr("only wiring: switch"));
}

}  // namespace
}  // namespace shardlab
