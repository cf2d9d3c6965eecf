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

  /// Takes the hidden state from the unit before, and passes it to the one after.
  TensorId take_input();
  void pass_on(TensorId x);

  /// Mark where tensor ranks start to work apart on one input, and where their partial results are summed.
  TensorId part_ways(TensorId x);
  TensorId sum_parts(TensorId x);

  /// The name lacks ".weight".
  TensorId matrix(Parameter whole);
  TensorId embed(TensorId table);
  TensorId add_positions(TensorId x, TensorId table);

  /// Normalises each run of `width` columns.
  TensorId norm(const std::string& name, TensorId x, int64_t width);
  TensorId linear(const std::string& name, TensorId x, TensorId weight, TensorId counts = kNoTensor);
  TensorId add_bias(const std::string& name, TensorId x);
  TensorId activate(Nonlinearity nonlinearity, TensorId x);
  TensorId rope(TensorId x);
  TensorId attend(TensorId q, TensorId k, TensorId v);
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
  /// Returns the first output.
  TensorId append(Op op);

  Draft& draft_;
  Unit& unit_;
};

}  // namespace shardlab
