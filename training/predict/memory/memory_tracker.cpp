#include "training/predict/memory/memory_tracker.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/errors.h"
#include "core/random.h"
#include "training/predict/links.h"

namespace shardlab {
namespace {

constexpr int64_t kUnlimitedBytes = int64_t{1} << 58;

std::uint64_t hash_of_slot(int index, int64_t address) {
  constexpr std::uint64_t kOddBits = 0xa0761d6478bd642f;
  return mix_bits(address + index * kOddBits);
}

}  // namespace

int64_t host_budget_bytes(const Cluster& cluster) {
  const int64_t node_bytes = cluster.card.host.memory_bytes;
  return node_bytes == 0 ? kUnlimitedBytes : node_bytes / std::min(cluster.cards, cluster.cards_per_node);
}

int64_t budget_bytes(const Program& program, const Cluster& cluster, int stage) {
  const int64_t outside_bytes = communicator_bytes(program, cluster.card, stage) + program.outside_bytes;
  return std::max<int64_t>(0, cluster.card.usable_hbm_bytes - outside_bytes);
}

MemoryTracker::MemoryTracker(const Program& program, const Cluster& cluster, int stage, Limit limit)
    : program_(program),
      communicator_bytes_(communicator_bytes(program, cluster.card, stage)),
      runtime_bytes_(cluster.card.runtime_bytes),
      budget_bytes_(budget_bytes(program, cluster, stage)),
      host_budget_bytes_(host_budget_bytes(cluster)),
      host_limit_bytes_(limit == Limit::budget ? host_budget_bytes_ : kUnlimitedBytes),
      allocator_(cluster.allocator_settings(limit == Limit::budget ? budget_bytes_ : kUnlimitedBytes)),
      slots_(program, program.stages[stage]),
      by_block_(program.blocks.size()) {}

std::optional<FailedAllocation> MemoryTracker::enter(const Op& op, Site site, const Bindings& bindings) {
  of_op_.clear();
  list_entering(op, bindings, of_op_);
  return serve(of_op_, site);
}

void MemoryTracker::leave(const Op& op, Site site) {
  of_op_.clear();
  list_leaving(op, of_op_);
  serve(of_op_, site);
}

std::optional<FailedAllocation> MemoryTracker::run(int block, Site site, const Bindings& bindings) {
  Requests& requests = by_block_[block];
  if (requests.bindings != bindings) {
    requests.clear();
    requests.bindings = bindings;
    for (const Op& op : program_.blocks[block].ops) {
      list_entering(op, bindings, requests);
      list_leaving(op, requests);
    }
  }
  if (requests.all.empty()) return std::nullopt;
  return serve(requests, site);
}

void MemoryTracker::list(Request::Kind kind, const Op& op, TensorId id, int64_t bytes, Requests& requests) const {
  const Tensor& tensor = program_.tensors[id];
  requests.all.push_back({bytes, slots_.place_of(id), id, kind, op.kind, tensor.owner, tensor.on_side_stream});
  requests.touch_micro_batch |= tensor.per_micro_batch;
}

void MemoryTracker::list_entering(const Op& op, const Bindings& bindings, Requests& requests) const {
  for (std::size_t i = 0; op.piece.index == 0 && i < op.outputs.size(); ++i) {
    const TensorId id = op.outputs[i];
    const Tensor& tensor = program_.tensors[id];
    if (tensor.on_host) {
      list(Request::Kind::allocate_on_host, op, id, tensor.bytes(bindings), requests);
    } else if (i == 0 && op.reuses_input) {
      list(Request::Kind::take, op, op.inputs[0], 0, requests);
      list(Request::Kind::put, op, id, 0, requests);
    } else {
      list(Request::Kind::allocate, op, id, tensor.allocated_bytes(bindings), requests);
    }
  }
}

void MemoryTracker::list_leaving(const Op& op, Requests& requests) const {
  for (const TensorId id : op.frees)
    list(program_.tensors[id].on_host ? Request::Kind::free_on_host : Request::Kind::free, op, id, 0, requests);
}

[[gnu::always_inline]] inline bool MemoryTracker::serve(const Request& request, Slot& slot, Slot& passed) {
  using Kind = Request::Kind;
  int64_t& owned_bytes = owned_bytes_[static_cast<int>(request.owner)];
  const auto put = [&](Allocator::Handle handle, int64_t bytes, int64_t& total_bytes) {
    if (slot.tensor != kNoTensor) fail("{} is allocated twice", program_.tensors[request.tensor].name);
    slot = {request.tensor, handle, bytes};
    total_bytes += bytes;
    most_gradient_bytes_ = std::max(most_gradient_bytes_, owned_bytes_[static_cast<int>(Owner::gradients)]);
  };
  const auto take = [&](int64_t& total_bytes) {
    if (slot.tensor == kNoTensor) fail("{} is freed while it is not allocated", program_.tensors[request.tensor].name);
    total_bytes -= slot.bytes;
    slot.tensor = kNoTensor;
  };
  switch (request.kind) {
    case Kind::allocate: {
      const std::optional<Allocator::Handle> handle = allocator_.allocate(request.bytes, request.on_side_stream);
      if (!handle) return false;
      put(*handle, request.bytes, owned_bytes);
      if (allocator_.allocated_bytes() <= peak_bytes_) break;
      peak_bytes_ = allocator_.allocated_bytes();
      owned_at_peak_ = owned_bytes_;
      break;
    }
    case Kind::free:
      take(owned_bytes);
      allocator_.free(slot.handle);
      break;
    case Kind::take:
      passed = slot;
      take(owned_bytes);
      break;
    case Kind::put: put(passed.handle, passed.bytes, owned_bytes); break;
    case Kind::allocate_on_host:
      if (host_bytes_ + request.bytes > host_limit_bytes_) return false;
      put(0, request.bytes, host_bytes_);
      peak_host_bytes_ = std::max(peak_host_bytes_, host_bytes_);
      break;
    case Kind::free_on_host: take(host_bytes_); break;
  }
  return true;
}

std::optional<FailedAllocation> MemoryTracker::serve(const Requests& requests, Site site) {
  const std::array frames = {slots_.lasting_frame(),
                             requests.touch_micro_batch ? slots_.frame_of(site.micro_batch) : nullptr};
  const std::array tallies = {&lasting_, requests.touch_micro_batch ? &tallies_[site.micro_batch] : nullptr};
  Slot passed;
  for (const Request& request : requests.all) {
    const int index = request.place.index_at(site.layer);
    const int frame = request.place.per_micro_batch ? 1 : 0;
    Slot& slot = frames[frame][index];
    const bool was_live = slot.tensor != kNoTensor;
    // A block that is freed may merge into its neighbour, and one that is allocated has no address yet.
    int64_t address = allocator_.address_of(slot.handle);
    if (!serve(request, slot, passed)) {
      return failed_allocation(request.op, request.tensor, request.bytes,
                               request.kind == Request::Kind::allocate_on_host);
    }
    if (!was_live) address = allocator_.address_of(slot.handle);
    tallies[frame]->count += was_live ? -1 : 1;
    tallies[frame]->hash ^= hash_of_slot(index, address);
  }
  if (requests.touch_micro_batch && tallies[1]->count == 0) {
    tallies_.erase(site.micro_batch);
    slots_.retire(site.micro_batch);
  }
  return std::nullopt;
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

bool MemoryTracker::has_had_room() const {
  return allocator_.peak_reserved_bytes() <= budget_bytes_ && peak_host_bytes_ <= host_budget_bytes_;
}

std::uint64_t MemoryTracker::state_hash(int micro_batch) const {
  std::uint64_t hash = mix_bits(allocator_.layout_hash()) + lasting_.hash;
  for (const auto& [number, counted] : tallies_) hash += mix_bits(counted.hash + number - micro_batch);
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
