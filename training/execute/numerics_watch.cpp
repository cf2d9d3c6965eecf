#include "training/execute/numerics_watch.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/elementwise.h"
#include "training/execute/scratch.h"

namespace shardlab {
namespace {

bool computes_values(const Op& op) {
  if (has_flag(op.kind, kNoValues)) return false;
  if (op.piece.index + 1 < op.piece.count) return false;
  return op.phase != Phase::update || (is_collective(op.kind) && op.group != Group::world);
}

/// Calls visit(id, matrix) for each floating tensor that the op has finished writing, and that should be finite.
template <typename Visit>
void for_each_result(const OpContext& c, Visit visit) {
  if (!computes_values(c.op)) return;
  const bool in_place = c.op.outputs.empty();
  const TensorIds& ids = in_place ? c.op.updates : c.op.outputs;
  for (std::size_t i = 0; i < ids.size(); ++i) {
    if (ids[i] == kNoTensor) continue;
    const Tensor& tensor = c.program().tensors[ids[i]];
    if (tensor.dtype == DType::int32 || tensor.dtype == DType::uint8 || tensor.is_unchecked) continue;
    visit(ids[i], in_place ? c.updated(i) : c.out(i));
  }
}

}  // namespace

void NumericsWatch::after_op(const OpContext& c, const Call& call) {
  for_each_result(c, [&](TensorId id, kernels::Matrix result) {
    if (first_) return;
    const double squares = kernels::sum_of_squares(result);
    if (std::isfinite(squares)) return;
    const std::span<float> values = widened(result);
    // The squares of finite values can overflow too.
    if (std::ranges::all_of(values, [](float value) { return std::isfinite(value); })) return;
    const bool is_nan = std::ranges::none_of(values, [](float value) { return std::isinf(value); });
    first_ = {site_of(c, call, id), is_nan};
  });
}

void NumericsWatch::sum_gradients(const OpContext& c) {
  const Bucket& bucket = c.bucket();
  if (!counts_slice(c.program(), bucket, c.card)) return;
  const Scenario& scenario = c.workload.scenario;
  GradientSums& sums = sums_.emplace_back();
  sums.role = bucket.role;
  if (is_per_layer(bucket.role)) sums.layer = c.program().stage_of(c.card).layers[c.site.layer];

  const std::span<float> values = widened(c.in(0));
  const float smallest =
      scenario.precision.dtype == DType::fp16 ? kSmallestNormalFp16 : std::numeric_limits<float>::min();
  for (const SliceRun& run : runs_of_slice(c.program(), c.bucket_place())) {
    for (const float scaled : values.subspan(run.in_slice, run.count)) {
      const double size = std::abs(scaled) / c.control.loss_scale();
      sums.squares += size * size;
      sums.largest = std::isnan(size) ? std::numeric_limits<double>::infinity() : std::max(sums.largest, size);
      sums.underflowed += std::abs(scaled) < smallest ? 1 : 0;
    }
    sums.elements += run.count;
  }
}

std::optional<TensorId> saturate_results(const OpContext& context) {
  constexpr std::uint16_t kSign = 0x8000;
  constexpr std::uint16_t kInfinity = 0x7C00;
  std::optional<TensorId> saturated;
  for_each_result(context, [&](TensorId id, kernels::Matrix result) {
    if (result.dtype != DType::fp16) return;
    for (std::uint16_t& bits : std::span(reinterpret_cast<std::uint16_t*>(result.data), result.elements())) {
      if ((bits & kInfinity) != kInfinity) continue;
      bits = (bits & ~kSign) == kInfinity ? bits - 1 : 0;
      saturated = saturated.value_or(id);
    }
  });
  return saturated;
}

}  // namespace shardlab
