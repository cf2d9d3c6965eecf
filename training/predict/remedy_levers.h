// The changes that a remedy is made of.
#pragma once

#include <functional>

#include "scenario/scenario.h"

namespace shardlab {

struct Change {
  std::vector<std::string> settings;  ///< each as --set takes it
  std::function<void(Scenario&)> apply;
};

/// Other values of one key, the one that saves the most last.
using Lever = std::vector<Change>;

/// Those that keep the cards and the layout, and offload nothing. Some may be invalid or unlaunchable.
std::vector<Lever> levers_for(const Scenario& scenario);

/// To each of the layouts with a larger tp or pp.
std::vector<Change> layout_changes(const Scenario& scenario);

Change optimizer_to_host(const Plan& plan);

/// `cards` is a multiple of the scenario's.
Change more_cards(const Scenario& scenario, int cards);

}  // namespace shardlab
