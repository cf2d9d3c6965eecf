#include "hardware/allocator.h"

#include <gtest/gtest.h>

#include <limits>
#include <map>

#include "core/random.h"
#include "core/units.h"

namespace shardlab {
namespace {

Allocator caching(int64_t capacity_bytes = kGiB, int64_t padding_bytes = 0) {
  return Allocator({AllocatorKind::caching, capacity_bytes, padding_bytes});
}

Allocator expandable(int64_t capacity_bytes = kGiB, int64_t alignment_bytes = 0) {
  return Allocator({AllocatorKind::expandable, capacity_bytes, 0, alignment_bytes});
}

TEST(Allocator, FirstRequestGetsPyTorchsBlockAndSegment) {
  struct Case {
    int64_t padding, request, block, segment;
  };
  for (const Case& each : {Case{0, 0, 0, 0},
                           {0, 1, 512, 2 * kMiB},
                           {0, 513, 1024, 2 * kMiB},
                           {0, kMiB, kMiB, 2 * kMiB},
                           {0, kMiB + 1, kMiB + 512, 20 * kMiB},
                           {0, 10 * kMiB - 512, 10 * kMiB - 512, 20 * kMiB},
                           {0, 10 * kMiB, 10 * kMiB, 10 * kMiB},
                           {0, 11 * kMiB - 512, 11 * kMiB - 512, 12 * kMiB},
                           {0, 11 * kMiB, 12 * kMiB, 12 * kMiB},  // a remainder of 1 MiB is not split off
                           {32, 0, 0, 0},
                           {32, 480, 512, 2 * kMiB},
                           {32, 512, 1024, 2 * kMiB},
                           {32, kMiB, kMiB + 512, 20 * kMiB},
                           {32, 64 * kMiB, 64 * kMiB + 512, 66 * kMiB}}) {
    Allocator allocator = caching(kGiB, each.padding);
    const auto handle = allocator.allocate(each.request).value();
    EXPECT_EQ(allocator.size_of(handle), each.block) << each.request;
    EXPECT_EQ(allocator.allocated_bytes(), each.block) << each.request;
    allocator.free(handle);
    EXPECT_EQ(allocator.allocated_bytes(), 0) << each.request;
    EXPECT_EQ(allocator.reserved_bytes(), each.segment) << each.request;
  }
}

TEST(Allocator, TakesTheSmallestBlockThatFitsAndThenTheLowest) {
  Allocator allocator = caching();
  const auto large = allocator.allocate(40 * kMiB).value();
  const auto low = allocator.allocate(30 * kMiB).value();
  const auto high = allocator.allocate(30 * kMiB).value();
  const int64_t low_address = allocator.address_of(low);
  for (const auto handle : {high, large, low}) allocator.free(handle);
  EXPECT_EQ(allocator.address_of(allocator.allocate(25 * kMiB).value()), low_address);
}

TEST(Allocator, PoolsDoNotLendToEachOther) {
  Allocator allocator = caching();
  allocator.free(allocator.allocate(20 * kMiB).value());
  ASSERT_TRUE(allocator.allocate(512));
  EXPECT_EQ(allocator.reserved_bytes(), 22 * kMiB);
}

TEST(Allocator, MergesInsideASegmentAndNeverAcross) {
  Allocator allocator = caching();
  const auto a = allocator.allocate(6 * kMiB).value();
  const auto b = allocator.allocate(6 * kMiB).value();
  const auto c = allocator.allocate(6 * kMiB).value();
  const auto next_segment = allocator.allocate(20 * kMiB).value();
  for (const auto handle : {a, c, b, next_segment}) allocator.free(handle);
  ASSERT_TRUE(allocator.allocate(40 * kMiB));
  EXPECT_EQ(allocator.reserved_bytes(), 80 * kMiB);
  ASSERT_TRUE(allocator.allocate(20 * kMiB));
  ASSERT_TRUE(allocator.allocate(20 * kMiB));
  EXPECT_EQ(allocator.reserved_bytes(), 80 * kMiB);
}

TEST(Allocator, ReleasesFreeSegmentsBeforeItGivesUp) {
  Allocator allocator = caching(100 * kMiB);
  allocator.free(allocator.allocate(512).value());
  allocator.free(allocator.allocate(60 * kMiB).value());
  EXPECT_TRUE(allocator.allocate(100 * kMiB));
  EXPECT_EQ(allocator.peak_reserved_bytes(), 100 * kMiB);
  EXPECT_FALSE(allocator.allocate(1));
  EXPECT_FALSE(allocator.allocate(std::numeric_limits<int64_t>::max()));
}

TEST(Allocator, OneSmallTensorPinsASegmentButOnlyAPageOfAnExpandableOne) {
  for (const AllocatorKind kind : {AllocatorKind::caching, AllocatorKind::expandable}) {
    Allocator allocator({kind, 100 * kMiB});
    allocator.free(allocator.allocate(80 * kMiB).value());
    ASSERT_TRUE(allocator.allocate(2 * kMiB));
    EXPECT_EQ(allocator.allocate(90 * kMiB).has_value(), kind == AllocatorKind::expandable);
  }
}

TEST(Allocator, ExpandableSegmentGrowsByPagesAndSplitsFinely) {
  Allocator allocator = expandable();
  const auto first = allocator.allocate(39 * kMiB).value();
  EXPECT_EQ(allocator.size_of(first), 39 * kMiB);
  EXPECT_EQ(allocator.reserved_bytes(), 40 * kMiB);
  EXPECT_EQ(allocator.address_of(allocator.allocate(21 * kMiB).value()), 39 * kMiB);
  EXPECT_EQ(allocator.reserved_bytes(), 60 * kMiB);

  allocator.free(first);
  allocator.release_cache();
  EXPECT_EQ(allocator.reserved_bytes(), 40 * kMiB);  // the second page is still in use from 39 MiB
  EXPECT_EQ(allocator.address_of(allocator.allocate(30 * kMiB).value()), 0);
  EXPECT_EQ(allocator.reserved_bytes(), 60 * kMiB);
}

TEST(Allocator, ExpandableSegmentSavesItsGrowingEnd) {
  Allocator allocator = expandable();
  const auto hole = allocator.allocate(10 * kMiB).value();
  ASSERT_TRUE(allocator.allocate(5 * kMiB));
  allocator.free(hole);
  EXPECT_EQ(allocator.address_of(allocator.allocate(4 * kMiB).value()), 0);  // not the closer fit of 5 MiB at the end
}

TEST(Allocator, AlignsLargeExpandableBlocks) {
  Allocator allocator = expandable(kGiB, 16 * kKiB);
  ASSERT_TRUE(allocator.allocate(2 * kMiB + 512));
  EXPECT_EQ(allocator.address_of(allocator.allocate(2 * kMiB).value()), 2 * kMiB + 16 * kKiB);
}

TEST(Allocator, FreeingTwiceIsAFault) {
  Allocator allocator = caching();
  const auto handle = allocator.allocate(512).value();
  allocator.free(handle);
  EXPECT_THROW(allocator.free(handle), std::logic_error);
}

TEST(Allocator, HashTellsLayoutsApartWhateverTheirHistory) {
  Allocator two_segments = caching();
  Allocator one_segment = caching();
  one_segment.free(one_segment.allocate(40 * kMiB).value());
  Allocator released = one_segment;
  released.release_cache();
  for (Allocator* allocator : {&two_segments, &one_segment, &released}) {
    ASSERT_TRUE(allocator->allocate(20 * kMiB));
    ASSERT_TRUE(allocator->allocate(20 * kMiB));
  }
  EXPECT_NE(one_segment.layout_hash(), two_segments.layout_hash());
  EXPECT_EQ(released.layout_hash(), two_segments.layout_hash());
}

TEST(Allocator, RandomUseUnderPressureNeverOverlapsOrLeaks) {
  constexpr int64_t kCapacity = 400 * kMiB;
  for (const AllocatorKind kind : {AllocatorKind::caching, AllocatorKind::expandable}) {
    Allocator allocator({kind, kCapacity, 32, 16 * kKiB});
    const std::uint64_t empty_hash = allocator.layout_hash();
    const RandomStream random(1, "allocator");
    std::map<int64_t, Allocator::Handle> live;
    int refused = 0;
    for (std::uint64_t draw = 0; draw < 60000; draw += 3) {
      if (!live.empty() && random.uniform(draw) < (live.size() < 100 ? 0.4 : 0.6)) {
        const auto victim = std::next(live.begin(), static_cast<int64_t>(random.bits(draw + 1) % live.size()));
        allocator.free(victim->second);
        live.erase(victim);
        continue;
      }
      const auto bytes = static_cast<int64_t>(std::exp2(27 * random.uniform(draw + 2)));
      const auto handle = allocator.allocate(bytes);
      if (!handle) {
        ++refused;
        continue;
      }
      ASSERT_GE(allocator.size_of(*handle), bytes + 32);
      ASSERT_TRUE(live.emplace(allocator.address_of(*handle), *handle).second);
      int64_t end = 0;
      int64_t total = 0;
      for (const auto& [address, block] : live) {
        ASSERT_GE(address, end);
        end = address + allocator.size_of(block);
        total += allocator.size_of(block);
      }
      ASSERT_EQ(total, allocator.allocated_bytes());
      ASSERT_LE(total, allocator.reserved_bytes());
    }
    EXPECT_GT(refused, 0);
    EXPECT_LE(allocator.peak_reserved_bytes(), kCapacity);
    for (const auto& [address, block] : live) allocator.free(block);
    allocator.release_cache();
    EXPECT_EQ(allocator.reserved_bytes(), 0);
    EXPECT_EQ(allocator.layout_hash(), empty_hash);
  }
}

TEST(Allocator, KeepsOversizeBlocksWhole) {
  Allocator allocator({.capacity_bytes = kGiB, .max_split_bytes = 64 * kMiB});
  allocator.free(allocator.allocate(200 * kMiB).value_or(0));
  // Neither a request under the limit nor one that would waste 20 MiB takes the cached block.
  allocator.allocate(30 * kMiB);
  allocator.allocate(180 * kMiB);
  EXPECT_EQ(allocator.reserved_bytes(), 410 * kMiB);
  EXPECT_EQ(allocator.size_of(allocator.allocate(190 * kMiB).value_or(0)), 200 * kMiB);
  EXPECT_EQ(allocator.reserved_bytes(), 410 * kMiB);
}

}  // namespace
}  // namespace shardlab
