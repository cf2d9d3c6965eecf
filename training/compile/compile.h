#pragma once

#include "program/program.h"
#include "scenario/scenario.h"

namespace shardlab {

Program compile(const Scenario& scenario);

}  // namespace shardlab
