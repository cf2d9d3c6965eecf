#pragma once

#include "training/compile/draft.h"

namespace shardlab {

/// Where a micro-batch's tokens go among the experts.
struct Routing {
  TensorId shares = kNoTensor;
  TensorId slots = kNoTensor;
  TensorId counts = kNoTensor;
};

/// The vocabulary that a model is written in. Each call appends ops to a unit and returns the result.
class UnitWriter {
 public:
  UnitWriter(Draft& draft, Unit& unit) : draft_(draft), unit_(unit) {}

  /// Whether the parameters that follow train. Adapters always do.
  void set_training(bool trains) { trains_ = trains; }

  /// Takes a stream from the unit before, and passes one to the unit after.
  TensorId take_input(TensorId stream);
  void pass_on(TensorId x, TensorId stream);

  /// Mark where tensor ranks start to work apart on one input, and where their partial results are summed.
  TensorId part_ways(TensorId x);
  TensorId sum_parts(TensorId x);

  /// The name lacks ".weight".
  TensorId matrix(Parameter whole);
  TensorId embed(TensorId table);
  TensorId add_positions(TensorId x, TensorId table, PatchRuns runs = {});

  TensorId load_patches(Extent rows, int64_t values, PatchRuns runs);
  TensorId merge_patches(TensorId x, PatchRuns runs);
  TensorId place_images(TensorId text, TensorId features);

  /// Normalises each run of `width` columns.
  TensorId norm(const std::string& name, TensorId x, int64_t width, bool centres);
  TensorId linear(const std::string& name, TensorId x, TensorId weight, TensorId counts = kNoTensor);
  /// y + (alpha / rank) B A x, where `base` made y from x.
  TensorId adapt(const Parameter& base, const Lora& lora, TensorId x, TensorId y, TensorId counts);
  TensorId scale_columns(const std::string& name, TensorId x);
  TensorId add_bias(const std::string& name, TensorId x);
  TensorId activate(Nonlinearity nonlinearity, TensorId x);
  TensorId rope(TensorId x, PatchRuns runs);
  TensorId attend(TensorId q, TensorId k, TensorId v, PatchRuns runs);
  TensorId add(const std::string& name, TensorId a, TensorId b);
  TensorId multiply(const std::string& name, TensorId a, TensorId b);
  Routing route(TensorId logits);
  TensorId dispatch(TensorId x, const Routing& routing);
  TensorId combine(TensorId sorted, const Routing& routing);
  void loss(TensorId logits);

  [[nodiscard]] int64_t width_of(TensorId x) const { return draft_.tensor(x).cols.factor; }

 private:
  [[nodiscard]] Extent tokens() const { return {draft_.scenario.plan.micro_batch, Symbol::seq}; }
  TensorId activation(const std::string& name, Extent rows, Extent cols, DType dtype);
  TensorId activation_like(const std::string& name, TensorId x);
  TensorId parameter(Parameter whole);
  TensorId vector(const std::string& name, int64_t length, double initial_value);
  /// Returns the first output.
  TensorId append(Op op);

  Draft& draft_;
  Unit& unit_;
  bool trains_ = true;
};

}  // namespace shardlab
