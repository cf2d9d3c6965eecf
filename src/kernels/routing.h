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

/// A share is the softmax over the chosen experts if `normalize`, and otherwise over all. Ties go to the lower expert.
void route(ConstMatrix logits, bool normalize, const Routes& routes);
void route_backward(ConstMatrix dshares, ConstMatrix logits, std::span<const std::int32_t> experts, bool normalize,
                    Matrix dlogits);

/// Here and below, a slot outside `sorted` is another card's, and is passed over.
void dispatch(ConstMatrix x, std::span<const std::int32_t> slots, Matrix sorted);

/// Sums each token's rows, weighted by `shares` where that is present. Without, it is the backward pass of dispatch.
void combine(ConstMatrix sorted, ConstMatrix shares, std::span<const std::int32_t> slots, Matrix y);
void combine_backward(ConstMatrix dy, ConstMatrix sorted, ConstMatrix shares, std::span<const std::int32_t> slots,
                      Matrix dsorted, Matrix dshares);

}  // namespace shardlab::kernels
