// Where a card's weights sit in the whole model, which is what makes them independent of the plan.
#pragma once

#include <optional>
#include <span>

#include "kernels/quantize.h"
#include "model/pretrained.h"
#include "program/program.h"
#include "scenario/files/adapter_weights.h"
#include "scenario/scenario.h"
#include "training/execute/state/training_state.h"

namespace shardlab {

/// A rectangle of a whole parameter that lies, row after row, in a card's bucket.
struct ParameterPart {
  const Parameter* parameter = nullptr;
  std::string name;  ///< such as "layers.3.q.weight"
  Region region;
  int64_t offset = 0;  ///< in the bucket

  [[nodiscard]] int64_t elements() const { return region.rows * region.cols; }
  /// The place of its element `index` in the whole parameter.
  [[nodiscard]] int64_t global_offset(int64_t index) const {
    return (region.first_row + index / region.cols) * parameter->cols + region.first_col + index % region.cols;
  }
};

/// A bucket on one card. `layer` is an index into the stage's layers.
struct BucketPlace {
  int card = 0;
  int bucket = 0;
  int layer = kNoLayer;
};

/// Every bucket that a card trains, in each of its layers.
std::vector<BucketPlace> trained_places(const Program& program, int card);

/// The part of a parameter that tensor parallelism gives to a card, apart from padding.
Region region_of(const Program& program, const Parameter& parameter, int card);

/// The same part of a quantised one.
kernels::PackedPart packed_part_on(const Program& program, const Parameter& parameter, int card);

/// What the bucket holds, apart from padding.
std::vector<ParameterPart> parameter_parts(const Program& program, const BucketPlace& place);

/// The elements of a part that lie in a card's slice.
struct SliceRun {
  ParameterPart part;
  int64_t in_part = 0;
  int64_t in_slice = 0;
  int64_t count = 0;
};

std::vector<SliceRun> runs_of_slice(const Program& program, const BucketPlace& place);

/// Where the card's slice starts in the bucket.
int64_t slice_start(const Program& program, const Bucket& bucket, int card);

/// Whether this card is the one that counts its slice in a sum over all cards.
bool counts_slice(const Program& program, const Bucket& bucket, int card);

/// By bucket, the tensors that the set-up fills with weights. Each holds the whole bucket, or the card's slice.
std::vector<TensorIds> loaded_tensors(const Program& program);

/// Throws InputError unless the state has each parameter that the program trains, in its shape.
void require_trained_parameters(const Program& program, WholeState& state);

/// The weights before the first step: a restored state's, an adapter's, a pretrained model's, or drawn from the seed.
class InitialWeights {
 public:
  InitialWeights(const Scenario& scenario, const WholeState* restored);

  /// `count` elements of the bucket from `first` on.
  [[nodiscard]] std::vector<float> read(const Program& program, const BucketPlace& place, int64_t first,
                                        int64_t count) const;
  /// The whole of a bucket of quantised weights.
  [[nodiscard]] std::vector<std::byte> read_packed(const Program& program, const BucketPlace& place) const;

 private:
  void read_part(const ParameterPart& part, int64_t begin, std::span<float> values) const;

  DType dtype_;  ///< in which a weight is loaded before it is quantised
  std::uint64_t seed_;
  const WholeState* restored_;
  std::optional<AdapterWeights> adapter_;
  std::optional<PretrainedWeights> pretrained_;
};

/// A sum over the elements of a master slice, so that the slices of any plan add up to the same digest.
std::uint64_t digest_of_slice(const Program& program, const BucketPlace& place, std::span<const float> slice);

}  // namespace shardlab
