#include "training/api/rehearsed.h"

#include <fmt/core.h>

#include <algorithm>

#include "scenario/sequences.h"
#include "training/compile/compile.h"
#include "training/predict/memory/least_memory.h"

namespace shardlab {

Job as_rehearsed(const Job& job) {
  const Scenario& given = job.scenario();
  const bool answers_oom =
      !given.recovery.on_oom.empty() ||
      std::ranges::any_of(given.strategies, [](const Strategy& each) { return !each.recovery.on_oom.empty(); });
  if (!has_unknown_lengths(given.train) || answers_oom || fits_cards(compile(given), given.cluster)) return job;
  const std::optional<int64_t> tokens = job.estimate().fits_up_to_tokens;
  if (!tokens) return job;
  Scenario scenario = given;
  scenario.train.seq = *tokens;
  scenario.train.sequences = make_sequences(scenario);
  scenario.notes.push_back(fmt::format(
      "the job fits only up to {} tokens a sample, so this run has samples of that length; a longer one, up to the {} "
      "that it allows, would run out of memory",
      *tokens, given.train.seq));
  return Job::of(std::make_shared<const Scenario>(std::move(scenario)));
}

}  // namespace shardlab
