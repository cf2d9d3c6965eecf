// What a profile of the job would show a person who knew where to look. Each is read from the program, and names
// something that is usually a mistake. docs/lessons.md gives the thresholds.
#pragma once

#include "scenario/scenario.h"
#include "training/predict/links.h"

namespace shardlab {

struct Examined {
  const Scenario& scenario;
  const Program& program;
  const Links& links;
  const Estimate& estimate;
};

std::vector<Finding> examine(const Examined& job);

/// Of the request that failed, in an estimate or in a run.
std::vector<Finding> examine(const OutOfMemory& failure);

// Its parts, a file each
void examine_memory(const Examined& job, std::vector<Finding>& findings);
void examine_links(const Examined& job, std::vector<Finding>& findings);
void examine_kernels(const Examined& job, std::vector<Finding>& findings);

}  // namespace shardlab
