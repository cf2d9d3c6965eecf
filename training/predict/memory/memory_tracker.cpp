#include "training/predict/memory/memory_tracker.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

#include "core/errors.h"
#include "core/random.h"
#include "training/predict/links.h"

namespace shardlab {
namespace {

constexpr int64_t kUnlimitedBytes = int64_t{1} << 58;

/// What decides how full a stage gets.
class StageLoad {
 public:
  StageLoad(const Program& program, const Stage& stage) : most_by_chunk_(program.chunks_per_stage) {
    std::set<int> routines;
    // By micro-batch, which goes through a stage's chunks in order and comes back.
    std::vector<int> chunks_run(stage.step.size());
    std::vector<int> in_flight(program.chunks_per_stage);
    int before_weight_gradients = 0;
    for (const Action& action : stage.step) {
      if (action.kind == ActionKind::forward) {
        if (routines.insert(action.routine).second) forward_routines_.push_back(program.routines[action.routine]);
        const int chunk = chunks_run[action.micro_batch]++;
        most_by_chunk_[chunk] = std::max(most_by_chunk_[chunk], ++in_flight[chunk]);
        most_ = std::max(most_, std::accumulate(in_flight.begin(), in_flight.end(), 0));
      } else if (action.kind == ActionKind::weight_gradient) {
        --before_weight_gradients;
      }
      if (action.kind != ActionKind::backward && !action.partner) continue;
      --in_flight[--chunks_run[action.partner.value_or(action.micro_batch)]];
      most_before_weight_gradients_ = std::max(most_before_weight_gradients_, ++before_weight_gradients);
    }
  }

  /// Chunks may differ, so one's passes do not stand for another's.
  [[nodiscard]] bool covers(const StageLoad& other) const {
    return most_ >= other.most_ && most_before_weight_gradients_ >= other.most_before_weight_gradients_ &&
           std::ranges::equal(most_by_chunk_, other.most_by_chunk_, std::greater_equal{}) &&
           forward_routines_ == other.forward_routines_;
  }

 private:
  std::vector<Routine> forward_routines_;  ///< whose blocks tell the kinds of its layers, and which are recomputed
  int most_ = 0;                           ///< passes in flight at one time, as are the next two
  std::vector<int> most_by_chunk_;
  int most_before_weight_gradients_ = 0;
};

}  // namespace

int64_t host_budget_bytes(const Cluster& cluster) {
  const int64_t node_bytes = cluster.card.host.memory_bytes;
  return node_bytes == 0 ? kUnlimitedBytes : node_bytes / std::min(cluster.cards, cluster.cards_per_node);
}

int64_t budget_bytes(const Program& program, const Cluster& cluster, int stage) {
  const int64_t outside_bytes = communicator_bytes(program, cluster.card, stage) + program.outside_bytes;
  return std::max<int64_t>(0, cluster.card.usable_hbm_bytes - outside_bytes);
}

std::vector<int> stages_to_replay(const Program& program) {
  if (program.stages.size() == 1) return {0};
  std::vector<int> stages;
  std::vector<StageLoad> replayed;
  for (int stage = 0; stage < std::ssize(program.stages); ++stage) {
    StageLoad load(program, program.stages[stage]);
    if (std::ranges::any_of(replayed, [&](const StageLoad& earlier) { return earlier.covers(load); })) continue;
    replayed.push_back(std::move(load));
    stages.push_back(stage);
  }
  return stages;
}

MemoryTracker::MemoryTracker(const Program& program, const Cluster& cluster, int stage, Limit limit)
    : program_(program),
      communicator_bytes_(communicator_bytes(program, cluster.card, stage)),
      runtime_bytes_(cluster.card.runtime_bytes),
      budget_bytes_(budget_bytes(program, cluster, stage)),
      host_budget_bytes_(limit == Limit::budget ? host_budget_bytes(cluster) : kUnlimitedBytes),
      allocator_(cluster.allocator_settings(limit == Limit::budget ? budget_bytes_ : kUnlimitedBytes)),
      slots_(program, program.stages[stage]) {}

std::optional<FailedAllocation> MemoryTracker::enter(const Op& op, Site site, const Bindings& bindings) {
  for (std::size_t i = 0; op.piece.index == 0 && i < op.outputs.size(); ++i) {
    const TensorId id = op.outputs[i];
    const Tensor& tensor = program_.tensors[id];
    if (tensor.on_host) {
      const int64_t bytes = tensor.bytes(bindings);
      if (host_bytes_ + bytes > host_budget_bytes_) return failed_allocation(op.kind, id, bytes, true);
      put({id, 0, bytes}, site);
      peak_host_bytes_ = std::max(peak_host_bytes_, host_bytes_);
      continue;
    }
    if (i == 0 && op.reuses_input) {
      const Slot input = take(op.inputs[0], site);
      put({id, input.handle, input.bytes}, site);
      continue;
    }
    const int64_t bytes = tensor.allocated_bytes(bindings);
    const std::optional<Allocator::Handle> handle = allocator_.allocate(bytes, tensor.on_side_stream);
    if (!handle) return failed_allocation(op.kind, id, bytes);
    put({id, *handle, bytes}, site);
    if (allocator_.allocated_bytes() > peak_bytes_) {
      peak_bytes_ = allocator_.allocated_bytes();
      owned_at_peak_ = owned_bytes_;
    }
  }
  return std::nullopt;
}

void MemoryTracker::leave(const Op& op, Site site) {
  for (const TensorId id : op.frees) {
    const Slot slot = take(id, site);
    if (!program_.tensors[id].on_host) allocator_.free(slot.handle);
    const auto counted = tallies_.find(site.micro_batch);
    if (counted != tallies_.end() && counted->second.count == 0) {
      tallies_.erase(counted);
      slots_.retire(site.micro_batch);
    }
  }
}

std::optional<FailedAllocation> MemoryTracker::hold(int64_t bytes, Allocator::Handle* block) {
  const std::optional<Allocator::Handle> handle = allocator_.allocate(bytes);
  if (!handle) return failed_allocation(OpKind::reserve, kNoTensor, bytes);
  held_bytes_ += allocator_.size_of(*handle);
  if (block != nullptr) *block = *handle;
  return std::nullopt;
}

void MemoryTracker::drop(Allocator::Handle block) {
  held_bytes_ -= allocator_.size_of(block);
  allocator_.free(block);
}

void MemoryTracker::put(Slot slot, Site site) {
  Slot& place = slots_.at(slot.tensor, site);
  ensure(place.tensor == kNoTensor, "{} is allocated twice", program_.tensors[slot.tensor].name);
  place = slot;
  tally(slot, site, 1);
  most_gradient_bytes_ = std::max(most_gradient_bytes_, owned_bytes_[static_cast<int>(Owner::gradients)]);
}

MemoryTracker::Slot MemoryTracker::take(TensorId tensor, Site site) {
  const Slot slot = std::exchange(slots_.at(tensor, site), {});
  ensure(slot.tensor != kNoTensor, "{} is freed while it is not allocated", program_.tensors[tensor].name);
  tally(slot, site, -1);
  return slot;
}

void MemoryTracker::tally(const Slot& slot, Site site, int sign) {
  const Tensor& tensor = program_.tensors[slot.tensor];
  (tensor.on_host ? host_bytes_ : owned_bytes_[static_cast<int>(tensor.owner)]) += sign * slot.bytes;
  const int64_t address = tensor.on_host ? 0 : allocator_.address_of(slot.handle);
  const std::uint64_t hash = mix_bits(mix_bits(slots_.index_of(slot.tensor, site)) + address);
  if (tensor.per_micro_batch) {
    Tally& counted = tallies_[site.micro_batch];
    counted.count += sign;
    counted.hash ^= hash;
  } else {
    lasting_hash_ ^= hash;
  }
}

std::uint64_t MemoryTracker::state_hash(int micro_batch) const {
  std::uint64_t hash = mix_bits(allocator_.layout_hash()) + lasting_hash_;
  for (const auto& [number, counted] : tallies_) hash += mix_bits(counted.hash + mix_bits(number - micro_batch));
  return hash;
}

void MemoryTracker::renumber(int shift) {
  slots_.renumber(shift);
  std::map<int, Tally> shifted;
  for (const auto& [number, counted] : tallies_) shifted[number + shift] = counted;
  tallies_ = std::move(shifted);
}

MemoryBytes MemoryTracker::summary() const {
  const auto at_peak = [&](Owner owner) { return owned_at_peak_[static_cast<int>(owner)]; };
  const auto lasting = [&](Owner owner) { return owned_bytes_[static_cast<int>(owner)]; };
  const int64_t state_at_peak = at_peak(Owner::weights) + at_peak(Owner::gradients) + at_peak(Owner::optimizer);
  return {.budget = budget_bytes_,
          .weights = lasting(Owner::weights),
          .gradients = most_gradient_bytes_,
          .optimizer = lasting(Owner::optimizer),
          .activations = at_peak(Owner::activations),
          .buffers = peak_bytes_ - state_at_peak - at_peak(Owner::activations),  // with the allocator's rounding
          .resident = resident_bytes_,
          .peak_allocated = peak_bytes_,
          .peak_reserved = allocator_.peak_reserved_bytes(),
          .communicators = communicator_bytes_,
          .host = peak_host_bytes_,
          .device = allocator_.peak_reserved_bytes() + communicator_bytes_ + program_.outside_bytes + runtime_bytes_};
}

Occupancy MemoryTracker::occupancy() const {
  Occupancy now{owned_bytes_, allocator_.allocated_bytes(), allocator_.reserved_bytes()};
  now.owned_bytes[static_cast<int>(Owner::buffers)] +=
      now.allocated_bytes - std::accumulate(owned_bytes_.begin(), owned_bytes_.end(), int64_t{0});
  return now;
}

std::vector<Holding> MemoryTracker::holdings(bool on_host) const {
  // A layer's several buckets have one name, and a reader could not tell them apart.
  std::map<std::pair<std::string_view, Owner>, Holding> by_name;
  slots_.for_each_slot([&](const Slot& slot) {
    if (slot.tensor == kNoTensor || program_.tensors[slot.tensor].on_host != on_host) return;
    const Tensor& tensor = program_.tensors[slot.tensor];
    Holding& holding = by_name[{tensor.name, tensor.owner}];
    holding = {slot.tensor, holding.count + 1, holding.bytes + slot.bytes};
  });
  std::vector<Holding> holdings;
  holdings.reserve(by_name.size());
  for (const auto& [name, holding] : by_name) holdings.push_back(holding);
  std::ranges::stable_sort(holdings, std::greater{}, &Holding::bytes);
  return holdings;
}

FailedAllocation MemoryTracker::failed_allocation(OpKind op, TensorId tensor, int64_t bytes, bool on_host) const {
  const std::vector<Holding> live = holdings(on_host);
  FailedAllocation found{.op = op,
                         .tensor = tensor,
                         .requested_bytes = bytes,
                         .allocated_bytes = on_host ? host_bytes_ : allocator_.allocated_bytes(),
                         .reserved_bytes = on_host ? host_bytes_ : allocator_.reserved_bytes(),
                         .capacity_bytes = on_host ? host_budget_bytes_ : budget_bytes_,
                         .held_bytes = on_host ? 0 : held_bytes_,
                         .on_host = on_host};
  std::copy_n(live.begin(), std::min(live.size(), found.holdings.size()), found.holdings.begin());
  return found;
}

std::vector<MemoryHolder> holders_of(const Program& program, std::span<const Holding> holdings) {
  std::vector<MemoryHolder> holders;
  for (const Holding& holding : holdings) {
    if (holding.tensor == kNoTensor) continue;
    const Tensor& tensor = program.tensors[holding.tensor];
    holders.push_back({tensor.name, std::string(name_of(tensor.owner)), holding.count, holding.bytes});
  }
  return holders;
}

OutOfMemory describe(const Program& program, const FailedAllocation& failure) {
  const std::string op = fmt::format("{} in the {}", name_of(failure.op),
                                     program.name_of_call(failure.call, program.stage_of(failure.card)));
  constexpr const char* kForeign = "memory that no tensor of the job owns";
  const bool is_foreign = failure.tensor == kNoTensor;
  OutOfMemory report{failure.card,
                     failure.step,
                     is_foreign ? "a request between steps" : op,
                     is_foreign ? kForeign : program.tensors[failure.tensor].name,
                     failure.requested_bytes,
                     failure.allocated_bytes,
                     failure.reserved_bytes,
                     failure.capacity_bytes};
  report.on_host = failure.on_host;
  report.holders = holders_of(program, failure.holdings);
  report.in_update = !is_foreign && program.blocks[failure.call.block].ops.front().is_in("optimizer");
  for (const Holding& holding : failure.holdings) {
    for (const Bucket& bucket : program.buckets)
      report.holds_moments |= std::ranges::count(bucket.slots, holding.tensor) > 0;
  }
  if (failure.held_bytes > 0) report.holders.push_back({kForeign, "buffers", 1, failure.held_bytes});
  std::ranges::stable_sort(report.holders, std::greater{}, &MemoryHolder::bytes);
  return report;
}

MemoryBytes fuller(const MemoryBytes& first, const MemoryBytes& second) {
  MemoryBytes fullest = second.peak_allocated > first.peak_allocated ? second : first;
  fullest.host = std::max(first.host, second.host);
  fullest.device = std::max(first.device, second.device);
  return fullest;
}

}  // namespace shardlab
