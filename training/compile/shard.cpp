// Data parallelism and ZeRO (Rajbhandari et al., 2020).
//
//   stage  weights                       gradients
//   0      whole                         whole; all-reduced once a step
//   1      whole; gathered once a step   whole; reduce-scattered once a step
//   2      as 1                          a slice; each micro-batch's whole gradients are reduce-scattered into it
//   3      a slice; gathered for use     as 2
#include <algorithm>

#include "training/compile/buckets.h"
#include "training/compile/passes.h"

namespace shardlab {
namespace {

/// Writes one kind of block for one bucket.
class BucketWriter {
 public:
  BucketWriter(const Draft& draft, const BucketTensors& bucket, Ops& ops) : draft_(draft), bucket_(bucket), ops_(ops) {}

  void create() {
    Op initialise{.kind = OpKind::initialise,
                  .outputs = {bucket_.weights_are_transient ? bucket_.weight_slice : bucket_.whole_weights},
                  .bucket = bucket_.index};
    if (has_master()) initialise.outputs.push_back(bucket_.master);
    ops_.push_back(std::move(initialise));
    ops_.push_back({OpKind::zeros, {}, {lasting_gradients()}});
  }

  void gather() {
    if (!bucket_.weights_are_transient) return;
    ops_.push_back(collective(OpKind::all_gather, bucket_.shard, bucket_.weight_slice, bucket_.whole_weights));
  }

  void await_weights() {
    if (bucket_.weights_are_transient) ops_.push_back({OpKind::wait, {bucket_.whole_weights, bucket_.weight_slice}});
  }

  void release_weights() {
    if (bucket_.weights_are_transient) ops_.push_back({OpKind::release, {bucket_.whole_weights}});
  }

  void open_gradients() {
    if (bucket_.gradients_are_transient) ops_.push_back({OpKind::zeros, {}, {bucket_.whole_gradients}});
  }

  void scatter_gradients() {
    if (bucket_.gradients_are_transient) sum_over(bucket_.shard, OpKind::reduce_scatter, bucket_.whole_gradients);
  }

  void close_gradients() {
    if (!bucket_.gradients_are_transient) return;
    ops_.push_back({OpKind::wait, {bucket_.whole_gradients}});
    ops_.push_back({OpKind::accumulate, {bucket_.reduced_slice}, {}, {bucket_.gradient_slice}});
    ops_.push_back({OpKind::release, {bucket_.whole_gradients}});
  }

  void start_reduce() {
    if (!bucket_.gradients_are_transient) {
      sum_over(bucket_.shard, bucket_.is_spread ? OpKind::reduce_scatter : OpKind::all_reduce, bucket_.whole_gradients);
    }
    sum_over(bucket_.replica, OpKind::all_reduce, bucket_.gradient_slice);
  }

  void finish_reduce() {
    ops_.push_back({OpKind::wait, {bucket_.gradient_slice}});
    ops_.push_back({.kind = OpKind::square_sum,
                    .inputs = {bucket_.gradient_slice},
                    .updates = {draft_.totals},
                    .bucket = bucket_.index});
  }

  void create_moments() {
    for (const TensorId moment : {bucket_.mean, bucket_.variance}) ops_.push_back({OpKind::zeros, {}, {moment}});
  }

  void update() {
    ops_.push_back(
        {.kind = OpKind::adamw,
         .inputs = {bucket_.gradient_slice},
         .updates = {bucket_.master, bucket_.mean, bucket_.variance, has_master() ? bucket_.weight_slice : kNoTensor},
         .bucket = bucket_.index});
  }

  void clear_gradients() { ops_.push_back({OpKind::clear, {}, {}, {lasting_gradients()}}); }

  void refresh() {
    if (needs_refresh()) ops_.push_back(collective_in_place(OpKind::all_gather, bucket_.shard, bucket_.whole_weights));
  }

  void await_refresh() {
    if (needs_refresh()) ops_.push_back({OpKind::wait, {bucket_.whole_weights}});
  }

 private:
  [[nodiscard]] bool has_master() const { return bucket_.master != bucket_.weight_slice; }
  [[nodiscard]] bool needs_refresh() const { return bucket_.is_spread && !bucket_.weights_are_transient; }
  [[nodiscard]] TensorId lasting_gradients() const { return draft_.program.root_of(bucket_.gradient_slice); }

  void sum_over(Group group, OpKind kind, TensorId buffer) {
    if (draft_.program.mesh.size(group) > 1) ops_.push_back(collective_in_place(kind, group, buffer));
  }

  const Draft& draft_;
  const BucketTensors& bucket_;
  Ops& ops_;
};

struct BlockRecipe {
  int StateBlocks::*block;
  void (BucketWriter::*write)();
  const char* name;
  Phase phase;
};

/// For every bucket that a unit reads, a tied table included.
constexpr std::array kWhileRunning = {
    BlockRecipe{&StateBlocks::gather, &BucketWriter::gather, "weight gather", Phase::forward},
    BlockRecipe{&StateBlocks::await_weights, &BucketWriter::await_weights, "weight gather", Phase::forward},
    BlockRecipe{&StateBlocks::release_weights, &BucketWriter::release_weights, "weight release", Phase::forward},
    BlockRecipe{&StateBlocks::open_gradients, &BucketWriter::open_gradients, "backward", Phase::weight_gradient},
    BlockRecipe{&StateBlocks::scatter_gradients, &BucketWriter::scatter_gradients, "scatter", Phase::weight_gradient},
    BlockRecipe{&StateBlocks::close_gradients, &BucketWriter::close_gradients, "scatter", Phase::weight_gradient},
};

/// For its own buckets.
constexpr std::array kOnceAStep = {
    BlockRecipe{&StateBlocks::create, &BucketWriter::create, "set-up", Phase::update},
    BlockRecipe{&StateBlocks::start_reduce, &BucketWriter::start_reduce, "reduce", Phase::update},
    BlockRecipe{&StateBlocks::finish_reduce, &BucketWriter::finish_reduce, "reduce", Phase::update},
    BlockRecipe{&StateBlocks::create_moments, &BucketWriter::create_moments, "first update", Phase::update},
    BlockRecipe{&StateBlocks::update, &BucketWriter::update, "update", Phase::update},
    BlockRecipe{&StateBlocks::clear_gradients, &BucketWriter::clear_gradients, "update", Phase::update},
    BlockRecipe{&StateBlocks::refresh, &BucketWriter::refresh, "weight refresh", Phase::update},
    BlockRecipe{&StateBlocks::await_refresh, &BucketWriter::await_refresh, "weight refresh", Phase::update},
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
  for (Unit* unit : draft.units()) {
    const auto add_block = [&](const BlockRecipe& recipe, const std::vector<int>& indices) {
      Ops ops;
      for (const int index : indices) (BucketWriter(draft, buckets[index], ops).*recipe.write)();
      unit->state.*recipe.block =
          draft.add_block(unit->name + " " + recipe.name, in_phase(recipe.phase, std::move(ops)));
    };
    std::vector<int> read;
    for (const BucketTensors& bucket : buckets) {
      if (reads(draft, *unit, bucket)) read.push_back(bucket.index);
    }
    for (const BlockRecipe& recipe : kWhileRunning) add_block(recipe, read);
    for (const BlockRecipe& recipe : kOnceAStep) add_block(recipe, unit->buckets);
  }
}

}  // namespace shardlab
