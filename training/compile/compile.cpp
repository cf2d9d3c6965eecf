#include "training/compile/compile.h"

#include <algorithm>

#include "training/compile/batch_bindings.h"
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

/// Of the GEMMs and of attention, which counts at half where it is causal.
double step_flops(Draft& draft, const Unit& unit) {
  const Program& program = draft.program;
  const auto elements = [&](TensorId id) { return static_cast<double>(program.tensors[id].elements(program.typical)); };
  const int backward = unit.wants_input_gradient || draft.trains(unit) ? 1 : 0;
  double flops = 0;
  for (const Op& op : unit.forward) {
    if (op.kind == OpKind::linear) {
      const int passes = 1 + backward + (draft.parameter_of(op.inputs[1])->is_frozen ? 0 : 1);
      flops += passes * 2 * elements(op.outputs[0]) * static_cast<double>(program.tensors[op.inputs[0]].cols.factor);
    } else if (op.kind == OpKind::softmax) {
      const double visible = op.runs.rows > 0 ? 1 : program.typical.attention_share / 2;
      flops += (1 + 2 * backward) * 4 * visible * elements(op.inputs[0]) * static_cast<double>(program.head_dim_of(op));
    }
  }
  return flops;
}

/// Reads the model before any pass has split, padded or copied it.
void count_model(Draft& draft) {
  Program& program = draft.program;
  const Scenario& scenario = draft.scenario;
  const auto micro_batches = static_cast<double>(scenario.train.global_batch) / scenario.plan.micro_batch;
  const double real_share =
      program.tokens_per_step / static_cast<double>(scenario.train.global_batch * program.typical.seq);
  for (const Unit& unit : draft.units) {
    const int64_t copies = unit.per_layer() ? std::ssize(unit.layers) : 1;
    for (const int index : unit.parameters) {
      const Parameter& parameter = program.parameters[index];
      const int64_t count = copies * std::max<int64_t>(1, parameter.experts) * parameter.rows * parameter.cols;
      if (!parameter.is_adapter) program.model_parameters += count;
      if (!parameter.is_frozen) program.trainable_parameters += count;
    }
    program.model_flops_per_step += step_flops(draft, unit) * static_cast<double>(copies) * micro_batches *
                                    (unit.role < UnitRole::embedding ? 1 : real_share);
  }
}

}  // namespace

Program compile(const Scenario& scenario) {
  Draft draft(scenario);
  draft.program.mesh = mesh_for(scenario);
  draft.program.framework = scenario.framework;
  bind_lengths(scenario, draft.program);
  draft.program.samples_per_micro_batch = scenario.plan.micro_batch;
  draft.program.chunks_per_stage = scenario.plan.vpp;
  draft.program.head_dim = scenario.model.head_dim;
  draft.program.window = scenario.model.window;

  write_model(draft);
  count_model(draft);
  place_tensors(draft);
  place_context(draft);
  place_experts(draft);
  bind_steps(scenario, draft.program);
  skip_prompts(draft);
  fuse(draft);
  add_overheads(draft);
  differentiate(draft);
  add_gradient_overheads(draft);
  cast_weights(draft);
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
