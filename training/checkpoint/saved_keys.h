// A resumed run goes on as it was saved: a key that is left unset takes the checkpoint's value, and not its default.
#pragma once

#include <functional>
#include <nlohmann/json_fwd.hpp>

#include "io/document.h"
#include "scenario/scenario.h"

namespace shardlab {

/// Whether neither the user nor their files gave the key.
bool is_left_unset(const Scenario& scenario, const std::string& key);

/// The values that a checkpoint records for a later resume, by key.
nlohmann::json keys_to_save(const Scenario& scenario);

/// The "key=value" overrides under which `scenario` continues the run in its checkpoint.dir. `load_with` loads the same
/// job with more overrides.
Names overrides_to_resume(const Scenario& scenario, const std::function<Scenario(const Names&)>& load_with);

}  // namespace shardlab
