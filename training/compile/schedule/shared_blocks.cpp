#include "training/compile/schedule/shared_blocks.h"

#include "scenario/plan_options.h"

namespace shardlab {
namespace {

/// The framework's own buffers: first those that last, then those held only during a backward pass.
std::array<TensorIds, 2> add_framework_buffers(Draft& draft) {
  const Scenario& scenario = draft.scenario;
  const FrameworkMemory& memory = scenario.framework.memory;
  const auto buffer = [&](const char* name, int64_t bytes) {
    return draft.add_tensor({.name = name, .cols = {bytes}, .dtype = DType::uint8, .owner = Owner::buffers});
  };
  std::array<TensorIds, 2> buffers;
  if (memory.workspace_bytes > 0) buffers[0].push_back(buffer("kernel workspace", memory.workspace_bytes));
  if (weight_gradients_of(scenario) == WeightGradients::placeholders) {
    int64_t bytes = 0;
    for (const Parameter& parameter : draft.program.parameters) {
      if (parameter.is_frozen || !draft.tensor(parameter.weight).per_layer) continue;
      bytes += draft.tensor(parameter.weight).bytes({}) / (parameter.experts > 0 ? draft.program.local_experts : 1);
    }
    buffers[0].push_back(buffer("gradient placeholders", bytes));
  }
  const int64_t gathered_bytes = draft.tensor(draft.hidden_state).bytes(draft.program.largest) * scenario.plan.tp;
  for (int i = 0; scenario.plan.sp && scenario.plan.tp > 1 && i < memory.gather_buffers; ++i) {
    buffers[0].push_back(buffer("gather buffer", gathered_bytes));
  }
  const int64_t bucket_bytes = scenario.plan.bucket_elements * element_bytes(scenario.precision.grad_dtype);
  for (int i = 0; scenario.plan.zero > 0 && i < memory.reduce_buffers; ++i) {
    buffers[1].push_back(buffer("reduce bucket", bucket_bytes));
  }
  return buffers;
}

/// The whole model is held for a while, and given up as the card's own parts are cut from it.
int add_load(Draft& draft) {
  const Loading& load = draft.scenario.load;
  if (load.weights == LoadMode::sharded) return -1;
  const TensorId whole =
      draft.add_tensor({.name = "the whole model",
                        .cols = {draft.program.whole_model_bytes(load.dtype.value_or(draft.scenario.precision.dtype))},
                        .dtype = DType::uint8,
                        .owner = Owner::buffers,
                        .on_host = load.weights == LoadMode::host});
  return draft.add_block("load phase", {{.kind = OpKind::reserve, .outputs = {whole}, .frees = {whole}}}, "load");
}

}  // namespace

SharedBlocks add_shared_blocks(Draft& draft) {
  const auto [lasting, in_backward] = add_framework_buffers(draft);
  const Op release{.kind = OpKind::release, .inputs = in_backward, .frees = in_backward};
  SharedBlocks shared{
      draft.add_block("set-up", {{OpKind::zeros, {}, {draft.totals}}, {OpKind::reserve, {}, lasting}}, "framework"),
      add_load(draft)};
  if (in_backward.empty()) return shared;
  shared.open_backward = draft.add_block("backward", {{OpKind::reserve, {}, in_backward}}, "framework");
  shared.close_backward = draft.add_block("backward", {release}, "framework");
  return shared;
}

int add_message(Draft& draft, ActionKind kind, attr::Peer peer, TensorId tensor) {
  const Plan& plan = draft.scenario.plan;
  const bool is_gradient = tensor == draft.hidden_gradient;
  const bool scatters = draft.program.framework.scatters_sends && plan.tp > 1 && !plan.sp &&
                        draft.tensor(tensor).cols.factor % plan.tp == 0;
  Ops ops = {{.attributes = peer, .group = scatters ? Group::tensor : Group::self, .inverse = is_gradient}};
  if (kind == ActionKind::send) {
    ops[0].kind = OpKind::send;
    ops[0].inputs = ops[0].frees = {tensor};
    return draft.add_routine({{draft.add_block("pipeline send", ops, "pipeline")}});
  }
  ops[0].kind = OpKind::receive;
  ops[0].outputs = {tensor};
  if (scatters)
    ops.insert(ops.end(), {collective_in_place(OpKind::all_gather, Group::tensor, tensor), {OpKind::wait, {tensor}}});
  return draft.add_routine({{draft.add_block("pipeline receive", ops, "pipeline")}});
}

}  // namespace shardlab
