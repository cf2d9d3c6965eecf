// A framework profile as it is written: a layer of defaults under the scenario. docs/reference/frameworks.md has the
// format.
#pragma once

#include "scenario/keys/keys.h"

namespace shardlab {

struct Profile {
  Framework framework;  ///< without its figures, which are among `settings`
  Settings settings;
  Names notes;
};

/// The profile that `plan.framework` names in `written`, with its figures for the scenario's card.
Profile read_profile(const Settings& written);

/// A shipped profile or a file, without its figures.
Framework read_framework(const Setting& name);

/// Whether the card that `written` chooses is an Ascend preset, or a file that is from one.
bool is_on_ascend(const Settings& written);

/// Whether a profile's default has a meaning in a scenario, whose earlier keys are already set.
bool default_applies(const Key& key, const Setting& setting, const Scenario& scenario, const Settings& written);

}  // namespace shardlab
