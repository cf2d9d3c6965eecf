// Findings: what a profiler would show of the job that is usually a mistake. Each is read from the program.
// docs/reference/findings.md gives the thresholds.
#pragma once

#include "scenario/scenario.h"
#include "training/predict/links.h"

namespace shardlab {

struct Examined {
  const Scenario& scenario;
  const Program& program;
  const Links& links;
  const Estimate& estimate;

  /// That stage, or the one with most layers if it has none.
  [[nodiscard]] const Stage& stage_with_layers(int wanted) const {
    const auto layers = [](const Stage& stage) { return stage.layers.size(); };
    return layers(program.stages[wanted]) > 0 ? program.stages[wanted]
                                              : *std::ranges::max_element(program.stages, {}, layers);
  }
};

std::vector<Finding> examine(const Examined& job);

/// Findings about an allocation that failed, in an estimate or in a run.
std::vector<Finding> examine(const OutOfMemory& failure);

// Its parts, a file each
void examine_memory(const Examined& job, std::vector<Finding>& findings);
void examine_links(const Examined& job, std::vector<Finding>& findings);
void examine_kernels(const Examined& job, std::vector<Finding>& findings);

}  // namespace shardlab
