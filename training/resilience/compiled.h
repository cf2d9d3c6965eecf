#pragma once

#include "training/compile/compile.h"
#include "training/predict/links.h"

namespace shardlab {

struct Compiled {
  explicit Compiled(Scenario job)
      : scenario(std::move(job)), program(compile(scenario)), links(program, scenario.cluster) {}

  Scenario scenario;
  Program program;
  Links links;
};

}  // namespace shardlab
