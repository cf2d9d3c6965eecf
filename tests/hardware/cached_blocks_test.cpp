#include "hardware/cached_blocks.h"

#include <gtest/gtest.h>

#include <cmath>
#include <map>

#include "core/random.h"

namespace shardlab {
namespace {

/// Many blocks are of one size or nearly so, as a model's are, and the rest of any.
std::int64_t drawn_bytes(const RandomStream& random, std::uint64_t draw) {
  const double size = random.uniform(draw) < 0.7 ? 0x1p17 + std::floor(6 * random.uniform(draw + 1))
                                                 : std::exp2(51 * random.uniform(draw + 1));
  return 512 * static_cast<std::int64_t>(size);
}

TEST(CachedBlocks, AnswerAsASortedMapDoes) {
  constexpr int kHandles = 300;
  const RandomStream random(1, "cached blocks");
  CachedBlocks blocks;
  std::map<CachedBlocks::Key, CachedBlocks::Handle> sorted;
  std::map<CachedBlocks::Handle, CachedBlocks::Key> listed;
  for (std::uint64_t draw = 0; draw < 400'000; draw += 8) {
    const auto handle = static_cast<CachedBlocks::Handle>(random.bits(draw) % kHandles);
    if (const auto known = listed.extract(handle)) {
      blocks.erase(handle);
      sorted.erase(known.mapped());
    } else {
      const auto address = static_cast<std::int64_t>(random.bits(draw + 1) % 1000) * kHandles + handle;
      const CachedBlocks::Key key = listed[handle] = {drawn_bytes(random, draw + 2), address};
      blocks.insert(handle, key);
      sorted[key] = handle;
    }
    const CachedBlocks::Key wanted{drawn_bytes(random, draw + 4), draw % 16 == 0 ? 0 : 500 * kHandles};
    const auto first = sorted.lower_bound(wanted);
    ASSERT_EQ(blocks.first_from(wanted), first == sorted.end() ? CachedBlocks::kNone : first->second) << draw;
  }
  std::vector<CachedBlocks::Handle> expected;
  expected.reserve(sorted.size());
  for (const auto& [key, handle] : sorted) expected.push_back(handle);
  EXPECT_EQ(blocks.in_order(), expected);
}

}  // namespace
}  // namespace shardlab
