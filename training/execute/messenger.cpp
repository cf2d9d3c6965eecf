#include "training/execute/messenger.h"

#include <algorithm>
#include <cstring>

namespace shardlab {

Messenger::Messenger(const Workload& workload, int card, Transport& transport)
    : workload_(workload), endpoint_{card, &transport, &workload.links.topology()} {}

const Rounds& Messenger::rounds_of(Group group, const Collective& call) {
  const auto [known, is_new] = known_rounds_.try_emplace({group, call.kind, call.elements, call.dtype});
  if (is_new) known->second = workload_.links.communicator(group).rounds(call, endpoint_.card);
  return known->second;
}

void Messenger::start(const Op& op, const Operands& operands, const Bindings& bindings) {
  const Collective call = collective_of(workload_.program, op, bindings);
  const int rank = workload_.program.mesh.rank(op.group, endpoint_.card);
  std::byte* buffer = nullptr;
  destination_ = nullptr;
  if (!op.updates.empty()) {
    buffer = operands.updates[0].data;
  } else if (const kernels::Matrix x = operands.inputs[0], y = operands.outputs[0]; op.kind == OpKind::reduce_scatter) {
    staging_.assign(x.data, x.data + bytes_of(x));
    buffer = staging_.data();
    result_ = {buffer + rank * bytes_of(y), bytes_of(y)};
    destination_ = y.data;
  } else {
    buffer = y.data;
    if (x.data != y.data)
      std::memcpy(buffer + (op.kind == OpKind::all_gather ? rank * bytes_of(x) : 0), x.data, bytes_of(x));
  }
  exchange_.emplace(endpoint_, rounds_of(op.group, call), static_cast<int>(op.group), buffer, call.dtype);
}

bool Messenger::advance() {
  if (exchange_ && !exchange_->advance()) return false;
  exchange_.reset();
  if (destination_ != nullptr) std::ranges::copy(result_, destination_);
  return true;
}

}  // namespace shardlab
