#include "kernels/embedding.h"

#include "kernel_test_support.h"

namespace shardlab::kernels {
namespace {

SHARDLAB_KERNEL_SUITE(Embedding);

TEST_P(Embedding, GathersItsOwnIdsAndZerosForOthers) {
  const std::vector<std::int32_t> ids = {12, 9, 10, 14, 13, 12};
  const Tensor table(dtype, 4, 21, "table");
  Tensor y(dtype, 6, 21);
  gather_rows(table, ids, 10, y);
  EXPECT_TRUE(matches(
      y, [&](int64_t r, int64_t c) { return ids[r] >= 10 && ids[r] < 14 ? table(ids[r] - 10, c) : 0; }, 0));
}

TEST_P(Embedding, ScatterSumsRepeatedIdsBeforeItRounds) {
  std::vector<std::int32_t> ids(200);
  for (int row = 0; row < 200; ++row) ids[row] = 7 + row * row % 9;  // 7, 8, 11 and 14
  const Tensor dy(dtype, 200, 21, "dy");
  const Tensor before(dtype, 6, 21, "table");
  const auto expected = [&](int64_t entry, int64_t col) {
    return before(entry, col) + sum_over(200, [&](int64_t row) { return ids[row] == entry + 8 ? dy(row, col) : 0; });
  };
  Tensor table(before);
  scatter_add_rows(dy, ids, 8, table);
  EXPECT_TRUE(matches(table, expected, 100 * kRounding));
}

}  // namespace
}  // namespace shardlab::kernels
