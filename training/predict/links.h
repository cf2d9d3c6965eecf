#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "collectives/cost/communicator.h"
#include "program/program.h"
#include "shardlab/results.h"

namespace shardlab {

/// A program's groups on a cluster's links. The estimate prices, and the executor carries out, the rounds given here.
class Links {
 public:
  Links(const Program& program, const Cluster& cluster);
  /// On the other's cluster. Groups that both have are priced once.
  Links(const Program& program, const Links& other);
  Links(const Links&) = delete;
  Links& operator=(const Links&) = delete;

  [[nodiscard]] const Topology& topology() const { return fabric_->topology; }
  /// Made when it is first asked for. Threads may share it.
  [[nodiscard]] const Communicator& communicator(Group group) const;

 private:
  struct Fabric {
    explicit Fabric(const Cluster& cluster) : topology(cluster) {}

    Topology topology;
    std::mutex mutex;
    std::map<std::pair<int, int>, std::shared_ptr<Communicator>> strided;  ///< by the groups' size and stride
  };

  std::shared_ptr<Fabric> fabric_;
  Mesh mesh_;
  mutable std::array<std::once_flag, kGroups> made_;
  mutable std::array<std::shared_ptr<Communicator>, kGroups> communicators_;
};

/// The other end of a pipeline's send or receive.
int peer_card(const Mesh& mesh, const Op& op, int card);
int64_t bytes_sent(const Program& program, const Op& send, const Bindings& bindings);

/// The time for a stage's cards all to carry out a send at once.
double time_send(const Program& program, const Topology& topology, const Op& send, int stage, const Bindings& bindings);

Collective collective_of(const Program& program, const Op& op, const Bindings& bindings);

/// What the communicators of a stage's card hold outside its allocator.
int64_t communicator_bytes(const Program& program, const CardSpec& card, int stage);

/// In an applied step, the most that any card sends on each kind of link.
SentBytes count_sent_bytes(const Program& program, const Links& links);

/// Raises each figure of `most` to the card's, where that is higher.
void keep_most(SentBytes& most, const PerLinkClass<int64_t>& card);

}  // namespace shardlab
