#pragma once

#include <string>

namespace shardlab {

/// The table of keys as a JSON Schema, draft 7, for editors. It knows each key alone, and no rule between keys.
std::string scenario_json_schema();

}  // namespace shardlab
