#pragma once

#include "io/document.h"
#include "scenario/scenario.h"

namespace shardlab::emitting {

/// The scenario keys that an emitted file carries for `import`, since the framework has no setting for them: `always`,
/// the profile unless it is `implied_profile`, and the user's own profile figures and fine-tuning keys other than
/// those `expressed`.
std::vector<WrittenKey> remarks(const Scenario& scenario, const std::string& implied_profile, const Names& always,
                                const Names& expressed);

}  // namespace shardlab::emitting
