// The token counts of micro-batches whose samples differ in length.
#pragma once

#include "program/program.h"
#include "scenario/scenario.h"

namespace shardlab {

/// A length that the plan can cut over its ranks is a multiple of this.
int token_parts(const Plan& plan);

/// A replica takes a run of the batch's sequences, and works through it in micro-batches. Batches count from 1.
int64_t first_sequence(const Scenario& scenario, int64_t batch, int replica, int micro_batch);

/// Whether the head leaves rows out. ms-swift does not under context parallelism.
bool skips_prompt_logits(const Scenario& scenario);

/// Sets the program's `typical`, `largest` and `tokens_per_step`, with no rows routed yet.
void bind_lengths(const Scenario& scenario, Program& program);

/// Adds the routed rows once the experts are placed, and sets `slowest`.
void bind_steps(const Scenario& scenario, Program& program);

/// The token counts of the micro-batch that starts at this sequence.
Bindings bindings_at(const Scenario& scenario, const Program& program, int64_t first);

/// Which cards' micro-batches a step is timed with.
enum class Pace {
  slowest,   ///< those that the others wait for
  average,   ///< any
  unpadded,  ///< any, as if padding cost nothing
};

/// A short cycle of micro-batches that stands for a batch. With no `batch`, it stands for a typical one.
std::vector<Bindings> step_bindings(const Scenario& scenario, const Program& program, Pace pace,
                                    std::optional<int64_t> batch = std::nullopt);

}  // namespace shardlab
