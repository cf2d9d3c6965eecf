// How the training state is laid out on a card. Its identity, a name and an offset in the whole parameter, does not
// depend on the plan.
#pragma once

#include <vector>

#include "program/tensor.h"

namespace shardlab {

struct Parameter {
  std::string name;  ///< a layer's own lack the "layers.N." prefix
  int64_t rows = 0;  ///< of the whole parameter; a vector is [n, 1]
  int64_t cols = 0;
  double initial_mean = 0;
  double initial_deviation = 0;
  TensorId weight = kNoTensor;  ///< the card's part, a view into its bucket, as is the gradient
  TensorId gradient = kNoTensor;
  int64_t offset = 0;  ///< in the bucket

  [[nodiscard]] bool decays() const { return cols > 1; }
};

/// Parameters of one block that lie end to end in a flat buffer, and are gathered, reduced and updated together.
struct Bucket {
  std::vector<int> parameters;
  bool per_layer = false;
  int64_t elements = 0;             ///< padded to split evenly
  Group spread_over = Group::self;  ///< each rank of this group updates one equal slice
  std::vector<Group> copied_over;   ///< ranks of these hold the same slice, so only their rank 0 counts it
  TensorId master = kNoTensor;      ///< the card's slice in fp32
};

}  // namespace shardlab
