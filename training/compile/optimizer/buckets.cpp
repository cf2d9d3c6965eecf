#include "training/compile/optimizer/buckets.h"

#include <algorithm>

#include "core/units.h"

namespace shardlab {
namespace {

bool head_reads(const Draft& draft, const Parameter& parameter) {
  return std::ranges::any_of(draft.head().forward,
                             [&](const Op& op) { return std::ranges::count(op.inputs, parameter.weight); });
}

void pack(Draft& draft, Unit& unit) {
  Program& program = draft.program;
  for (const int index : unit.parameters) {
    Parameter& parameter = program.parameters[index];
    const int64_t elements = draft.tensor(parameter.weight).elements({});
    const auto has_room = [&](int candidate) {
      const Bucket& bucket = program.buckets[candidate];
      const Parameter& first = program.parameters[bucket.parameters[0]];
      // A tied table travels apart from the position table, which the head has no use for.
      return bucket.elements + elements <= draft.scenario.plan.bucket_elements && first.sharing == parameter.sharing &&
             first.is_frozen == parameter.is_frozen && head_reads(draft, first) == head_reads(draft, parameter);
    };
    auto found = std::ranges::find_if(unit.buckets, has_room);
    if (found == unit.buckets.end()) {
      found = unit.buckets.insert(found, static_cast<int>(program.buckets.size()));
      program.buckets.push_back({.role = unit.role, .layers = unit.layers, .is_frozen = parameter.is_frozen});
    }
    Bucket& bucket = program.buckets[*found];
    bucket.parameters.push_back(index);
    parameter.offset = bucket.elements;
    bucket.elements += elements;
  }
}

class TensorMaker {
 public:
  TensorMaker(Draft& draft, const Unit& unit, int index)
      : draft_(draft),
        unit_(unit),
        plan_(draft.scenario.plan),
        precision_(draft.scenario.precision),
        quirks_(draft.scenario.framework.memory),
        style_(draft.style),
        bucket_(draft.program.buckets[index]),
        made_{.index = index} {}

  BucketTensors make() && {
    choose_groups();
    add_weights();
    if (!bucket_.is_frozen) {
      add_gradients();
      add_optimizer_state();
      add_framework_copies();
    }
    for (const int each : bucket_.parameters) {
      const Parameter& parameter = draft_.program.parameters[each];
      draft_.tensor(parameter.weight).view = View{made_.whole_weights, parameter.offset};
      if (!bucket_.is_frozen) draft_.tensor(parameter.gradient).view = View{made_.whole_gradients, parameter.offset};
    }
    return std::move(made_);
  }

 private:
  void choose_groups() {
    const Sharing& sharing = draft_.program.parameters[bucket_.parameters[0]].sharing;
    made_.shard = sharing.is_expert ? Group::expert_shard : Group::shard;
    made_.replica = sharing.is_expert ? Group::expert_replica : Group::replica;
    made_.summed_over = sharing.summed_over;
    // Below stage 3, all that ZeRO spreads belongs to the update.
    const bool spreads = bucket_.is_frozen ? plan_.zero == 3 && !quirks_.keeps_gathered : plan_.zero >= 1;
    made_.is_spread = spreads && draft_.program.mesh.size(made_.shard) > 1;
    made_.gradients_are_transient = made_.is_spread && plan_.zero >= 2 && !bucket_.is_frozen;
    made_.weights_are_transient =
        (made_.is_spread && plan_.zero == 3 && !quirks_.keeps_gathered) || plan_.offload.weights;

    bucket_.spread_over = made_.is_spread ? made_.shard : Group::self;
    bucket_.copied_over = sharing.copied_over;
    bucket_.copied_over.push_back(made_.replica);
    if (!made_.is_spread) bucket_.copied_over.push_back(made_.shard);
    slices_ = draft_.program.mesh.size(bucket_.spread_over);
    bucket_.elements = round_up(bucket_.elements, slices_);
  }

  void add_weights() {
    if (!made_.weights_are_transient) {
      const DType dtype = style_.autocast && !bucket_.is_frozen ? DType::fp32 : precision_.dtype;
      made_.whole_weights = flat("weights", 1, dtype, Owner::weights);
      made_.weight_slice = slice_of(made_.whole_weights);
      return;
    }
    made_.whole_weights = flat("gathered weights", 1, precision_.dtype, Owner::buffers);
    const DType dtype = style_.fp32_shards && !bucket_.is_frozen ? DType::fp32 : precision_.dtype;
    made_.weight_slice = flat("weights", slices_, dtype, Owner::weights, plan_.offload.weights);
    if (plan_.offload.weights || dtype != precision_.dtype) made_.gathered_slice = slice_of(made_.whole_weights);
    if (plan_.regather_group.value_or(1) == 1 || made_.shard != Group::shard) return;
    made_.second_slice = flat("second weight slices", *plan_.regather_group, precision_.dtype, Owner::weights);
    made_.second_slice_source = draft_.add_like(made_.second_slice, " source");
    draft_.tensor(made_.second_slice_source).view = View{made_.whole_weights, 0, Group::regather};
  }

  void add_gradients() {
    const DType dtype = precision_.grad_dtype;
    made_.whole_gradients = made_.gradients_are_transient ? flat("unreduced gradients", 1, dtype, Owner::buffers)
                                                          : flat("gradients", 1, dtype, Owner::gradients);
    made_.reduced_slice = slice_of(made_.whole_gradients);
    made_.cuts_gradient_slice = style_.drops_gradients && made_.is_spread && !made_.gradients_are_transient;
    if (made_.gradients_are_transient) {
      made_.gradient_slice = flat("gradients", slices_, style_.fp32_shards ? DType::fp32 : dtype, Owner::gradients);
    } else {
      made_.gradient_slice =
          made_.cuts_gradient_slice ? flat("reduced gradients", slices_, dtype, Owner::buffers) : made_.reduced_slice;
    }
  }

  void add_optimizer_state() {
    const bool on_host = plan_.offload.optimizer;
    const bool beside_weights = on_host == plan_.offload.weights;
    const DType weight_dtype = draft_.tensor(made_.weight_slice).dtype;
    const DType gradient_dtype = draft_.tensor(made_.gradient_slice).dtype;
    made_.master = weight_dtype == style_.dtype && beside_weights
                       ? made_.weight_slice
                       : flat("master weights", slices_, style_.dtype, Owner::optimizer, on_host);
    made_.mean = flat("Adam means", slices_, style_.dtype, Owner::optimizer, on_host);
    made_.variance = flat("Adam variances", slices_, style_.dtype, Owner::optimizer, on_host);
    if (on_host) made_.host_gradients = flat("host gradients", slices_, gradient_dtype, Owner::buffers, true);
    if (!beside_weights) {
      made_.rounded_weights = flat("updated weights", slices_, weight_dtype, Owner::buffers, on_host);
    }
    bucket_.master = made_.master;
    bucket_.mean = made_.mean;
    bucket_.variance = made_.variance;
  }

  void add_framework_copies() {
    const auto add = [&](Held held, int count, const char* name, int parts, DType dtype) {
      const Owner owner = held == Held::always ? Owner::gradients : Owner::buffers;
      for (int i = 0; i < count; ++i) made_.copies[held].push_back(flat(name, parts, dtype, owner));
    };
    if (made_.is_spread) {
      add(Held::between_steps, quirks_.zero_copies, "gradient copies", 1, precision_.dtype);
      add(Held::between_steps, quirks_.zero_slice_copies, "gradient copies", slices_, precision_.dtype);
    }
    if (draft_.scenario.replicas() * plan_.cp > 1) {
      add(Held::always, quirks_.gradient_copies, "gradient copies", 1, precision_.dtype);
      add(Held::always, style_.ddp ? 1 : 0, "DDP buckets", 1, precision_.grad_dtype);
    }
    if (style_.accumulates_apart) {
      made_.autograd_gradients = flat("16-bit gradients", 1, precision_.dtype, Owner::buffers);
      made_.reduction_copy = flat("gradients for the reduction", 1, precision_.dtype, Owner::buffers);
    }
    if (plan_.offload.optimizer) return;
    const DType gradient_dtype = draft_.tensor(made_.gradient_slice).dtype;
    if (quirks_.fp32_gradients != Held::never && style_.dtype == DType::fp32 && gradient_dtype != DType::fp32) {
      add(quirks_.fp32_gradients, 1, "fp32 gradients", slices_, DType::fp32);
      made_.fp32_gradients = made_.copies[quirks_.fp32_gradients].back();
      if (quirks_.flattens_gradients)
        made_.flat_gradients = flat("flat gradients", slices_, gradient_dtype, Owner::buffers);
    }
    for (int i = 0; i < style_.temporaries; ++i) {
      made_.optimizer_temporaries.push_back(flat("Adam temporaries", slices_, style_.dtype, Owner::buffers));
    }
  }

  TensorId flat(const char* name, int parts, DType dtype, Owner owner, bool on_host = false) {
    return draft_.add_tensor({.name = unit_.name + " " + name,
                              .cols = {bucket_.elements / parts},
                              .dtype = dtype,
                              .owner = owner,
                              .per_layer = unit_.per_layer(),
                              .on_host = on_host});
  }

  TensorId slice_of(TensorId whole) {
    const TensorId slice = draft_.add_reshaped(whole, " slice", {1}, {bucket_.elements / slices_});
    draft_.tensor(slice).view = View{whole, 0, bucket_.spread_over};
    return slice;
  }

  Draft& draft_;
  const Unit& unit_;
  const Plan& plan_;
  const Precision& precision_;
  const FrameworkMemory& quirks_;
  const StateStyle& style_;
  Bucket& bucket_;
  BucketTensors made_;
  int slices_ = 1;
};

}  // namespace

std::vector<BucketTensors> lay_out_buckets(Draft& draft) {
  std::vector<BucketTensors> tensors;
  for (Unit& unit : draft.units) {
    pack(draft, unit);
    for (const int index : unit.buckets) {
      const BucketTensors& made = tensors.emplace_back(TensorMaker(draft, unit, index).make());
      if (made.mean != kNoTensor) unit.slice_elements += draft.tensor(made.mean).elements({});
    }
  }
  return tensors;
}

}  // namespace shardlab
