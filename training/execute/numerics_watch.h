#pragma once

#include "training/execute/ops/op_context.h"

namespace shardlab {

inline constexpr float kSmallestNormalFp16 = 0x1p-14F;

/// One result of one op. This and the next two are trivially copyable, to pass between processes.
struct ResultSite {
  int card = 0;
  Call call;
  int micro_batch = 0;
  OpKind op = OpKind::move;
  Phase phase = Phase::forward;
  TensorId tensor = kNoTensor;
};

inline ResultSite site_of(const OpContext& c, const Call& call, TensorId tensor) {
  return {c.card, call, c.site.micro_batch, c.op.kind, c.op.phase, tensor};
}

/// The first result of a step on one card that was not finite.
struct NonFinite : ResultSite {
  bool is_nan = false;  ///< an overflow starts as an infinity
};

/// Sums over the part of a bucket's unscaled gradients that one card counts.
struct GradientSums {
  UnitRole role = UnitRole::layer;
  int layer = kNoLayer;
  double squares = 0;
  double largest = 0;
  int64_t underflowed = 0;
  int64_t elements = 0;
};

/// Looks at each op's results, as hooks in a real job can.
class NumericsWatch {
 public:
  void begin_step() { *this = {}; }
  void after_op(const OpContext& context, const Call& call);
  void sum_gradients(const OpContext& context);

  [[nodiscard]] const std::optional<NonFinite>& first_non_finite() const { return first_; }
  [[nodiscard]] const std::vector<GradientSums>& gradient_sums() const { return sums_; }

 private:
  std::optional<NonFinite> first_;
  std::vector<GradientSums> sums_;
};

/// Clamps an op's fp16 results as a saturating card does. Returns the first tensor that it changed.
std::optional<TensorId> saturate_results(const OpContext& context);

}  // namespace shardlab
