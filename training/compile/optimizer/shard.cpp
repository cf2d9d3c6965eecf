// Data parallelism and ZeRO (Rajbhandari et al., 2020).
//
//   stage  weights                       gradients
//   0      whole                         whole; all-reduced once a step
//   1      whole; gathered once a step   whole; reduce-scattered once a step
//   2      as 1                          a slice; each micro-batch's whole gradients are reduce-scattered into it
//   3      a slice; gathered for use     as 2
//
// Slices are spread over the shard group and repeated over the replica group, which is how hybrid sharding arises.
// With a regather group, a second, larger slice serves the backward pass, as in ZeRO++'s hpZ (Wang et al., 2023).
#include <algorithm>
#include <span>

#include "training/compile/optimizer/buckets.h"
#include "training/compile/passes.h"

namespace shardlab {
namespace {

/// Writes one kind of block for one bucket.
class BucketWriter {
 public:
  BucketWriter(const Draft& draft, const BucketTensors& bucket, Ops& ops) : draft_(draft), bucket_(bucket), ops_(ops) {}

  void create() {
    const TensorId weights = bucket_.weights_are_transient ? bucket_.weight_slice : bucket_.whole_weights;
    Op initialise{OpKind::initialise, {}, {weights}, {}, state()};
    if (has_master()) initialise.outputs.push_back(bucket_.master);
    ops_.push_back(std::move(initialise));
    if (bucket_.gradient_slice != kNoTensor && !drops_gradients())
      ops_.push_back({OpKind::zeros, {}, {lasting_gradients()}});
    if (has_second_slice()) ops_.push_back({OpKind::reserve, {}, {bucket_.second_slice}});
    if (bucket_.fp8_copies != kNoTensor) ops_.push_back({OpKind::reserve, {}, {bucket_.fp8_copies}});
    reserve(Held::always);
    reserve(Held::between_steps);
  }

  void begin_step() { release(Held::between_steps); }

  void end_step() {
    if (bucket_.reduction_copy != kNoTensor)
      ops_.push_back({OpKind::release, {bucket_.autograd_gradients, bucket_.reduction_copy}});
    reserve(Held::between_steps);
  }

  void gather() {
    if (!bucket_.weights_are_transient) return;
    if (bucket_.gathered_slice == kNoTensor) {
      ops_.push_back(collective(OpKind::all_gather, bucket_.shard, bucket_.weight_slice, bucket_.whole_weights));
      return;
    }
    ops_.push_back({OpKind::reserve, {}, {bucket_.whole_weights}});
    copy(bucket_.weight_slice, bucket_.gathered_slice);
    run_over(bucket_.shard, OpKind::all_gather, bucket_.whole_weights);
  }

  void keep_second_slice() {
    if (has_second_slice()) copy(bucket_.second_slice_source, bucket_.second_slice);
  }

  void regather() {
    if (!has_second_slice()) return gather();
    ops_.push_back(collective(OpKind::all_gather, Group::regather, bucket_.second_slice, bucket_.whole_weights));
  }

  void await_weights() {
    if (!bucket_.weights_are_transient) return;
    ops_.push_back({OpKind::wait, {bucket_.whole_weights, bucket_.weight_slice}});
    if (has_second_slice()) ops_.back().inputs.push_back(bucket_.second_slice);
  }

  void release_weights() {
    if (bucket_.weights_are_transient) ops_.push_back({OpKind::release, {bucket_.whole_weights}});
  }

  void create_gradients() {
    if (drops_gradients()) ops_.push_back({OpKind::zeros, {}, {draft_.program.root_of(summed_slice())}});
    if (bucket_.autograd_gradients != kNoTensor) ops_.push_back({OpKind::reserve, {}, {bucket_.autograd_gradients}});
  }

  void open_gradients() {
    if (bucket_.gradients_are_transient) ops_.push_back({OpKind::zeros, {}, {bucket_.whole_gradients}});
  }

  void scatter_gradients() {
    if (bucket_.gradients_are_transient) run_over(bucket_.shard, reduction(), bucket_.whole_gradients);
  }

  void close_gradients() {
    if (!bucket_.gradients_are_transient) return;
    ops_.push_back({OpKind::wait, {bucket_.whole_gradients}});
    ops_.push_back({OpKind::accumulate, {bucket_.reduced_slice}, {}, {bucket_.gradient_slice}});
    ops_.push_back({OpKind::release, {bucket_.whole_gradients}});
  }

  void start_reduce() {
    if (is_buffer() && !moves_bias()) return;
    if (!bucket_.gradients_are_transient) run_over(bucket_.shard, reduction(), bucket_.whole_gradients);
    run_over(bucket_.replica, OpKind::all_reduce, summed_slice());
    for (const Group group : bucket_.summed_over) {
      if (group != Group::embedding) run_over(group, OpKind::all_reduce, summed_slice());
    }
  }

  void finish_reduce() {
    if (is_history()) return agree_on_maxima();
    // A tied table is summed last: the first stage joins only after it has received all its gradients.
    if (std::ranges::count(bucket_.summed_over, Group::embedding) > 0) {
      run_over(Group::embedding, OpKind::all_reduce, summed_slice());
    }
    if (bucket_.reduction_copy != kNoTensor) ops_.push_back({OpKind::reserve, {}, {bucket_.reduction_copy}});
    ops_.push_back({OpKind::wait, {summed_slice()}});
    if (bucket_.cuts_gradient_slice) {
      ops_.push_back({OpKind::copy, {bucket_.reduced_slice}, {bucket_.gradient_slice}});
      ops_.push_back({OpKind::release, {bucket_.whole_gradients}});
    }
    if (!is_buffer()) ops_.push_back({OpKind::square_sum, {bucket_.gradient_slice}, {}, {draft_.totals}, state()});
  }

  void create_moments() {
    if (!is_buffer()) ops_.push_back({OpKind::initialise_moments, {}, bucket_.slots, {}, state()});
  }

  /// This and the next are separate from update(), as frameworks make each kind of tensor for all their parameters at
  /// once.
  void open_update() {
    reserve(Held::in_update);
    if (bucket_.fp32_gradients == kNoTensor) return;
    if (bucket_.flat_gradients != kNoTensor)
      ops_.push_back({OpKind::overhead, {bucket_.gradient_slice}, {bucket_.flat_gradients}});
    ops_.push_back({updates_from_fp32_copy() ? OpKind::copy : OpKind::overhead,
                    {bucket_.gradient_slice},
                    {},
                    {bucket_.fp32_gradients}});
  }

  void open_temporaries() {
    if (bucket_.flat_gradients != kNoTensor) ops_.push_back({OpKind::release, {bucket_.flat_gradients}});
    if (updates_from_fp32_copy()) clear_gradients();
    if (!bucket_.optimizer_temporaries.empty()) ops_.push_back({OpKind::reserve, {}, bucket_.optimizer_temporaries});
    if (!swaps()) return;
    ops_.push_back({OpKind::reserve, {}, bucket_.swapped_in});
    for (std::size_t i = 0; i < bucket_.swapped_in.size(); ++i) copy(kept_state()[i], bucket_.swapped_in[i]);
  }

  void update() {
    if (is_history() || moves_bias())
      ops_.push_back({bucket_.update, {bucket_.gradient_slice}, {}, {bucket_.master}, state()});
    if (is_buffer()) return;
    if (bucket_.fp8_copies != kNoTensor) ops_.push_back({OpKind::overhead, {}, {}, {bucket_.fp8_copies}});
    const TensorId gradient = updates_from_fp32_copy() ? bucket_.fp32_gradients : bucket_.gradient_slice;
    Op step{bucket_.update, {gradient}, {}, swaps() ? bucket_.swapped_in : kept_state(), state()};
    step.updates.insert(step.updates.begin() + 1, has_master() ? bucket_.weight_slice : kNoTensor);
    if (swaps()) ops_.push_back(wait_for_swap());
    if (bucket_.update == OpKind::muon) gather_directions(step);
    if (swaps()) return update_swapped_in(std::move(step));
    if (draft_.program.tensors[bucket_.master].shares_high_half) {
      // The halves are interleaved for the update, and parted after it.
      const Op shuffle{OpKind::overhead, {}, {}, {bucket_.master}};
      ops_.insert(ops_.end(), {shuffle, std::move(step), shuffle});
      return;
    }
    if (updates_on_host()) {
      ops_.push_back({OpKind::reserve, {}, {bucket_.host_gradients}});
      copy(bucket_.gradient_slice, bucket_.host_gradients);
      step.inputs = {bucket_.host_gradients};
      step.stream = Stream::host;
    }
    if (bucket_.rounded_weights == kNoTensor) return ops_.push_back(std::move(step));
    ops_.push_back({OpKind::reserve, {}, {bucket_.rounded_weights}});
    step.updates[1] = bucket_.rounded_weights;
    ops_.push_back(std::move(step));
    copy(bucket_.rounded_weights, bucket_.weight_slice);
    // On the card, one bucket's copy is held at a time.
    if (!updates_on_host()) await_rounded_weights();
  }

  /// Separate from update(), so that one bucket's copies overlap the host's work on another.
  void finish_update() {
    release(Held::in_update);
    if (!bucket_.optimizer_temporaries.empty()) ops_.push_back({OpKind::release, bucket_.optimizer_temporaries});
    if (updates_on_host()) await_host_update();
    if (swaps()) ops_.insert(ops_.end(), {wait_for_swap(), {OpKind::release, bucket_.swapped_in}});
    if (draft_.style.drops_gradients && !updates_from_fp32_copy()) clear_gradients();
  }

  void clear_gradients() {
    if (drops_gradients()) return ops_.push_back({OpKind::release, {lasting_gradients()}});
    ops_.push_back({OpKind::clear, {}, {}, {lasting_gradients()}});
  }

  void refresh() {
    if (needs_refresh()) ops_.push_back(collective_in_place(OpKind::all_gather, bucket_.shard, bucket_.whole_weights));
  }

  void await_refresh() {
    if (needs_refresh()) ops_.push_back({OpKind::wait, {bucket_.whole_weights}});
  }

 private:
  [[nodiscard]] attr::State state() const { return {bucket_.index}; }
  [[nodiscard]] bool is_buffer() const { return draft_.program.buckets[bucket_.index].is_buffer; }
  [[nodiscard]] bool is_history() const { return bucket_.update == OpKind::roll_history; }
  [[nodiscard]] bool moves_bias() const {
    return bucket_.update == OpKind::nudge_bias && draft_.scenario.train.router_bias_rate > 0;
  }
  [[nodiscard]] bool has_master() const {
    return bucket_.master != kNoTensor && bucket_.master != bucket_.weight_slice;
  }
  [[nodiscard]] bool has_second_slice() const { return bucket_.second_slice != kNoTensor; }
  [[nodiscard]] bool needs_refresh() const { return bucket_.is_spread && !bucket_.weights_are_transient; }
  [[nodiscard]] TensorId lasting_gradients() const { return draft_.program.root_of(bucket_.gradient_slice); }

  [[nodiscard]] bool updates_on_host() const { return bucket_.host_gradients != kNoTensor; }
  [[nodiscard]] bool swaps() const { return !bucket_.swapped_in.empty(); }
  [[nodiscard]] TensorIds kept_state() const { return joined({bucket_.master}, bucket_.slots); }
  [[nodiscard]] Op wait_for_swap() const { return {OpKind::wait, joined(bucket_.swapped_in, kept_state())}; }
  [[nodiscard]] OpKind reduction() const {
    return bucket_.is_spread && !draft_.style.all_reduces ? OpKind::reduce_scatter : OpKind::all_reduce;
  }
  /// fp8's maxima are noted from the forward pass on.
  [[nodiscard]] bool drops_gradients() const { return draft_.style.drops_gradients && !is_history(); }
  /// The 16-bit gradients can then go before the optimizer makes its temporaries.
  [[nodiscard]] bool updates_from_fp32_copy() const { return drops_gradients() && bucket_.fp32_gradients != kNoTensor; }
  /// Where the step's reductions leave the card's slice.
  [[nodiscard]] TensorId summed_slice() const {
    return bucket_.cuts_gradient_slice ? bucket_.reduced_slice : bucket_.gradient_slice;
  }

  void reserve(Held held) {
    if (bucket_.copies.contains(held)) ops_.push_back({OpKind::reserve, {}, bucket_.copies.at(held)});
  }

  void release(Held held) {
    if (bucket_.copies.contains(held)) ops_.push_back({OpKind::release, bucket_.copies.at(held)});
  }

  void copy(TensorId from, TensorId to) {
    Stream stream = draft_.program.tensors[from].on_host ? Stream::to_card : Stream::compute;
    if (draft_.program.tensors[to].on_host) stream = Stream::to_host;
    ops_.push_back({.kind = OpKind::copy, .inputs = {from}, .updates = {to}, .stream = stream});
  }

  /// A frozen layer has them too, and no backward pass in which to start this.
  void agree_on_maxima() {
    const std::size_t first = ops_.size();
    for (const Group group : {bucket_.shard, bucket_.replica, Group::tensor})
      run_over(group, OpKind::all_reduce, bucket_.whole_gradients);
    for (Op& op : std::span(ops_).subspan(first)) op.takes_largest = true;
    ops_.push_back({OpKind::wait, {bucket_.whole_gradients}});
  }

  /// Takes the momentum out of Muon's step, which then reads the whole matrices' directions and frees them.
  void gather_directions(Op& step) {
    ops_.push_back({OpKind::reserve, {}, {bucket_.directions}});
    ops_.push_back({OpKind::muon_momentum, step.inputs, {}, {step.updates.back(), bucket_.direction_slice}, state()});
    if (bucket_.is_spread) run_over(bucket_.shard, OpKind::all_gather, bucket_.directions);
    step.frees = {bucket_.directions};
    if (bucket_.cutters != Group::self) {
      ops_.push_back({OpKind::wait, {bucket_.directions}});
      ops_.push_back(collective(OpKind::all_gather, bucket_.cutters, bucket_.directions, bucket_.all_directions));
      step.frees.push_back(bucket_.all_directions);
    }
    ops_.push_back({OpKind::wait, step.frees});
    step.inputs = {bucket_.all_directions};
    step.updates.pop_back();
  }

  void update_swapped_in(Op step) {
    ops_.push_back(std::move(step));
    for (std::size_t i = 0; i < bucket_.swapped_in.size(); ++i) copy(bucket_.swapped_in[i], kept_state()[i]);
  }

  void await_host_update() {
    ops_.push_back({OpKind::wait, {bucket_.gradient_slice, bucket_.host_gradients, bucket_.master}});
    ops_.back().inputs.insert(ops_.back().inputs.end(), bucket_.slots.begin(), bucket_.slots.end());
    ops_.back().inputs.push_back(bucket_.weight_slice);
    ops_.push_back({OpKind::release, {bucket_.host_gradients}});
    if (bucket_.rounded_weights != kNoTensor) await_rounded_weights();
  }

  void await_rounded_weights() {
    ops_.push_back({OpKind::wait, {bucket_.rounded_weights, bucket_.weight_slice}});
    ops_.push_back({OpKind::release, {bucket_.rounded_weights}});
  }

  void run_over(Group group, OpKind kind, TensorId buffer) {
    if (draft_.program.mesh.size(group) > 1) ops_.push_back(collective_in_place(kind, group, buffer));
  }

  const Draft& draft_;
  const BucketTensors& bucket_;
  Ops& ops_;
};

struct StateBlockSpec {
  int StateBlocks::*block;
  void (BucketWriter::*write)();
  const char* name;
  Phase phase;
  const char* module = "data_parallel";
};

/// For every bucket that a unit reads, a tied table included.
constexpr std::array kWhileRunning = {
    StateBlockSpec{&StateBlocks::gather, &BucketWriter::gather, "weight gather", Phase::forward},
    StateBlockSpec{&StateBlocks::keep_second_slice, &BucketWriter::keep_second_slice, "weight gather", Phase::forward},
    StateBlockSpec{&StateBlocks::regather, &BucketWriter::regather, "weight regather", Phase::forward},
    StateBlockSpec{&StateBlocks::await_weights, &BucketWriter::await_weights, "weight gather", Phase::forward},
    StateBlockSpec{&StateBlocks::release_weights, &BucketWriter::release_weights, "weight release", Phase::forward},
    StateBlockSpec{&StateBlocks::open_gradients, &BucketWriter::open_gradients, "backward", Phase::weight_gradient},
    StateBlockSpec{&StateBlocks::scatter_gradients, &BucketWriter::scatter_gradients, "scatter",
                   Phase::weight_gradient},
    StateBlockSpec{&StateBlocks::close_gradients, &BucketWriter::close_gradients, "scatter", Phase::weight_gradient},
};

/// For the buckets that a unit is the first to reach going backward. The head is, for a tied table.
constexpr StateBlockSpec kFirstBackward{&StateBlocks::create_gradients, &BucketWriter::create_gradients,
                                        "first backward", Phase::update};

/// For its own buckets.
constexpr std::array kOnceAStep = {
    StateBlockSpec{&StateBlocks::create, &BucketWriter::create, "set-up", Phase::update},
    StateBlockSpec{&StateBlocks::begin_step, &BucketWriter::begin_step, "update", Phase::update, "optimizer"},
    StateBlockSpec{&StateBlocks::end_step, &BucketWriter::end_step, "update", Phase::update, "optimizer"},
    StateBlockSpec{&StateBlocks::start_reduce, &BucketWriter::start_reduce, "reduce", Phase::update},
    StateBlockSpec{&StateBlocks::finish_reduce, &BucketWriter::finish_reduce, "reduce", Phase::update},
    StateBlockSpec{&StateBlocks::create_moments, &BucketWriter::create_moments, "first update", Phase::update,
                   "optimizer"},
    StateBlockSpec{&StateBlocks::open_update, &BucketWriter::open_update, "update", Phase::update, "optimizer"},
    StateBlockSpec{&StateBlocks::open_temporaries, &BucketWriter::open_temporaries, "update", Phase::update,
                   "optimizer"},
    StateBlockSpec{&StateBlocks::update, &BucketWriter::update, "update", Phase::update, "optimizer"},
    StateBlockSpec{&StateBlocks::finish_update, &BucketWriter::finish_update, "update", Phase::update, "optimizer"},
    StateBlockSpec{&StateBlocks::clear_gradients, &BucketWriter::clear_gradients, "update", Phase::update, "optimizer"},
    StateBlockSpec{&StateBlocks::refresh, &BucketWriter::refresh, "weight refresh", Phase::update},
    StateBlockSpec{&StateBlocks::await_refresh, &BucketWriter::await_refresh, "weight refresh", Phase::update},
};

bool reads(const Draft& draft, const Unit& unit, const BucketTensors& bucket) {
  return std::ranges::any_of(unit.forward, [&](const Op& op) {
    return std::ranges::any_of(
        op.inputs, [&](TensorId id) { return id != kNoTensor && draft.program.root_of(id) == bucket.whole_weights; });
  });
}

}  // namespace

void shard(Draft& draft) {
  const std::vector<BucketTensors> buckets = lay_out_buckets(draft);
  for (Unit* each : draft.all_units()) {
    Unit& unit = *each;
    const auto add_block = [&](const StateBlockSpec& spec, const std::vector<int>& indices) {
      Ops ops;
      const bool serves_frozen = spec.phase == Phase::forward || spec.block == &StateBlocks::create;
      for (const int index : indices) {
        if (serves_frozen || !draft.program.buckets[index].is_frozen)
          (BucketWriter(draft, buckets[index], ops).*spec.write)();
      }
      unit.state.*spec.block =
          draft.add_block(unit.name + " " + spec.name, in_phase(spec.phase, std::move(ops)), spec.module);
    };
    std::vector<int> read;
    for (const BucketTensors& bucket : buckets) {
      if (reads(draft, unit, bucket)) read.push_back(bucket.index);
    }
    for (const StateBlockSpec& spec : kWhileRunning) add_block(spec, read);
    if (&unit != &draft.head())
      std::erase_if(read, [&](int index) { return reads(draft, draft.head(), buckets[index]); });
    add_block(kFirstBackward, read);
    for (const StateBlockSpec& spec : kOnceAStep) add_block(spec, unit.buckets);
  }
}

}  // namespace shardlab
