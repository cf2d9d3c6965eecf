#include "training/predict/estimate.h"

#include <algorithm>

#include "training/compile/batch_bindings.h"
#include "training/predict/memory/memory_replay.h"
#include "training/predict/time/timeline.h"

namespace shardlab {

Estimate estimate_without_memory(const Scenario& scenario, const Program& program, const Links& links) {
  const Cluster& cluster = scenario.cluster;
  const StepTime time = time_step(program, links);
  const double card_seconds = time.step_s * cluster.cards;
  return {.parameters = program.model_parameters,
          .fits = true,
          .step_s = time.step_s,
          .tokens_per_s_per_card = program.tokens_per_step / card_seconds,
          .mfu = program.model_flops_per_step / card_seconds / cluster.card.matrix_peak_flops(scenario.precision.dtype),
          .time = time.parts,
          .sent = count_sent_bytes(program, links),
          .tokens_per_step = std::llround(program.tokens_per_step),
          .trainable_parameters = program.trainable_parameters};
}

Estimate estimate_program(const Scenario& scenario, const Program& program, const Links& links) {
  Estimate estimate = estimate_without_memory(scenario, program, links);
  const auto [memory, failure] = replay_steady_state(program, scenario.cluster);
  estimate.memory = memory;
  estimate.fits = !failure;
  if (failure) estimate.out_of_memory = describe(program, *failure);
  return estimate;
}

LoadPhase estimate_load(const Scenario& scenario, const Program& program, const Links& links) {
  const Cluster& cluster = scenario.cluster;
  MemoryReplay replay(program, cluster, MemoryTracker::Limit::none);
  replay.set_up();
  const MemoryBytes memory = replay.summary();
  const Loading& load = scenario.load;
  const int ranks = std::min(cluster.cards, cluster.cards_per_node);
  const int64_t stored_bytes = program.model_parameters * element_bytes(scenario.precision.dtype);
  // Offloaded weights are not among the card's, and are still read.
  const int64_t own_bytes = std::max(memory.weights, stored_bytes / cluster.cards);
  const int64_t read_bytes =
      load.weights == LoadMode::sharded ? std::min(stored_bytes, ranks * own_bytes) : stored_bytes;
  const int64_t whole_bytes = program.whole_model_bytes(load.dtype.value_or(scenario.precision.dtype));
  const int64_t copied_bytes = load.weights == LoadMode::card ? whole_bytes : memory.weights;
  return {.card_bytes = memory.peak_allocated,
          .host_bytes = memory.host * ranks,
          .storage_s = static_cast<double>(read_bytes) / load.storage_bytes_per_s,
          .pcie_s = host_copy_cost(links.topology(), copied_bytes, false).seconds};
}

std::optional<RaggedBatches> estimate_raggedness(const Scenario& scenario, Program program, const Links& links,
                                                 double step_s) {
  if (!scenario.train.is_ragged()) return std::nullopt;
  const auto seconds_at = [&](Pace pace) {
    program.slowest = step_bindings(scenario, program, pace);
    return time_step(program, links).step_s;
  };
  const double average_s = std::min(step_s, seconds_at(Pace::average));
  const double unpadded_s = std::min(average_s, seconds_at(Pace::unpadded));
  const auto padded_tokens = static_cast<double>(scenario.train.step_sequences() * program.typical.seq);
  return RaggedBatches{.padding_share = (average_s - unpadded_s) / step_s,
                       .waiting_share = (step_s - average_s) / step_s,
                       .padding_token_share = std::max(0.0, 1 - program.tokens_per_step / padded_tokens),
                       .longest_tokens = program.largest.seq};
}

}  // namespace shardlab
