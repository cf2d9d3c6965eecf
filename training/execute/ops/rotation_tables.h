#pragma once

#include <map>

#include "program/program.h"
#include "scenario/scenario.h"

namespace shardlab {

/// Each is [places in a sample or a tile, rotary width]: a place's cosines and then its sines.
using RotationTables = std::map<attr::Rotary, std::vector<float>>;

/// The tables that the program's ops need.
RotationTables rotation_tables(const Scenario& scenario, const Program& program);

}  // namespace shardlab
