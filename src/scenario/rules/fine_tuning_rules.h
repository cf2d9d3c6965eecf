#pragma once

#include "scenario/keys/settings.h"
#include "scenario/scenario.h"

namespace shardlab {

/// The part of `check_rules` for the vision tower and for what trains.
void check_fine_tuning(const Scenario& scenario, const Settings& written);

/// The last step of loading: checks the samples and the adapter, sets `train.sequences`, and adds the notes.
void settle_fine_tuning(Scenario& scenario, const Settings& written);

}  // namespace shardlab
