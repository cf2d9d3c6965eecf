// A card's HBM as a program fills it. The memory replay and the executor each drive one, op by op.
#pragma once

#include <map>
#include <span>

#include "hardware/allocator.h"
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

class MemoryTracker {
 public:
  enum class Limit { budget, none };

  MemoryTracker(const Program& program, const Cluster& cluster, int stage, Limit limit = Limit::budget);

  /// Allocates the op's outputs. The caller fills in where a failure happened.
  std::optional<FailedAllocation> enter(const Op& op, Site site, const Bindings& bindings);
  /// Frees what the op was the last to use.
  void leave(const Op& op, Site site);
  /// Enters and leaves each op of a block, several times as fast.
  std::optional<FailedAllocation> run(int block, Site site, const Bindings& bindings);

  /// Allocates for something other than the program, and gives the block if asked.
  std::optional<FailedAllocation> hold(int64_t bytes, Allocator::Handle* block);
  void drop(Allocator::Handle block);
  void empty_cache() { allocator_.release_cache(); }

  /// Marks the end of a step, when only the resident tensors are left.
  void end_step() { resident_bytes_ = allocator_.allocated_bytes(); }
  [[nodiscard]] MemoryBytes summary() const;
  [[nodiscard]] int64_t peak_reserved_bytes() const { return allocator_.peak_reserved_bytes(); }
  /// For one with no limit: whether it has stayed within its budgets, and so has done what it would have with one.
  [[nodiscard]] bool has_had_room() const;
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

  /// The number and the hash of a frame's live tensors.
  struct Tally {
    int count = 0;
    std::uint64_t hash = 0;
  };

  /// One thing that an op does to memory, with all that it needs from the program.
  struct Request {
    /// An op in place takes its input's block, and then puts it in its output's slot.
    enum class Kind : std::uint8_t { allocate, free, take, put, allocate_on_host, free_on_host };

    int64_t bytes = 0;
    TensorTable<Slot>::Place place;
    TensorId tensor = kNoTensor;
    Kind kind = Kind::allocate;
    OpKind op = OpKind::move;
    Owner owner = Owner::activations;
    bool on_side_stream = false;
  };

  struct Requests {
    std::vector<Request> all;
    bool touch_micro_batch = false;
    std::optional<Bindings> bindings;  ///< for which a block's were listed

    void clear() {
      all.clear();
      touch_micro_batch = false;
    }
  };

  void list(Request::Kind kind, const Op& op, TensorId id, int64_t bytes, Requests& requests) const;
  void list_entering(const Op& op, const Bindings& bindings, Requests& requests) const;
  void list_leaving(const Op& op, Requests& requests) const;
  std::optional<FailedAllocation> serve(const Requests& requests, Site site);
  /// False if it does not fit. `passed` is the block that an op in place has taken.
  bool serve(const Request& request, Slot& slot, Slot& passed);
  [[nodiscard]] FailedAllocation failed_allocation(OpKind op, TensorId tensor, int64_t bytes,
                                                   bool on_host = false) const;

  const Program& program_;
  int64_t communicator_bytes_;
  int64_t runtime_bytes_;
  int64_t budget_bytes_;
  int64_t host_budget_bytes_;
  int64_t host_limit_bytes_;
  Allocator allocator_;
  TensorTable<Slot> slots_;
  std::vector<Requests> by_block_;
  Requests of_op_;
  std::map<int, Tally> tallies_;
  Tally lasting_;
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
