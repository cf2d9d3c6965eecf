#include "kernels/scratch.h"

#include <cstdint>
#include <new>
#include <thread>

#include "kernel_test_support.h"
#include "kernels/attention.h"
#include "kernels/embedding.h"
#include "kernels/gemm.h"

namespace {
thread_local int array_allocations = 0;
}  // namespace

// Scratch memory is the only memory here that is allocated as an array.
[[gnu::noinline]] void* operator new[](std::size_t bytes) {
  ++array_allocations;
  return ::operator new(bytes);
}

[[gnu::noinline]] void operator delete[](void* memory) noexcept { ::operator delete(memory); }
[[gnu::noinline]] void operator delete[](void* memory, std::size_t /*bytes*/) noexcept { ::operator delete(memory); }

namespace shardlab::kernels {
namespace {

TEST(Scratch, StartsOnACacheLineAsItGrows) {
  Scratch scratch;
  for (const int64_t bytes : {1, 100, 10'000})
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(scratch.bytes(bytes)) % 64, 0);
}

SHARDLAB_KERNEL_SUITE(ScratchMemory);

TEST_P(ScratchMemory, IsAllocatedByAThreadsFirstStepOnly) {
  const Tensor x(dtype, 40, 1100, "x");
  Tensor y(dtype, 40, 40);
  Tensor lse(DType::fp32, 40, 5);
  const std::vector<KeyRange> visible(40, {0, 40});
  const std::vector<std::int32_t> ids(40, 3);
  const auto allocations_of_a_step = [&] {
    const ConstMatrix square = x->col_range(0, 40);
    const int before = array_allocations;
    gemm(Layout::nt, x, x, y);
    attend({square, square, square, 8, visible}, y, lse);
    scatter_add_rows(square, ids, 0, y);
    return array_allocations - before;
  };
  std::thread([&] {
    EXPECT_GT(allocations_of_a_step(), 0);
    EXPECT_EQ(allocations_of_a_step(), 0);
  }).join();
}

}  // namespace
}  // namespace shardlab::kernels
