#pragma once

#include <functional>

#include "program/program.h"
#include "scenario/scenario.h"

namespace shardlab {

struct Draft;
struct Recipe;

/// Sees the draft after each pass.
using PassObserver = std::function<void(std::string_view pass, const Draft& draft)>;

Program compile(const Scenario& scenario);
Program compile(const Scenario& scenario, const Recipe& recipe, const PassObserver& after_pass = {});

}  // namespace shardlab
