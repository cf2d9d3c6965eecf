// A card's HBM as a program fills it. The memory replay and the executor each drive one, op by op.
#pragma once

#include <map>
#include <span>

#include "hardware/cluster.h"
#include "program/tensor_table.h"
#include "shardlab/results.h"

namespace shardlab {

/// The live copies of one tensor.
struct Holding {
  TensorId tensor = kNoTensor;
  int64_t count = 0;
  int64_t bytes = 0;
};

/// A card's HBM at one moment.
struct Occupancy {
  std::array<int64_t, kOwners> owned_bytes{};  ///< the buffers include the allocator's rounding
  int64_t allocated_bytes = 0;
  int64_t reserved_bytes = 0;
};

std::vector<MemoryHolder> holders_of(const Program& program, std::span<const Holding> holdings);

/// A request that did not fit. Trivially copyable, so that it can pass between processes.
struct FailedAllocation {
  int card = 0;
  int step = 0;
  Call call;
  OpKind op = OpKind::move;
  TensorId tensor = kNoTensor;  ///< none where the request was not the program's
  int64_t requested_bytes = 0;
  int64_t allocated_bytes = 0;
  int64_t reserved_bytes = 0;
  int64_t capacity_bytes = 0;
  int64_t held_bytes = 0;              ///< by no tensor of the program
  std::array<Holding, 12> holdings{};  ///< the largest
  bool on_host = false;
};

OutOfMemory describe(const Program& program, const FailedAllocation& failure);

/// What the allocator of a stage's card may reserve.
int64_t budget_bytes(const Program& program, const Cluster& cluster, int stage);

/// A rank's even share of its node's memory, with no limit where the card's file gives no figure.
int64_t host_budget_bytes(const Cluster& cluster);

/// Every stage, except one for which an earlier stage has the same layers, and as many passes of each chunk in flight.
std::vector<int> stages_to_replay(const Program& program);

class MemoryTracker {
 public:
  enum class Limit { budget, none };

  MemoryTracker(const Program& program, const Cluster& cluster, int stage, Limit limit = Limit::budget);

  /// Allocates the op's outputs. The caller fills in where a failure happened.
  std::optional<FailedAllocation> enter(const Op& op, Site site, const Bindings& bindings);
  /// Frees what the op was the last to use.
  void leave(const Op& op, Site site);

  /// Allocates for something other than the program, and gives the block if asked.
  std::optional<FailedAllocation> hold(int64_t bytes, Allocator::Handle* block);
  void drop(Allocator::Handle block);
  void empty_cache() { allocator_.release_cache(); }

  /// Marks the end of a step, when only the resident tensors are left.
  void end_step() { resident_bytes_ = allocator_.allocated_bytes(); }
  [[nodiscard]] MemoryBytes summary() const;
  [[nodiscard]] Occupancy occupancy() const;
  /// Largest first, and then empty ones.
  [[nodiscard]] std::vector<Holding> holdings(bool on_host) const;

  /// Equal for two states that differ only in how micro-batches are numbered, taken from `micro_batch`.
  [[nodiscard]] std::uint64_t state_hash(int micro_batch) const;
  void renumber(int shift);

 private:
  struct Slot {
    TensorId tensor = kNoTensor;
    Allocator::Handle handle = 0;
    int64_t bytes = 0;
  };

  /// The number and the hash of one micro-batch's live tensors.
  struct Tally {
    int count = 0;
    std::uint64_t hash = 0;
  };

  void put(Slot slot, Site site);
  Slot take(TensorId tensor, Site site);
  void tally(const Slot& slot, Site site, int sign);
  [[nodiscard]] FailedAllocation failed_allocation(OpKind op, TensorId tensor, int64_t bytes,
                                                   bool on_host = false) const;

  const Program& program_;
  int64_t communicator_bytes_;
  int64_t runtime_bytes_;
  int64_t budget_bytes_;
  int64_t host_budget_bytes_;
  Allocator allocator_;
  TensorTable<Slot> slots_;
  std::map<int, Tally> tallies_;
  std::uint64_t lasting_hash_ = 0;
  std::array<int64_t, kOwners> owned_bytes_{};
  std::array<int64_t, kOwners> owned_at_peak_{};
  int64_t most_gradient_bytes_ = 0;  ///< some frameworks drop them between steps
  int64_t peak_bytes_ = 0;
  int64_t resident_bytes_ = 0;
  int64_t held_bytes_ = 0;
  int64_t host_bytes_ = 0;
  int64_t peak_host_bytes_ = 0;
};

/// The fuller of two cards, with the larger use of the host.
MemoryBytes fuller(const MemoryBytes& first, const MemoryBytes& second);

}  // namespace shardlab
