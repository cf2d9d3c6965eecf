#include "training/predict/time/stage_traffic.h"

namespace shardlab {

StageTraffic::StageTraffic(const Program& program, int stage) : mesh_(program.mesh) {
  for_each_op(program, program.stages[stage], [&](const Op& op, int64_t times) {
    if (is_collective(op.kind)) {
      const Collective call = collective_of(program, op, program.typical);
      calls_[{op.group, call.kind, call.elements, call.dtype}] += times;
    } else if (op.kind == OpKind::send) {
      send_bytes_.emplace_back(&op, times * bytes_sent(program, op, program.typical));
    } else if (op.stream == Stream::to_host || op.stream == Stream::to_card) {
      (op.stream == Stream::to_host ? to_host_bytes_ : from_host_bytes_) +=
          times * program.tensors[op.inputs[0]].bytes(program.typical);
    }
  });
}

PerLinkClass<int64_t> StageTraffic::sent_by(int card, const Links& links) const {
  PerLinkClass<int64_t> sent{};
  sent[static_cast<int>(LinkClass::pcie)] = to_host_bytes_;
  for (const auto& [op, bytes] : send_bytes_) {
    sent[static_cast<int>(links.topology().link_class(card, peer_card(mesh_, *op, card)))] += bytes;
  }
  for (const auto& [call, times] : calls_) {
    const auto& [group, kind, elements, dtype] = call;
    const PerLinkClass<int64_t> once = links.communicator(group).sent_bytes({kind, elements, dtype}, card);
    for (std::size_t link = 0; link < kLinkClasses; ++link) sent[link] += times * once[link];
  }
  return sent;
}

std::vector<Copy> StageTraffic::copies_of(int card, const Links& links) const {
  std::map<int, int64_t> bytes_by_peer;
  for (const auto& [op, bytes] : send_bytes_) bytes_by_peer[peer_card(mesh_, *op, card)] += bytes;
  for (const auto& [call, times] : calls_) {
    const auto& [group, kind, elements, dtype] = call;
    for (const Round& round : links.communicator(group).rounds({kind, elements, dtype}, card)) {
      for (const Transfer& send : round.sends) bytes_by_peer[send.peer] += times * send.elements * element_bytes(dtype);
    }
  }
  std::vector<Copy> copies = {{card, kHost, to_host_bytes_}, {kHost, card, from_host_bytes_}};
  for (const auto& [peer, bytes] : bytes_by_peer) copies.push_back({card, peer, bytes});
  return copies;
}

}  // namespace shardlab
