// What a layer saves goes to the host while the next layer runs, and comes back one layer ahead of its use.
#include <algorithm>
#include <iterator>

#include "training/compile/passes.h"

namespace shardlab {
namespace {

OffloadBlocks add_offload(Draft& draft, const std::set<TensorId>& tensors) {
  if (tensors.empty()) return {};
  const TensorIds on_card(tensors.begin(), tensors.end());
  TensorIds on_host;
  Ops out;
  Ops back;
  for (const TensorId tensor : on_card) {
    const TensorId host_copy = on_host.emplace_back(draft.add_like(tensor, " on the host"));
    draft.tensor(host_copy).on_host = true;
    out.push_back({.kind = OpKind::copy, .inputs = {tensor}, .outputs = {host_copy}, .stream = Stream::to_host});
    back.push_back({.kind = OpKind::copy, .inputs = {host_copy}, .outputs = {tensor}, .stream = Stream::to_card});
  }
  Op wait{OpKind::wait, on_card};
  wait.inputs.insert(wait.inputs.end(), on_host.begin(), on_host.end());
  const auto wait_and_free = [&](const TensorIds& freed) {
    return Ops{wait, {.kind = OpKind::release, .inputs = freed, .frees = freed}};
  };
  return {draft.add_block("activation offload", std::move(out), "offload"),
          draft.add_block("activation offload", wait_and_free(on_card), "offload"),
          draft.add_block("activation fetch", std::move(back), "offload"),
          draft.add_block("activation fetch", wait_and_free(on_host), "offload")};
}

std::set<TensorId> of_attention(const Unit& layer, const std::set<TensorId>& saved) {
  std::set<TensorId> found;
  for (const Op& op : layer.forward) {
    if (!op.is_in("mixer") || op.is_in("residual")) continue;
    std::ranges::copy_if(op.outputs, std::inserter(found, found.end()),
                         [&](TensorId id) { return saved.contains(id); });
  }
  return found;
}

}  // namespace

void offload_activations(Draft& draft) {
  const bool offloads_all = draft.scenario.plan.offload.activations;
  for (Unit& unit : draft.units) {
    if (!unit.per_layer()) continue;
    for (auto& [savers, pass] : unit.passes) {
      if (!offloads_all && (savers & swaps_attention) == 0) continue;
      pass.offload = add_offload(draft, offloads_all ? pass.saved : of_attention(unit, pass.saved));
    }
    if (offloads_all) unit.offload_checkpoint = add_offload(draft, unit.checkpoint);
  }
}

}  // namespace shardlab
