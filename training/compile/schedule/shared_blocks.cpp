#include "training/compile/schedule/shared_blocks.h"

namespace shardlab {
namespace {

Messages add_messages(Draft& draft) {
  const Scenario& scenario = draft.scenario;
  const bool scatters = scenario.framework.time.scatters_sends && scenario.plan.tp > 1 && !scenario.plan.sp &&
                        scenario.model.hidden % scenario.plan.tp == 0;
  const Group group = scatters ? Group::tensor : Group::self;
  Messages messages;
  for (const bool inverse : {false, true}) {
    const TensorId tensor = inverse ? draft.stream_gradient : draft.stream;
    const Op send{.kind = OpKind::send, .inputs = {tensor}, .group = group, .inverse = inverse, .frees = {tensor}};
    Ops receive = {{.kind = OpKind::receive, .outputs = {tensor}, .group = group, .inverse = inverse}};
    if (scatters) {
      receive.push_back(collective_in_place(OpKind::all_gather, group, tensor));
      receive.push_back({OpKind::wait, {tensor}});
    }
    messages.send[inverse ? 1 : 0] = draft.add_routine({{draft.add_block("pipeline send", {send})}});
    messages.receive[inverse ? 1 : 0] = draft.add_routine({{draft.add_block("pipeline receive", receive)}});
  }
  return messages;
}

/// What the framework allocates once and reuses, by [is held only during a backward pass].
std::array<std::vector<TensorId>, 2> add_framework_buffers(Draft& draft) {
  const Scenario& scenario = draft.scenario;
  const FrameworkMemory& quirks = scenario.framework.memory;
  const auto buffer = [&](const char* name, int64_t bytes) {
    return draft.add_tensor({.name = name, .cols = {bytes}, .dtype = DType::uint8, .owner = Owner::buffers});
  };
  std::array<std::vector<TensorId>, 2> buffers;
  if (quirks.workspace_bytes > 0) buffers[0].push_back(buffer("kernel workspace", quirks.workspace_bytes));
  if (quirks.weight_gradients == WeightGradients::placeholders) {
    int64_t bytes = 0;
    for (const Parameter& parameter : draft.program.parameters) {
      if (parameter.is_frozen || !draft.tensor(parameter.weight).per_layer) continue;
      bytes += draft.tensor(parameter.weight).bytes({}) / (parameter.experts > 0 ? draft.program.local_experts : 1);
    }
    buffers[0].push_back(buffer("gradient placeholders", bytes));
  }
  const int64_t gathered_bytes = draft.tensor(draft.stream).bytes(draft.program.largest) * scenario.plan.tp;
  for (int i = 0; scenario.plan.sp && scenario.plan.tp > 1 && i < quirks.gather_buffers; ++i) {
    buffers[0].push_back(buffer("gather buffer", gathered_bytes));
  }
  const int64_t bucket_bytes = scenario.plan.bucket_elements * element_bytes(scenario.precision.grad_dtype);
  for (int i = 0; scenario.plan.zero > 0 && i < quirks.reduce_buffers; ++i) {
    buffers[1].push_back(buffer("reduce bucket", bucket_bytes));
  }
  return buffers;
}

/// The whole model is held for a while, and given up as the card's own parts are cut from it.
int add_load(Draft& draft) {
  const Loading& load = draft.scenario.load;
  if (load.weights == LoadMode::sharded) return -1;
  const TensorId whole = draft.add_tensor({.name = "the whole model",
                                           .cols = {draft.program.model_parameters},
                                           .dtype = load.dtype.value_or(draft.scenario.precision.dtype),
                                           .owner = Owner::buffers,
                                           .on_host = load.weights == LoadMode::host});
  return draft.add_block("load phase", {{.kind = OpKind::reserve, .outputs = {whole}, .frees = {whole}}});
}

}  // namespace

Shared add_shared(Draft& draft) {
  const auto [lasting, in_backward] = add_framework_buffers(draft);
  Shared shared{add_messages(draft),
                draft.add_block("set-up", {{OpKind::zeros, {}, {draft.totals}}, {OpKind::reserve, {}, lasting}}),
                add_load(draft)};
  if (in_backward.empty()) return shared;
  shared.open_backward = draft.add_block("backward", {{OpKind::reserve, {}, in_backward}});
  shared.close_backward =
      draft.add_block("backward", {{.kind = OpKind::release, .inputs = in_backward, .frees = in_backward}});
  return shared;
}

}  // namespace shardlab
