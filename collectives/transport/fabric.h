#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "collectives/transport/processes.h"
#include "collectives/transport/transport.h"

namespace shardlab {

enum class CardProgress { waiting, finished };

/// Those that this process hosts, ascending.
std::vector<int> cards_of(const Processes& processes, int cards);

/// Distributes cards over the processes, carries their messages, and runs this process's cards on a thread pool.
class Fabric {
 public:
  /// A process gets no card where there are fewer cards than processes.
  Fabric(Processes& processes, int cards);
  ~Fabric();

  /// Ascending.
  [[nodiscard]] const std::vector<int>& local_cards() const;
  [[nodiscard]] Transport& transport();

  /// Calls resume(card) for each local card, and again whenever a message reaches a card that is waiting, never twice
  /// at once for one card. All processes call it together and get the same answer: true when every card has finished,
  /// false when some card waits and no message is in flight. An exception from `resume` is rethrown in its process.
  /// A message that no card has taken by then stays for the next call.
  bool run(const std::function<CardProgress(int card)>& resume);

 private:
  class Router;
  std::unique_ptr<Router> router_;
};

}  // namespace shardlab
