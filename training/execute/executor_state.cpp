// What the executor does with the training state between steps.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/elementwise.h"
#include "training/execute/executor.h"
#include "training/execute/scratch.h"

namespace shardlab {
namespace {

kernels::Matrix slice_of(Card& card, TensorId tensor, const BucketPlace& place) {
  return card.tensors().find(tensor, {place.layer});
}

/// The first element of a trained layer's matrix in the card's slices.
std::optional<std::pair<BucketPlace, int64_t>> first_layer_weight(const Program& program, int card) {
  for (const BucketPlace& place : trained_places(program, card)) {
    if (!is_per_layer(program.buckets[place.bucket].role)) continue;
    for (const SliceRun& run : runs_of_slice(program, place)) {
      if (run.part.parameter->decays()) return std::pair(place, run.in_slice);
    }
  }
  return std::nullopt;
}

/// The two ends of a pipeline keep a tied table in different buckets, so they are not compared.
int first_holder(const Program& program, const BucketPlace& place) {
  int card = place.card;
  for (const Group group : program.buckets[place.bucket].copied_over) {
    if (group != Group::embedding) card = program.mesh.member(group, card, 0);
  }
  return card;
}

std::optional<ReplicaMismatch> find_mismatch(const Program& program, const std::vector<SliceHash>& hashes) {
  std::map<std::array<int, 3>, std::vector<SliceHash>> copies;
  for (const SliceHash& each : hashes) {
    copies[{first_holder(program, each.place), each.place.bucket, each.place.layer}].push_back(each);
  }
  for (const auto& entry : copies) {
    const std::vector<SliceHash>& all = entry.second;
    const auto agreeing = [&](const SliceHash& each) { return std::ranges::count(all, each.hash, &SliceHash::hash); };
    const SliceHash& odd = *std::ranges::min_element(all.rbegin(), all.rend(), {}, agreeing);
    const std::vector<SliceRun> runs =
        agreeing(odd) < std::ssize(all) ? runs_of_slice(program, odd.place) : std::vector<SliceRun>{};
    if (!runs.empty()) return ReplicaMismatch{odd.place.card, runs.front().part.name};
  }
  return std::nullopt;
}

/// The tensors of a card that last from one step to the next and train, by a name that says what they hold.
std::map<std::string, kernels::Matrix> lasting_tensors(const Program& program, Card& card, bool has_slots) {
  const std::vector<TensorIds> loaded = loaded_tensors(program);
  std::map<std::string, kernels::Matrix> tensors;
  for (const BucketPlace& place : trained_places(program, card.index())) {
    const std::vector<ParameterPart> parts = parameter_parts(program, place);
    const auto add = [&](const char* kind, const TensorIds& ids) {
      for (std::size_t index = 0; index < ids.size(); ++index) {
        tensors[fmt::format("{} to {}, {} {}", parts.front().name, parts.back().name, kind, index)] =
            slice_of(card, ids[index], place);
      }
    };
    add("copy", loaded[place.bucket]);
    if (has_slots) add("slot", program.buckets[place.bucket].slots);
  }
  return tensors;
}

}  // namespace

std::string Executor::weights_digest() {
  const Program& program = workload_.program;
  const auto parts = gather_from_masters([&](const BucketPlace& place, kernels::Matrix slice) {
    const bool counts = counts_slice(program, program.buckets[place.bucket], place.card);
    return counts ? digest_of_slice(program, place, widened(slice)) : 0;
  });
  return fmt::format("{:016x}", std::reduce(parts.begin(), parts.end()));
}

bool Executor::has_dead_weights() {
  constexpr float kFp16Overflow = 65520;      // the least value that fp16 rounds to infinity
  constexpr float kSquareOverflow = 0x1p64F;  // the other dtypes have fp32's range, and every norm takes squares in it
  const float limit = workload_.scenario.precision.dtype == DType::fp16 ? kFp16Overflow : kSquareOverflow;
  const auto dead = gather_from_masters([&](const BucketPlace& /*place*/, kernels::Matrix slice) {
    return std::ranges::count_if(widened(slice), [&](float weight) { return !(std::abs(weight) < limit); });
  });
  return std::reduce(dead.begin(), dead.end()) > 0;
}

ShardsByCard Executor::state_shards() {
  const Program& program = workload_.program;
  ShardsByCard shards;
  for (auto& entry : cards_) {
    Card& card = entry.second;
    for (const BucketPlace& place : trained_places(program, card.index())) {
      const Bucket& bucket = program.buckets[place.bucket];
      if (!counts_slice(program, bucket, card.index())) continue;
      for (const SliceRun& run : runs_of_slice(program, place)) {
        const auto copy_of = [&](TensorId tensor) {
          return widened_copy(slice_of(card, tensor, place).col_range(run.in_slice, run.count));
        };
        const Parameter& whole = *run.part.parameter;
        StateShard shard{run.part.name, whole.rows, whole.cols, run.part.region, run.in_part, copy_of(bucket.master)};
        if (control_.updates > 0) std::ranges::transform(bucket.slots, std::back_inserter(shard.slots), copy_of);
        shards[card.index()].push_back(std::move(shard));
      }
    }
  }
  return shards;
}

ShardsByCard Executor::own_copies() {
  ShardsByCard copies;
  for (auto& [index, card] : cards_) {
    for (const auto& [name, tensor] : lasting_tensors(workload_.program, card, control_.updates > 0)) {
      const int64_t count = tensor.elements();
      copies[index].push_back({name, count, 1, {0, count, 0, 1}, 0, widened_copy(tensor)});
    }
  }
  return copies;
}

void Executor::restore_copies(const ShardsByCard& copies) {
  for (const auto& [index, saved] : copies) {
    const auto tensors = lasting_tensors(workload_.program, cards_.at(index), control_.updates > 0);
    for (const StateShard& copy : saved) {
      // Another version may lay its buckets out otherwise, and then the card keeps the common values.
      const auto found = tensors.find(copy.name);
      if (found == tensors.end() || found->second.elements() != std::ssize(copy.weights)) continue;
      kernels::convert(kernels::matrix_of(copy.weights.data(), found->second.rows, found->second.cols), found->second);
    }
  }
}

std::optional<ReplicaMismatch> Executor::find_replica_mismatch() {
  const auto hash = [](const BucketPlace& place, kernels::Matrix slice) { return SliceHash{place, hash_of(slice)}; };
  return find_mismatch(workload_.program, gather_from_masters(hash));
}

std::optional<ReplicaMismatch> Executor::find_gradient_mismatch() {
  return find_mismatch(workload_.program, gather([](const Card& card) { return card.inspection().gradient_hashes(); }));
}

void Executor::flip_weight_bit(int card, int bit) {
  const auto found = first_layer_weight(workload_.program, card);
  if (!found || !cards_.contains(card)) return;
  const auto& [place, in_slice] = *found;
  const kernels::Matrix weight =
      slice_of(cards_.at(card), workload_.program.buckets[place.bucket].master, place).col_range(in_slice, 1);
  // Bits are numbered as in fp32, so a 16-bit weight has the upper half, and its last stands for the rest.
  const int width = 8 * element_bytes(weight.dtype);
  const int own_bit = std::max(0, bit - (32 - width));
  weight.data[own_bit / 8] ^= std::byte{1} << (own_bit % 8);
}

bool Executor::is_out_of_reach(FaultKind kind, int card) const {
  const Program& program = workload_.program;
  const auto is_of_a_layer = [&](const BucketPlace& place) { return is_per_layer(program.buckets[place.bucket].role); };
  switch (kind) {
    case FaultKind::bit_flip: return !first_layer_weight(program, card);
    case FaultKind::nan_gradient: return std::ranges::none_of(trained_places(program, card), is_of_a_layer);
    case FaultKind::outlier:
    case FaultKind::inf_activation: return program.stage_of(card).layers.empty();
    default: return false;
  }
}

}  // namespace shardlab
