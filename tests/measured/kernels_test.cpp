// Holds the tile model to published measurements. Each row of gemm.csv names its source.
#include <gtest/gtest.h>

#include <cmath>
#include <fstream>
#include <iostream>
#include <map>
#include <numeric>
#include <sstream>

#include "hardware/tile_model.h"
#include "scenario/files/card_file.h"

namespace shardlab {
namespace {

double mean(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

/// The relative errors in time, by card, of the products over 10 GFLOP or of the others.
std::map<std::string, std::vector<double>> gemm_errors(bool large) {
  std::ifstream file(SHARDLAB_SOURCE_DIR "/tests/measured/gemm.csv");
  std::map<std::string, CardSpec> cards;
  std::map<std::string, std::vector<double>> errors;
  std::string line;
  std::getline(file, line);
  while (std::getline(file, line)) {
    std::istringstream text(line);
    std::vector<std::string> cells;
    for (std::string cell; std::getline(text, cell, ',');) cells.push_back(cell);
    // Two chips have no preset of their own, and take that of their nearest relative.
    std::string name = cells.at(1);
    if (name == "ascend-950") name = "atlas-350";
    if (name == "a100-80g-pcie") name = "a100-80g";
    if (!cards.contains(name)) cards[name] = load_card(name);
    const GemmWork work{.m = std::stoll(cells.at(3)),
                        .n = std::stoll(cells.at(4)),
                        .k = std::stoll(cells.at(5)),
                        .dtype = cells.at(2) == "fp32" ? DType::fp32 : DType::bf16};
    const KernelCost cost = best_cost(cards[name], work, {});
    if ((cost.flops > 10e9) != large) continue;
    errors[name].push_back(std::abs(cost.seconds * std::stod(cells.at(6)) * 1e12 / cost.flops - 1));
  }
  for (const auto& [name, each] : errors) std::cout << name << ": " << each.size() << " rows, " << mean(each) << "\n";
  return errors;
}

TEST(MeasuredGemm, LargeProductsAreWithinATenthOnEveryCard) {
  const auto errors = gemm_errors(true);
  EXPECT_GE(errors.size(), 6);
  for (const auto& [name, each] : errors) EXPECT_LT(mean(each), 0.10) << name;
}

TEST(MeasuredGemm, SmallProductsAreWithinAFifthOverall) {
  std::vector<double> all;
  for (const auto& [name, each] : gemm_errors(false)) all.insert(all.end(), each.begin(), each.end());
  EXPECT_LT(mean(all), 0.20);
}

double attention_error(const std::string& card, const AttentionWork& work, double measured_s) {
  const double error = best_cost(load_card(card), work, {}).seconds / measured_s - 1;
  std::cout << card << ", " << work.queries << (work.backward ? " backward: " : " forward: ") << error << "\n";
  return std::abs(error);
}

// Ascend/msinsight@4e16fca1: test/st/level2/
TEST(MeasuredAttention, CausalOnA910B4) {
  AttentionWork work{.heads = 16, .queries = 4096, .keys = 4096, .head_dim = 128, .visible_share = 0.5};
  EXPECT_LT(attention_error("ascend-910b4", work, 883e-6), 0.10);
  work.backward = true;
  EXPECT_LT(attention_error("ascend-910b4", work, 2256e-6), 0.10);
}

// torch_npu's forward pass, as the READMEs of pto-isa report it.
TEST(MeasuredAttention, OneHeadOnA910B2) {
  std::vector<double> errors;
  for (const auto& [seq, tflops] : {std::pair{4096, 73}, {8192, 97}, {16384, 123}, {32768, 151}}) {
    const AttentionWork work{.heads = 1, .queries = seq, .keys = seq, .head_dim = 128};
    errors.push_back(attention_error("ascend-910b2", work, 4.0 * seq * seq * 128 / (tflops * 1e12)));
  }
  EXPECT_LT(mean(errors), 0.15);
}

}  // namespace
}  // namespace shardlab
