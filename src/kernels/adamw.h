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
};

/// One step of torch.optim.AdamW. All are [1, n]; all but the gradient are fp32.
void adamw(const AdamWStep& step, ConstMatrix gradient, Matrix master, Matrix mean, Matrix variance);

/// In double precision, so it is finite exactly when every element is.
double sum_of_squares(ConstMatrix x);

}  // namespace shardlab::kernels
