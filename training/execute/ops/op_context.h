#pragma once

#include "scenario/token_source.h"
#include "training/execute/ops/expert_counts.h"
#include "training/execute/ops/positions.h"
#include "training/execute/state/weights.h"
#include "training/execute/step_control.h"
#include "training/execute/tensor_store.h"
#include "training/predict/links.h"

namespace shardlab {

/// What all the cards of a process read and none changes.
struct Workload {
  const Scenario& scenario;
  const Program& program;
  const Links& links;
  const TokenSource& tokens;
  const WholeState* restored = nullptr;  ///< what the set-up loads in place of the initial weights
  InitialWeights initial_weights{scenario, restored};
  std::vector<float> rotations = rotation_table(scenario.model, scenario.train.seq);
  std::vector<float> patch_rotations = patch_rotation_table(scenario.model.vision);
};

/// An op about to run on a card.
struct OpContext {
  const Workload& workload;
  int card;
  Site site;
  const Op& op;
  const Operands& operands;
  const TokenPositions& positions;
  StepControl& control;
  RoutingTally& routing;

  [[nodiscard]] const Program& program() const { return workload.program; }
  [[nodiscard]] kernels::Matrix in(std::size_t index) const { return operands.inputs[index]; }
  [[nodiscard]] kernels::Matrix out(std::size_t index) const { return operands.outputs[index]; }
  [[nodiscard]] kernels::Matrix updated(std::size_t index) const { return operands.updates[index]; }
  [[nodiscard]] ExpertCounts expert_counts() const { return {program(), card, operands.counts}; }
};

/// The place in the data of the first sequence of the op's micro-batch.
int64_t first_sequence(const OpContext& context);

/// Fills the output of load_tokens or load_targets from an id for each of the card's rows.
void store_ids(const OpContext& context, std::span<const std::int32_t> by_row);

/// Of a tower's op: each row's place in its tile.
std::vector<std::int32_t> places_in_tiles(const OpContext& context);

/// Runs any op that involves no other card.
void run_local_op(const OpContext& context);

// Its families, a file each
void run_linear_op(const OpContext& context);
void run_attention_op(const OpContext& context);
void run_expert_op(const OpContext& context);
void run_layout_op(const OpContext& context);
void run_token_op(const OpContext& context);
void run_image_op(const OpContext& context);
void run_state_op(const OpContext& context);

}  // namespace shardlab
