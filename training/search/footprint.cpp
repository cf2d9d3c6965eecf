#include "training/search/footprint.h"

namespace shardlab::search {

Footprint footprint_of(const Program& program, const Block& block) {
  const auto bytes = [&](TensorId id) {
    return program.tensors[id].on_host ? 0 : program.tensors[id].bytes(program.typical);
  };
  Footprint total;
  for (const Op& op : block.ops) {
    int64_t made = op.reuses_input ? -bytes(op.inputs[0]) : 0;
    for (const TensorId id : op.outputs) made += op.piece.index == 0 ? bytes(id) : 0;
    total.append({made, made});
    for (const TensorId id : op.frees) total.net_bytes -= bytes(id);
  }
  return total;
}

std::vector<int64_t> peak_bytes_by_stage(const Program& program) {
  std::vector<Footprint> blocks;
  blocks.reserve(program.blocks.size());
  for (const Block& block : program.blocks) blocks.push_back(footprint_of(program, block));
  std::vector<Footprint> routines(program.routines.size());
  for (std::size_t routine = 0; routine < routines.size(); ++routine) {
    for (const Call& call : program.routines[routine]) routines[routine].append(blocks[call.block]);
  }
  std::vector<int64_t> peaks;
  for (const Stage& stage : program.stages) {
    Footprint total;
    for (const Action& action : stage.setup) total.append(routines[action.routine]);
    for (const StepOutcome outcome : {StepOutcome{.first_applied = true}, StepOutcome{}}) {
      for (const Action& action : stage.step) {
        if (outcome.admits(action.guard)) total.append(routines[action.routine]);
      }
    }
    peaks.push_back(total.peak_bytes);
  }
  return peaks;
}

}  // namespace shardlab::search
