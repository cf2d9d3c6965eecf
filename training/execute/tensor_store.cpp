#include "training/execute/tensor_store.h"

#include <utility>

#include "core/errors.h"

namespace shardlab {

TensorStore::TensorStore(const Program& program, int card)
    : program_(program), card_(card), slots_(program, program.stage_of(card)) {}

kernels::Matrix TensorStore::find(TensorId id, Site site) {
  if (id == kNoTensor) return {};
  const Tensor& tensor = program_.tensors[id];
  const Slot& slot = slot_of(id, site);
  ensure(slot.memory != nullptr, "{} is used while it is not allocated", tensor.name);
  if (!tensor.view) return {slot.memory.get(), tensor.dtype, slot.rows, slot.cols};
  const int64_t first = tensor.view->offset + program_.mesh.rank(tensor.view->group, card_) * tensor.elements({});
  return {slot.memory.get() + first * element_bytes(tensor.dtype), tensor.dtype, tensor.rows.value({}),
          tensor.cols.value({})};
}

void TensorStore::enter(const Op& op, Site site, const Bindings& bindings, Operands& operands) {
  const auto find_all = [&](const std::vector<TensorId>& ids, std::vector<kernels::Matrix>& found) {
    found.clear();
    for (const TensorId id : ids) found.push_back(find(id, site));
  };
  find_all(op.inputs, operands.inputs);
  find_all(op.updates, operands.updates);
  check_claims(op, site);
  for (std::size_t i = 0; i < op.outputs.size(); ++i) {
    const Tensor& tensor = program_.tensors[op.outputs[i]];
    Slot made;
    if (i == 0 && op.reuses_input) {
      made = std::exchange(slot_of(op.inputs[0], site), {});
    } else {
      made = {std::make_unique_for_overwrite<std::byte[]>(tensor.bytes(bindings)), tensor.rows.value(bindings),
              tensor.cols.value(bindings)};
      if (tensor.per_micro_batch) ++live_by_micro_batch_[site.micro_batch];
    }
    made.claim = op.stream == Stream::compute ? Claim::none : Claim::writing;
    slot_of(op.outputs[i], site) = std::move(made);
  }
  find_all(op.outputs, operands.outputs);
}

void TensorStore::check_claims(const Op& op, Site site) {
  const auto visit = [&](const std::vector<TensorId>& ids, Claim access) {
    for (const TensorId id : ids) {
      if (id == kNoTensor) continue;
      Claim& claim = slot_of(id, site).claim;
      if (op.kind == OpKind::wait) {
        claim = Claim::none;
      } else if (op.stream != Stream::compute) {
        claim = std::max(claim, access);
      } else {
        ensure(claim == Claim::none || (claim == Claim::reading && access == Claim::reading),
               "{} touches {} without waiting for another stream", name_of(op.kind), program_.tensors[id].name);
      }
    }
  };
  visit(op.inputs, Claim::reading);
  visit(op.updates, Claim::writing);
}

void TensorStore::leave(const Op& op, Site site) {
  for (const TensorId id : op.frees) {
    const Tensor& tensor = program_.tensors[id];
    ensure(std::exchange(slot_of(id, site), {}).claim == Claim::none, "{} is freed while another stream uses it",
           tensor.name);
    if (tensor.per_micro_batch && --live_by_micro_batch_[site.micro_batch] == 0) {
      live_by_micro_batch_.erase(site.micro_batch);
      slots_.retire(site.micro_batch);
    }
  }
}

}  // namespace shardlab
