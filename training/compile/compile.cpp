#include "training/compile/compile.h"

#include <algorithm>

#include "training/compile/passes.h"

namespace shardlab {
namespace {

Mesh mesh_for(const Scenario& scenario) {
  const Plan& plan = scenario.plan;
  return Mesh({.tensor = plan.tp,
               .context = plan.cp,
               .data = scenario.replicas(),
               .pipeline = plan.pp,
               .expert = plan.ep,
               .shard = plan.shard_group.value_or(scenario.replicas() * plan.cp),
               .regather = plan.regather_group.value_or(1),
               .kv_copies = static_cast<int>(std::max<int64_t>(1, plan.tp / scenario.model.kv_heads)),
               .order = plan.order});
}

/// Forward FLOPs of the GEMMs and of causal attention, which counts at half.
double forward_flops(const Program& program, const Ops& ops) {
  const auto elements = [&](TensorId id) { return static_cast<double>(program.tensors[id].elements(program.typical)); };
  double flops = 0;
  for (const Op& op : ops) {
    if (op.kind == OpKind::linear) {
      flops += 2 * elements(op.outputs[0]) * static_cast<double>(program.tensors[op.inputs[0]].cols.factor);
    } else if (op.kind == OpKind::softmax) {
      flops += 2 * elements(op.inputs[0]) * static_cast<double>(program.head_dim);
    }
  }
  return flops;
}

/// Reads the model before any pass has split, padded or copied it.
void count_model(Draft& draft) {
  Program& program = draft.program;
  const Scenario& scenario = draft.scenario;
  const auto micro_batches = static_cast<double>(scenario.train.global_batch) / scenario.plan.micro_batch;
  for (const Unit* unit : draft.units()) {
    const int64_t copies = unit->per_layer ? scenario.model.layers : 1;
    for (const int index : unit->parameters) {
      const Parameter& parameter = program.parameters[index];
      program.model_parameters += copies * std::max<int64_t>(1, parameter.experts) * parameter.rows * parameter.cols;
    }
    program.model_flops_per_step +=
        3 * forward_flops(program, unit->forward) * static_cast<double>(copies) * micro_batches;
  }
}

}  // namespace

Program compile(const Scenario& scenario) {
  Draft draft(scenario);
  draft.program.mesh = mesh_for(scenario);
  draft.program.framework = scenario.framework;
  draft.program.typical.seq = scenario.train.seq;
  draft.program.samples_per_micro_batch = scenario.plan.micro_batch;
  draft.program.chunks_per_stage = scenario.plan.vpp;
  draft.program.head_dim = scenario.model.head_dim;
  draft.program.window = scenario.model.window;

  write_model(draft);
  count_model(draft);
  place_tensors(draft);
  place_context(draft);
  place_experts(draft);
  fuse(draft);
  add_overheads(draft);
  differentiate(draft);
  add_gradient_overheads(draft);
  recompute(draft);
  unroll_ring(draft);
  overlap_pieces(draft);
  shard(draft);
  assign_lifetimes(draft);
  offload_activations(draft);
  schedule(draft);
  return std::move(draft.program);
}

}  // namespace shardlab
