// What run_local_op() calls for the kinds that take more than one call of a kernel.
#pragma once

#include "training/execute/ops/op_context.h"

namespace shardlab::ops {

using Kernel = void(const OpContext&);

Kernel linear, linear_input_gradient, linear_weight_gradient;                                // linear_ops.cpp
Kernel head_scores, head_mix, head_mix_transposed, softmax, softmax_backward;                // attention_ops.cpp
Kernel attention, attention_backward;                                                        // likewise
Kernel transpose, repeat_heads, order_tokens;                                                // layout_ops.cpp
Kernel load_tokens, load_targets, embed, embed_gradient, add_positions, positions_gradient;  // token_ops.cpp
Kernel take_scored, logit_stats, cross_entropy, cross_entropy_backward, chunked_loss;        // likewise
Kernel load_patches, merge_patches, place_images, clear_images, take_images;                 // image_ops.cpp
Kernel initialise, initialise_moments, square_sum, adamw;                                    // state_ops.cpp

}  // namespace shardlab::ops
