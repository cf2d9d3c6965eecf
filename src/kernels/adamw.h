#pragma once

#include "kernels/matrix.h"

namespace shardlab::kernels {

struct AdamWStep {
  double lr = 0;
  double beta1 = 0;
  double beta2 = 0;
  double eps = 0;
  double weight_decay = 0;
  int64_t count = 0;           ///< applied steps, this one included
  double gradient_factor = 1;  ///< unscales and clips
  bool is_fused = true;        ///< otherwise bf16 state is rounded after each of PyTorch's kernels, and not just once
};

/// One step of torch.optim.AdamW. All are [1, n]; the state is fp32, or else all four are bf16.
void adamw(const AdamWStep& step, ConstMatrix gradient, Matrix master, Matrix mean, Matrix variance);

/// In double precision, so it is finite exactly when every element is.
double sum_of_squares(ConstMatrix x);

}  // namespace shardlab::kernels
