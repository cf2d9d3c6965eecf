// Whether the model on the cards can still learn.
#include <algorithm>
#include <cmath>

#include "kernels/elementwise.h"
#include "training/execute/executor.h"
#include "training/execute/scratch.h"
#include "training/execute/share.h"

namespace shardlab {
namespace {

/// The least value that fp16 rounds to infinity.
constexpr float kFp16Overflow = 65520;
/// The other dtypes have fp32's range, and every norm takes squares in it.
constexpr float kSquareOverflow = 0x1p64F;

bool in_any_process(Processes& processes, bool own) {
  return std::ranges::count(share(processes, std::vector{own ? 1 : 0}), 1) > 0;
}

}  // namespace

bool Executor::has_dead_weights() {
  const Program& program = workload_.program;
  const float limit = workload_.scenario.precision.dtype == DType::fp16 ? kFp16Overflow : kSquareOverflow;
  const auto is_sound = [&](float weight) { return std::abs(weight) < limit; };
  bool found = false;
  for (auto& [index, card] : cards_) {
    for (const BucketPlace& place : trained_places(program, index)) {
      const kernels::Matrix slice = card.tensors().find(program.buckets[place.bucket].master, {place.layer});
      const kernels::Matrix wide = slice.dtype == DType::fp32 ? slice : accumulator_like(slice);
      if (wide.data != slice.data) kernels::convert(slice, wide);
      found = found || !std::ranges::all_of(values_of(wide), is_sound);
    }
  }
  return in_any_process(processes_, found);
}

bool Executor::saturated_going_forward() {
  return in_any_process(processes_, std::ranges::any_of(cards_, [](const auto& entry) {
                          const std::optional<Spot>& first = entry.second.first_saturation();
                          return first && first->phase == Phase::forward;
                        }));
}

}  // namespace shardlab
