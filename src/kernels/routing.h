// Top-k routing among experts. `experts` and `slots` have one entry for each choice of each token.
#pragma once

#include <span>

#include "kernels/matrix.h"

namespace shardlab::kernels {

struct Routes {
  Matrix shares;  ///< fp32 [tokens, k]
  std::span<std::int32_t> experts;
  std::span<std::int32_t> slots;   ///< the choice's place once all are sorted by expert, and then by token
  std::span<std::int32_t> counts;  ///< by expert
};

struct RouteRules {
  bool normalize = true;  ///< a token's shares sum to one, before the scale
  bool sigmoid = false;   ///< otherwise the scores are the softmax
  int64_t groups = 1;     ///< a token takes its experts from the `top_groups` of these with the best scores
  int64_t top_groups = 1;
  int64_t group_rank_by = 1;
  float scale = 1;
  ConstMatrix selection_bias;  ///< fp32 [1, experts], optional
  int64_t capacity = 0;        ///< an expert takes so many choices at most, and the others get slot -1; 0 is no limit
  bool keeps_best = true;      ///< those of the largest share, or else the first
  bool pads = false;           ///< every expert has `capacity` slots
};

/// Ties go to the lower expert.
void route(ConstMatrix logits, const RouteRules& rules, const Routes& routes);

void route_backward(ConstMatrix dshares, ConstMatrix logits, std::span<const std::int32_t> experts,
                    const RouteRules& rules, Matrix dlogits);

/// One token's scores, scaled to sum to one, each times its expert's weight, and summed. Where `dlogits` is present it
/// gets the slope of that.
float weighted_score(ConstMatrix logits, std::span<const float> weights, bool sigmoid, Matrix dlogits);

/// Here and below, a slot outside `sorted` is another card's, and is passed over.
void dispatch(ConstMatrix x, std::span<const std::int32_t> slots, Matrix sorted);

/// Sums each token's rows, weighted by `shares` where that is present. Without, it is the backward pass of dispatch.
void combine(ConstMatrix sorted, ConstMatrix shares, std::span<const std::int32_t> slots, Matrix y);
void combine_backward(ConstMatrix dy, ConstMatrix sorted, ConstMatrix shares, std::span<const std::int32_t> slots,
                      Matrix dsorted, Matrix dshares);

}  // namespace shardlab::kernels
