#include "training/compile/buckets.h"

#include <algorithm>

#include "core/units.h"

namespace shardlab {
namespace {

bool head_reads(const Draft& draft, const Parameter& parameter) {
  return std::ranges::any_of(draft.head.forward,
                             [&](const Op& op) { return std::ranges::count(op.inputs, parameter.weight); });
}

void pack(Draft& draft, Unit& unit) {
  Program& program = draft.program;
  for (const int index : unit.parameters) {
    Parameter& parameter = program.parameters[index];
    const int64_t elements = draft.tensor(parameter.weight).elements({});
    const auto has_room = [&](int candidate) {
      const Bucket& bucket = program.buckets[candidate];
      // A tied table travels apart from the position table, which the head has no use for.
      return bucket.elements + elements <= draft.scenario.plan.bucket_elements &&
             head_reads(draft, program.parameters[bucket.parameters[0]]) == head_reads(draft, parameter);
    };
    auto found = std::ranges::find_if(unit.buckets, has_room);
    if (found == unit.buckets.end()) {
      found = unit.buckets.insert(found, static_cast<int>(program.buckets.size()));
      program.buckets.push_back({.per_layer = unit.per_layer});
    }
    Bucket& bucket = program.buckets[*found];
    bucket.parameters.push_back(index);
    parameter.offset = bucket.elements;
    bucket.elements += elements;
  }
}

BucketTensors make_tensors(Draft& draft, const Unit& unit, int index) {
  const int zero = draft.scenario.plan.zero;
  const Precision& precision = draft.scenario.precision;
  Bucket& bucket = draft.program.buckets[index];
  BucketTensors made{.index = index, .shard = Group::shard, .replica = Group::replica};
  made.is_spread = zero >= 1 && draft.program.mesh.size(made.shard) > 1;
  made.gradients_are_transient = made.is_spread && zero >= 2;
  made.weights_are_transient = made.is_spread && zero == 3;

  bucket.spread_over = made.is_spread ? made.shard : Group::self;
  bucket.copied_over.push_back(made.replica);
  if (!made.is_spread) bucket.copied_over.push_back(made.shard);
  const int slices = draft.program.mesh.size(bucket.spread_over);
  bucket.elements = round_up(bucket.elements, slices);

  const auto flat = [&](const char* name, int parts, DType dtype, Owner owner) {
    return draft.add_tensor({.name = unit.name + " " + name,
                             .cols = {bucket.elements / parts},
                             .dtype = dtype,
                             .owner = owner,
                             .per_layer = unit.per_layer});
  };
  const auto slice_of = [&](TensorId whole) {
    const TensorId slice = draft.add_like(whole, " slice");
    draft.tensor(slice).cols = {bucket.elements / slices};
    draft.tensor(slice).view = View{whole, 0, bucket.spread_over};
    return slice;
  };

  if (made.weights_are_transient) {
    made.whole_weights = flat("gathered weights", 1, precision.dtype, Owner::buffers);
    made.weight_slice = flat("weights", slices, precision.dtype, Owner::weights);
  } else {
    made.whole_weights = flat("weights", 1, precision.dtype, Owner::weights);
    made.weight_slice = slice_of(made.whole_weights);
  }
  made.whole_gradients = made.gradients_are_transient
                             ? flat("unreduced gradients", 1, precision.grad_dtype, Owner::buffers)
                             : flat("gradients", 1, precision.grad_dtype, Owner::gradients);
  made.reduced_slice = slice_of(made.whole_gradients);
  made.gradient_slice = made.gradients_are_transient ? flat("gradients", slices, precision.grad_dtype, Owner::gradients)
                                                     : made.reduced_slice;
  made.master = precision.dtype == DType::fp32 ? made.weight_slice
                                               : flat("master weights", slices, DType::fp32, Owner::optimizer);
  made.mean = flat("Adam means", slices, DType::fp32, Owner::optimizer);
  made.variance = flat("Adam variances", slices, DType::fp32, Owner::optimizer);
  bucket.master = made.master;

  for (const int each : bucket.parameters) {
    const Parameter& parameter = draft.program.parameters[each];
    draft.tensor(parameter.weight).view = View{made.whole_weights, parameter.offset};
    draft.tensor(parameter.gradient).view = View{made.whole_gradients, parameter.offset};
  }
  return made;
}

}  // namespace

std::vector<BucketTensors> lay_out_buckets(Draft& draft) {
  std::vector<BucketTensors> tensors;
  for (Unit* unit : draft.units()) {
    pack(draft, *unit);
    for (const int index : unit->buckets) tensors.push_back(make_tensors(draft, *unit, index));
  }
  return tensors;
}

}  // namespace shardlab
