#pragma once

#include "scenario/scenario.h"

namespace shardlab {

/// How a job keeps its training state: the profile's figures, as far as they apply to its plan and precision.
struct StateStyle {
  DType dtype = DType::fp32;  ///< of the weights that the optimizer updates, and of the moments
  bool fp32_shards = false;
  bool ddp = false;            ///< PyTorch's, whose buckets are a copy of the gradients
  bool autocast = false;       ///< the weights that train are fp32, and each forward pass casts them
  bool fp32_stream = false;    ///< the embedding is among them, so the residual stream is fp32 too
  bool fp32_adapters = false;  ///< with no autocast to narrow their inputs
  bool accumulates_apart = false;
  bool drops_gradients = false;
  int temporaries = 0;          ///< of the optimizer
  int64_t update_elements = 0;  ///< that a card updates at a time; 0 is all
};

StateStyle state_style_of(const Scenario& scenario);

}  // namespace shardlab
