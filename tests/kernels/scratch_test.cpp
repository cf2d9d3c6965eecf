#include <cstdlib>
#include <new>
#include <thread>

#include "core/units.h"
#include "kernel_test_support.h"
#include "kernels/attention.h"
#include "kernels/embedding.h"
#include "kernels/gemm.h"

namespace {
thread_local int aligned_allocations = 0;
}  // namespace

// Scratch memory is the only over-aligned memory here.
void* operator new(std::size_t bytes, std::align_val_t alignment) {
  ++aligned_allocations;
  const auto unit = static_cast<std::int64_t>(alignment);
  return std::aligned_alloc(unit, shardlab::round_up(static_cast<std::int64_t>(bytes), unit));
}

void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept { std::free(memory); }

namespace shardlab::kernels {
namespace {

SHARDLAB_KERNEL_SUITE(ScratchMemory);

TEST_P(ScratchMemory, IsAllocatedByAThreadsFirstStepOnly) {
  const Tensor x(dtype, 40, 1100, "x");
  Tensor y(dtype, 40, 40);
  Tensor lse(DType::fp32, 40, 5);
  const std::vector<KeyRange> visible(40, {0, 40});
  const std::vector<std::int32_t> ids(40, 3);
  const auto allocations_of_a_step = [&] {
    const ConstMatrix square = x->col_range(0, 40);
    const int before = aligned_allocations;
    gemm(Layout::nt, x, x, y);
    attend({square, square, square, 8, visible}, y, lse);
    scatter_add_rows(square, ids, 0, y);
    return aligned_allocations - before;
  };
  std::thread([&] {
    EXPECT_GT(allocations_of_a_step(), 0);
    EXPECT_EQ(allocations_of_a_step(), 0);
  }).join();
}

}  // namespace
}  // namespace shardlab::kernels
