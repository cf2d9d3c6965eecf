#pragma once

#include "training/compile/draft.h"

namespace shardlab {

/// A bucket's tensors on one card. "Whole" covers the bucket, and "slice" the part that this card updates.
struct BucketTensors {
  int index = 0;
  Group shard = Group::self;    ///< its gradients are summed over this group,
  Group replica = Group::self;  ///< and then over this one
  bool is_spread = false;       ///< the slice is smaller than the whole
  bool weights_are_transient = false;
  bool gradients_are_transient = false;

  TensorId whole_weights = kNoTensor;
  TensorId weight_slice = kNoTensor;
  TensorId whole_gradients = kNoTensor;
  TensorId reduced_slice = kNoTensor;  ///< where reduce-scatter leaves its result
  TensorId gradient_slice = kNoTensor;
  TensorId master = kNoTensor;  ///< the weight slice itself in fp32
  TensorId mean = kNoTensor;
  TensorId variance = kNoTensor;
};

/// Packs each unit's parameters into buckets and makes their tensors, by bucket index.
std::vector<BucketTensors> lay_out_buckets(Draft& draft);

}  // namespace shardlab
