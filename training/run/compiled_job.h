#pragma once

#include "training/pitfalls/rewrites.h"
#include "training/predict/picture/step_picture.h"

namespace shardlab {

/// A scenario with its program, pitfalls included, and the links that its collectives use.
struct CompiledJob {
  explicit CompiledJob(Scenario job)
      : scenario(std::move(job)), program(compile_with_pitfalls(scenario)), links(program, scenario.cluster) {}

  Scenario scenario;
  Program program;
  Links links;
};

inline StepPicture picture_step(const Scenario& scenario) {
  return picture_step(scenario, compile_with_pitfalls(scenario));
}

}  // namespace shardlab
