#pragma once

#include <map>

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
  bool cuts_gradient_slice = false;  ///< out of the whole gradients once they are reduced, which frees those
  std::vector<Group> summed_over;    ///< after data parallelism has done its part

  TensorId whole_weights = kNoTensor;
  TensorId weight_slice = kNoTensor;
  TensorId whole_gradients = kNoTensor;
  TensorId reduced_slice = kNoTensor;  ///< where reduce-scatter leaves its result
  TensorId gradient_slice = kNoTensor;
  TensorId master = kNoTensor;  ///< the weight slice itself, where that can take the update
  TensorIds slots;
  TensorIds swapped_in;                  ///< the master and then the slots, while the card updates what the host keeps
  TensorId host_gradients = kNoTensor;   ///< where the host runs the update
  TensorId rounded_weights = kNoTensor;  ///< the update's result, where it must cross PCIe to reach the weight slice
  TensorId gathered_slice = kNoTensor;   ///< where a slice that is on the host, or in fp32, lands in the whole weights
  TensorId second_slice = kNoTensor;     ///< kept for a gather within the regather group
  TensorId second_slice_source = kNoTensor;

  OpKind update = OpKind::adamw;
  TensorId directions = kNoTensor;  ///< Muon's, whole
  TensorId direction_slice = kNoTensor;
  TensorId all_directions = kNoTensor;  ///< those of every rank of `cutters`
  Group cutters = Group::self;          ///< the ranks that split its matrices

  // What the framework adds
  TensorId fp8_copies = kNoTensor;
  TensorId fp32_gradients = kNoTensor;
  TensorId flat_gradients = kNoTensor;      ///< the 16-bit copy that those are made from
  TensorId autograd_gradients = kNoTensor;  ///< whole and 16-bit, beside the fp32 sums
  TensorId reduction_copy = kNoTensor;      ///< of those sums, likewise
  std::map<Held, TensorIds> copies;
  TensorIds optimizer_temporaries;
};

/// Packs each unit's parameters into buckets and makes their tensors, by bucket index.
std::vector<BucketTensors> lay_out_buckets(Draft& draft);

}  // namespace shardlab
