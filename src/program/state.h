// How the training state is laid out on a card. Its identity, a name and an offset in the whole parameter, does not
// depend on the plan.
#pragma once

#include <vector>

#include "program/tensor.h"

namespace shardlab {

/// The side along which tensor parallelism cuts a parameter.
enum class Split : std::uint8_t { none, rows, cols };

/// Which other cards hold a parameter, apart from the data-parallel ones.
struct Sharing {
  bool is_expert = false;
  std::vector<Group> summed_over;  ///< each rank of these has only a part of the gradient
  std::vector<Group> copied_over;  ///< ranks of these hold the same values

  bool operator==(const Sharing&) const = default;
};

inline constexpr const char* kFp8History = "fp8_history.weight";

struct Parameter {
  std::string name;  ///< a layer's own lack the "layers.N." prefix, and an expert's "experts.E." too
  int64_t rows = 0;  ///< of the whole parameter; a vector is [n, 1]
  int64_t cols = 0;
  double initial_mean = 0;
  double initial_deviation = 0;
  Split split = Split::none;
  int64_t head_rows = 0;     ///< where a cut must keep heads whole
  int64_t experts = 0;       ///< one matrix for each; a card stacks those that it holds
  int slices = 1;            ///< fewer than the tensor ranks where neighbours hold the same one
  int64_t slice_extent = 0;  ///< along the split side, with padding
  Sharing sharing;
  TensorId weight = kNoTensor;  ///< the card's part, a view into its bucket, as is the gradient
  TensorId gradient = kNoTensor;
  int64_t offset = 0;  ///< in the bucket
  bool is_vector = false;
  bool is_adapter = false;
  bool is_frozen = false;      ///< it has no gradient, master copy or moments
  bool is_vocabulary = false;  ///< its rows may be padded
  /// fp32 state that no gradient or optimizer touches, and no count of parameters includes: a router's selection bias,
  /// or the history of fp8's scales.
  bool is_buffer = false;
  std::string scope;          ///< what starts its whole name, such as "mtp.0."
  bool is_reference = false;  ///< a frozen copy, of the same name, in DPO's reference model
  bool is_fp8 = false;        ///< as its GEMMs read it
  bool is_history = false;
  bool is_table = false;  ///< an embedding, or a head that is tied to one
  WeightFormat format;

  [[nodiscard]] bool decays() const { return !is_vector; }
};

/// In the order of the forward pass. The embedding includes a vision tower's projector.
enum class UnitRole : std::uint8_t { vision_stem, vision_layer, embedding, layer, head };

constexpr bool is_per_layer(UnitRole role) { return role == UnitRole::vision_layer || role == UnitRole::layer; }

/// Parameters of one block that lie end to end in a flat buffer, and are gathered, reduced and updated together.
struct Bucket {
  std::vector<int> parameters;
  UnitRole role = UnitRole::layer;
  std::vector<int> layers;  ///< that each have one of these, ascending
  bool is_frozen = false;
  bool is_buffer = false;
  int64_t elements = 0;             ///< padded to split evenly
  Group spread_over = Group::self;  ///< each rank of this group updates one equal slice
  std::vector<Group> copied_over;   ///< ranks of these hold the same slice, so only their rank 0 counts it
  TensorId master = kNoTensor;  ///< the card's slice that the optimizer updates; fp32, unless precision.master is off
  TensorIds slots;              ///< the optimizer's own state for that slice, such as Adam's two moments
  int muon_steps = 0;           ///< if Muon updates it
};

}  // namespace shardlab
