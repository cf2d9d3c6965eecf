#include "training/predict/findings/findings.h"

#include <fmt/core.h>

#include "training/compile/miniature.h"

namespace shardlab {
namespace {

void examine_precision(const Examined& job, std::vector<Finding>& findings) {
  constexpr int64_t kLongSum = 32;
  const Scenario& scenario = job.scenario;
  if (scenario.precision.grad_dtype == DType::bf16 && scenario.micro_batches() >= kLongSum) {
    findings.push_back(
        {"narrow_accumulation",
         fmt::format(
             "the gradients of {} micro-batches are summed in bf16, which drops any term under 1/512 of the sum so far",
             scenario.micro_batches())});
  }
  if (!scenario.cluster.card.has_bf16 && scenario.precision.dtype == DType::fp16) {
    findings.push_back(
        {"no_bf16", "the card has no bf16, so the job needs a loss scale, and values past 65504 overflow"});
  }
}

}  // namespace

std::vector<Finding> examine(const Examined& job) {
  std::vector<Finding> findings;
  examine_memory(job, findings);
  examine_precision(job, findings);
  // A model that a workstation can train is all overhead on a card, and nobody needs to be told.
  if (!is_large_for_host(job.program)) return findings;
  examine_links(job, findings);
  examine_kernels(job, findings);
  return findings;
}

}  // namespace shardlab
