#include "training/compile/optimizer/buckets.h"

#include <algorithm>

#include "core/lists.h"
#include "core/units.h"
#include "kernels/code_book.h"
#include "scenario/plan_options.h"

namespace shardlab {
namespace {

bool head_reads(const Draft& draft, const Parameter& parameter) {
  return std::ranges::any_of(draft.head().forward,
                             [&](const Op& op) { return std::ranges::count(op.inputs, parameter.weight); });
}

/// A convolution's taps are no matrix to Muon.
const Optimizer& optimizer_of(const Draft& draft, const Unit& unit, const Parameter& parameter) {
  if (const std::optional<Optimizer>& of_tables = draft.recipe.table_optimizer; of_tables && parameter.is_table)
    return *of_tables;
  const bool is_matrix = unit.per_layer() && !parameter.is_vector && !parameter.name.starts_with("conv_");
  const std::optional<Optimizer>& own = draft.recipe.matrix_optimizer;
  return own && is_matrix && !parameter.is_frozen ? *own : draft.recipe.optimizer;
}

void pack(Draft& draft, Unit& unit) {
  Program& program = draft.program;
  for (const int index : unit.parameters) {
    Parameter& parameter = program.parameters[index];
    const int64_t elements = draft.tensor(parameter.weight).stored_elements();
    const auto has_room = [&](int candidate) {
      const Bucket& bucket = program.buckets[candidate];
      const Parameter& first = program.parameters[bucket.parameters[0]];
      // A tied table travels apart from the position table, which the head has no use for.
      return bucket.elements + elements <= draft.scenario.plan.bucket_elements && first.sharing == parameter.sharing &&
             first.is_frozen == parameter.is_frozen && !first.is_buffer && !parameter.is_buffer &&
             draft.style.stays_narrow(first) == draft.style.stays_narrow(parameter) &&
             first.format.is_packed() == parameter.format.is_packed() &&
             &optimizer_of(draft, unit, first) == &optimizer_of(draft, unit, parameter) &&
             head_reads(draft, first) == head_reads(draft, parameter);
    };
    auto found = std::ranges::find_if(unit.buckets, has_room);
    if (found == unit.buckets.end()) {
      found = unit.buckets.insert(found, static_cast<int>(program.buckets.size()));
      program.buckets.push_back({.role = unit.role,
                                 .layers = unit.layers,
                                 .is_frozen = parameter.is_frozen,
                                 .is_buffer = parameter.is_buffer});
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
        memory_(draft.scenario.framework.memory),
        style_(draft.style),
        bucket_(draft.program.buckets[index]),
        tensors_{.index = index} {
    if (!stays_narrow()) return;
    style_.autocast = false;
    style_.dtype = precision_.grad_dtype = precision_.dtype;
  }

  BucketTensors make() && {
    choose_groups();
    bucket_.is_buffer ? add_buffer() : add_weights();
    if (!bucket_.is_frozen && !bucket_.is_buffer) {
      add_gradients();
      add_optimizer_state();
      add_framework_copies();
    }
    add_fp8_copies();
    for (const int each : bucket_.parameters) {
      const Parameter& parameter = draft_.program.parameters[each];
      draft_.tensor(parameter.weight).view = View{tensors_.whole_weights, parameter.offset};
      if (!bucket_.is_frozen) draft_.tensor(parameter.gradient).view = View{tensors_.whole_gradients, parameter.offset};
    }
    return std::move(tensors_);
  }

 private:
  [[nodiscard]] const Parameter& first() const { return draft_.program.parameters[bucket_.parameters[0]]; }
  [[nodiscard]] bool stays_narrow() const { return style_.stays_narrow(first()); }
  [[nodiscard]] const Optimizer& optimizer() const { return optimizer_of(draft_, unit_, first()); }

  void choose_groups() {
    const Sharing& sharing = first().sharing;
    tensors_.shard = sharing.is_expert ? Group::expert_shard : Group::shard;
    tensors_.replica = sharing.is_expert ? Group::expert_replica : Group::replica;
    tensors_.summed_over = sharing.summed_over;
    // Below stage 3, all that ZeRO spreads belongs to the update.
    const bool spreads = bucket_.is_frozen ? plan_.zero == 3 && !memory_.keeps_gathered : plan_.zero >= 1;
    tensors_.is_spread = spreads && !bucket_.is_buffer && draft_.program.mesh.size(tensors_.shard) > 1;
    tensors_.gradients_are_transient = tensors_.is_spread && plan_.zero >= 2 && !bucket_.is_frozen;
    tensors_.weights_are_transient = (tensors_.is_spread && plan_.zero == 3 && !memory_.keeps_gathered) ||
                                     (plan_.offload.weights && !bucket_.is_buffer);

    bucket_.spread_over = tensors_.is_spread ? tensors_.shard : Group::self;
    bucket_.copied_over = sharing.copied_over;
    bucket_.copied_over.push_back(tensors_.replica);
    if (!tensors_.is_spread) bucket_.copied_over.push_back(tensors_.shard);
    slices_ = draft_.program.mesh.size(bucket_.spread_over);
    bucket_.elements = round_up(bucket_.elements, slices_);
  }

  /// Every card holds all of it, and it is its own master.
  void add_buffer() {
    const bool is_history = first().is_history;
    tensors_.update = is_history ? OpKind::roll_history : OpKind::nudge_bias;
    tensors_.weight_slice = tensors_.whole_weights =
        flat(is_history ? "fp8 history" : "selection bias", 1, DType::fp32, Owner::weights);
    if (bucket_.is_frozen) return;
    bucket_.master = tensors_.master = tensors_.whole_weights;
    tensors_.gradient_slice = tensors_.reduced_slice = tensors_.whole_gradients =
        flat(is_history ? "fp8 maxima" : "expert loads", 1, DType::fp32, Owner::gradients);
  }

  void add_weights() {
    const DType as_read = draft_.tensor(first().weight).dtype;
    if (!tensors_.weights_are_transient) {
      tensors_.whole_weights = flat("weights", 1, as_read, Owner::weights);
      tensors_.weight_slice = slice_of(tensors_.whole_weights);
      return;
    }
    tensors_.whole_weights = flat("gathered weights", 1, as_read, Owner::buffers);
    // FSDP2 copies what it has gathered out, to weights on the main stream.
    draft_.tensor(tensors_.whole_weights).on_side_stream =
        memory_.gathers_aside && plan_.overlap_dp && !memory_.fp32_shards;
    const DType dtype = style_.fp32_shards && !bucket_.is_frozen ? DType::fp32 : as_read;
    tensors_.weight_slice = flat("weights", slices_, dtype, Owner::weights, plan_.offload.weights);
    if (plan_.offload.weights || dtype != as_read) tensors_.gathered_slice = slice_of(tensors_.whole_weights);
    if (plan_.regather_group.value_or(1) == 1 || tensors_.shard != Group::shard) return;
    tensors_.second_slice = flat("second weight slices", *plan_.regather_group, as_read, Owner::weights);
    tensors_.second_slice_source = draft_.add_like(tensors_.second_slice, " source");
    draft_.tensor(tensors_.second_slice_source).view = View{tensors_.whole_weights, 0, Group::regather};
  }

  void add_gradients() {
    const DType dtype = precision_.grad_dtype;
    tensors_.whole_gradients = tensors_.gradients_are_transient ? flat("unreduced gradients", 1, dtype, Owner::buffers)
                                                                : flat("gradients", 1, dtype, Owner::gradients);
    tensors_.reduced_slice = slice_of(tensors_.whole_gradients);
    tensors_.cuts_gradient_slice = style_.drops_gradients && tensors_.is_spread && !tensors_.gradients_are_transient;
    if (tensors_.gradients_are_transient) {
      tensors_.gradient_slice = flat("gradients", slices_, style_.fp32_shards ? DType::fp32 : dtype, Owner::gradients);
      // FSDP2 keeps its reduce-scatter's output, so activations cannot take that memory between steps.
      draft_.tensor(tensors_.gradient_slice).on_side_stream = memory_.gathers_aside && memory_.fp32_shards;
    } else {
      tensors_.gradient_slice = tensors_.cuts_gradient_slice ? flat("reduced gradients", slices_, dtype, Owner::buffers)
                                                             : tensors_.reduced_slice;
    }
  }

  void add_optimizer_state() {
    const bool on_host = plan_.offload.optimizer;
    const bool beside_weights = on_host == plan_.offload.weights;
    const DType weight_dtype = draft_.tensor(tensors_.weight_slice).dtype;
    const DType gradient_dtype = draft_.tensor(tensors_.gradient_slice).dtype;
    const bool is_copied = memory_.copies_master && plan_.zero > 0 && style_.dtype != DType::fp32;
    tensors_.master = weight_dtype == style_.dtype && beside_weights && !is_copied
                          ? tensors_.weight_slice
                          : flat("master weights", slices_, style_.dtype, Owner::optimizer, on_host);
    for (const Optimizer::Slot& slot : optimizer().slots) {
      const DType dtype = stays_narrow() && !slot.is_8bit ? style_.dtype : slot.dtype.value_or(style_.dtype);
      tensors_.slots.push_back(flat(optimizer().name + " " + slot.name, slices_, dtype, Owner::optimizer, on_host));
      const int64_t count = bucket_.elements / slices_;
      if (slot.is_8bit)
        draft_.tensor(tensors_.slots.back()).packed_bytes = count + 4 * ceil_div(count, kernels::kDynamicBlock);
    }
    tensors_.update = optimizer().update;
    if (tensors_.update == OpKind::muon) add_directions();
    bucket_.master = tensors_.master;
    bucket_.slots = tensors_.slots;
    if (plan_.reuse_fp32_param && can_reuse_fp32_param(draft_.scenario) && weight_dtype == DType::bf16 &&
        beside_weights) {
      draft_.tensor(tensors_.master).shares_high_half = true;
    }
    if (style_.swap_batches > 0) return add_swapped_in();
    if (on_host) tensors_.host_gradients = flat("host gradients", slices_, gradient_dtype, Owner::buffers, true);
    if (!beside_weights) {
      tensors_.rounded_weights = flat("updated weights", slices_, weight_dtype, Owner::buffers, on_host);
    }
  }

  void add_directions() {
    bucket_.muon_steps = draft_.scenario.train.muon.steps;
    const DType dtype = precision_.dtype == DType::fp32 ? DType::fp32 : DType::bf16;
    tensors_.all_directions = tensors_.directions = flat("Muon directions", 1, dtype, Owner::buffers);
    tensors_.direction_slice = slice_of(tensors_.directions);
    const auto is_cut = [&](int index) { return draft_.program.parameters[index].slices > 1; };
    if (std::ranges::none_of(bucket_.parameters, is_cut)) return;
    tensors_.cutters = first().sharing.is_expert ? draft_.expert_tensor_group() : Group::tensor;
    tensors_.all_directions = draft_.add_reshaped(tensors_.directions, " of all ranks",
                                                  {draft_.program.mesh.size(tensors_.cutters)}, {bucket_.elements});
  }

  void add_fp8_copies() {
    int64_t bytes = 0;
    for (const int index : bucket_.parameters) {
      const Parameter& parameter = draft_.program.parameters[index];
      if (parameter.is_fp8) bytes += memory_.fp8_weight_copies * draft_.tensor(parameter.weight).elements({});
    }
    if (bytes == 0 || tensors_.weights_are_transient) return;
    tensors_.fp8_copies = flat("fp8 weights", 1, DType::uint8, Owner::weights);
    draft_.tensor(tensors_.fp8_copies).cols = {bytes};
  }

  void add_swapped_in() {
    for (const TensorId kept : joined({tensors_.master}, tensors_.slots)) {
      Tensor& on_card = draft_.tensor(tensors_.swapped_in.emplace_back(draft_.add_like(kept, " swapped in")));
      on_card.on_host = false;
      on_card.owner = Owner::buffers;
    }
  }

  void add_framework_copies() {
    const auto add = [&](Held held, int count, const std::string& name, int parts, DType dtype) {
      const Owner owner = held == Held::always ? Owner::gradients : Owner::buffers;
      for (int i = 0; i < count; ++i) tensors_.copies[held].push_back(flat(name, parts, dtype, owner));
    };
    const unsigned facts = style_.facts() | (tensors_.is_spread ? is_sharded : 0U) |
                           (draft_.scenario.replicas() * plan_.cp > 1 ? is_replicated : 0U);
    const std::array dtypes = {precision_.dtype, precision_.grad_dtype, DType::fp32};
    for (const KeepRules* rules : {&standard_keep_rules(), &draft_.scenario.framework.keeps}) {
      for (const GradientRule& rule : rules->gradients) {
        add(rule.held, rule.count.value(draft_.scenario, facts), rule.name, rule.is_slice ? slices_ : 1,
            dtypes.at(static_cast<std::size_t>(rule.precision)));
      }
    }
    if (style_.accumulates_apart) {
      tensors_.autograd_gradients = flat("16-bit gradients", 1, precision_.dtype, Owner::buffers);
      tensors_.reduction_copy = flat("gradients for the reduction", 1, precision_.dtype, Owner::buffers);
    }
    if (tensors_.host_gradients != kNoTensor) return;
    const DType gradient_dtype = draft_.tensor(tensors_.gradient_slice).dtype;
    if (memory_.fp32_gradients != Held::never && style_.dtype == DType::fp32 && gradient_dtype != DType::fp32) {
      // A copy that is kept between steps is made after the backward pass, too late for an update within it.
      const bool comes_too_late = plan_.update_in_backward && memory_.fp32_gradients == Held::between_steps;
      const Held held = comes_too_late ? Held::in_update : memory_.fp32_gradients;
      add(held, 1, "fp32 gradients", slices_, DType::fp32);
      tensors_.fp32_gradients = tensors_.copies[held].back();
      if (memory_.flattens_gradients)
        tensors_.flat_gradients = flat("flat gradients", slices_, gradient_dtype, Owner::buffers);
    }
    // The other optimizers go one parameter at a time.
    for (int i = 0; tensors_.update == OpKind::adamw && i < style_.temporaries; ++i) {
      tensors_.optimizer_temporaries.push_back(
          flat(draft_.recipe.optimizer.name + " temporaries", slices_, style_.dtype, Owner::buffers));
    }
  }

  TensorId flat(const std::string& name, int parts, DType dtype, Owner owner, bool on_host = false) {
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
  Precision precision_;  ///< as it holds for this bucket, like the style
  const FrameworkMemory& memory_;
  StateStyle style_;
  Bucket& bucket_;
  BucketTensors tensors_;
  int slices_ = 1;
};

}  // namespace

std::vector<BucketTensors> lay_out_buckets(Draft& draft) {
  std::vector<BucketTensors> tensors;
  for (Unit* each : draft.all_units()) {
    Unit& unit = *each;
    pack(draft, unit);
    for (const int index : unit.buckets) {
      const BucketTensors& made = tensors.emplace_back(TensorMaker(draft, unit, index).make());
      if (made.master != kNoTensor) unit.slice_elements += draft.tensor(made.master).elements({});
    }
  }
  return tensors;
}

}  // namespace shardlab
