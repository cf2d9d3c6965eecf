#include "training/execute/tensor_store.h"

#include <utility>

#include "core/errors.h"
#include "kernels/elementwise.h"

namespace shardlab {

std::vector<bool> valueless_tensors(const Program& program) {
  std::vector<bool> untouched(program.tensors.size(), true);
  const auto touch = [&](TensorId id) { untouched[id] = untouched[program.root_of(id)] = false; };
  for (const Block& block : program.blocks) {
    for (const Op& op : block.ops) {
      // An op in place hands its input's memory to its output, so both need real memory.
      if (has_flag(op.kind, kNoValues) && !op.reuses_input) continue;
      for_each_use(op, touch);
      for_each_write(op, touch);
    }
  }
  // A view is an address inside its base.
  for (const Tensor& tensor : program.tensors) {
    if (tensor.view) untouched[tensor.view->base] = false;
  }
  return untouched;
}

std::vector<float> widened_copy(kernels::ConstMatrix matrix) {
  std::vector<float> values(matrix.elements());
  kernels::convert(matrix, kernels::matrix_of(values.data(), matrix.rows, matrix.cols));
  return values;
}

TensorStore::TensorStore(const Program& program, int card)
    : program_(program),
      card_(card),
      is_valueless_(valueless_tensors(program)),
      slots_(program, program.stage_of(card)) {}

kernels::Matrix TensorStore::find(TensorId id, Site site) {
  if (id == kNoTensor) return {};
  const Tensor& tensor = program_.tensors[id];
  const Slot& slot = slot_of(id, site);
  ensure(slot.memory.data() != nullptr, "{} is used while it is not allocated", tensor.name);
  if (!tensor.view) return {slot.memory.data(), tensor.dtype, slot.rows, slot.cols};
  const int64_t first = tensor.view->offset + program_.mesh.rank(tensor.view->group, card_) * tensor.elements({});
  if (tensor.is_packed_weight()) return {slot.memory.data() + first, tensor.dtype, 1, tensor.packed_bytes};
  return {slot.memory.data() + first * element_bytes(tensor.dtype), tensor.dtype, tensor.rows.value({}),
          tensor.cols.value({})};
}

void TensorStore::enter(const Op& op, Site site, const Bindings& bindings, Operands& operands) {
  const auto find_all = [&](const TensorIds& ids, std::vector<kernels::Matrix>& found) {
    found.clear();
    for (const TensorId id : ids) found.push_back(find(id, site));
  };
  find_all(op.inputs, operands.inputs);
  find_all(op.updates, operands.updates);
  operands.counts = find(op.counts, site);
  for (std::size_t i = 0; op.piece.index == 0 && i < op.outputs.size(); ++i) {
    const Tensor& tensor = program_.tensors[op.outputs[i]];
    Slot made;
    if (i == 0 && op.reuses_input) {
      made = std::exchange(slot_of(op.inputs[0], site), {});
    } else {
      const int64_t rows = tensor.rows.value(bindings);
      const int64_t cols = tensor.stored_cols(bindings);
      made = {HostBytes(is_valueless_[op.outputs[i]] ? 0 : rows * cols * element_bytes(tensor.dtype)), rows, cols};
      if (tensor.per_micro_batch) ++live_by_micro_batch_[site.micro_batch];
    }
    slot_of(op.outputs[i], site) = std::move(made);
  }
  find_all(op.outputs, operands.outputs);
  check_claims(op, site);
}

void TensorStore::check_claims(const Op& op, Site site) {
  const unsigned mask = op.piece.mask();
  const auto visit = [&](TensorId id, bool writes) {
    Claim& claim = slot_of(id, site).claim;
    if (op.kind == OpKind::wait) {
      claim = {claim.reading & ~mask, claim.writing & ~mask};
    } else if (op.stream != Stream::compute) {
      (writes ? claim.writing : claim.reading) |= mask;
    } else {
      ensure(((claim.writing | (writes ? claim.reading : 0)) & mask) == 0,
             "{} touches {} without waiting for another stream", name_of(op.kind), program_.tensors[id].name);
    }
  };
  for_each_use(op, [&](TensorId id) {
    if (!op.reuses_input || id != op.inputs[0]) visit(id, false);
  });
  for_each_write(op, [&](TensorId id) { visit(id, true); });
}

void TensorStore::leave(const Op& op, Site site) {
  for (const TensorId id : op.frees) {
    const Tensor& tensor = program_.tensors[id];
    const Claim claim = std::exchange(slot_of(id, site), {}).claim;
    ensure((claim.reading | claim.writing) == 0, "{} is freed while another stream uses it", tensor.name);
    if (tensor.per_micro_batch && --live_by_micro_batch_[site.micro_batch] == 0) {
      live_by_micro_batch_.erase(site.micro_batch);
      slots_.retire(site.micro_batch);
    }
  }
}

}  // namespace shardlab
