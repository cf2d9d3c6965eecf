#include "training/predict/time/card_clock.h"

#include <algorithm>

namespace shardlab {
namespace {

constexpr std::array kParts = {&StepParts::compute_s, &StepParts::recompute_s, &StepParts::exposed_comm_s,
                               &StepParts::bubble_s,  &StepParts::host_s,      &StepParts::update_s};

double StepParts::*part_of(Phase phase) {
  if (phase == Phase::recompute) return &StepParts::recompute_s;
  return phase == Phase::update ? &StepParts::update_s : &StepParts::compute_s;
}

}  // namespace

static_assert(kGroups + static_cast<int>(Stream::host) < SideStreams::kMostStreams);

int side_stream_of(const Op& op) {
  return op.stream == Stream::communication ? static_cast<int>(op.group)
                                            : static_cast<int>(kGroups) + static_cast<int>(op.stream);
}

double total_seconds(const StepParts& parts) {
  double total = 0;
  for (const auto part : kParts) total += parts.*part;
  return total;
}

CardClock::CardClock(const Program& program, double slowdown, StageLog* log)
    : program_(program), slowdown_(slowdown), log_(log) {}

void CardClock::run(const Action& action, OpCosts& costs, OpCosts& partners) {
  if (log_ != nullptr) log_->open(action, now_s_);
  run(action.routine, costs, partners);
  if (log_ != nullptr) log_->close(now_s_);
}

void CardClock::settle_log() {
  if (log_ != nullptr) log_->settle(streams_);
}

void CardClock::run(std::span<const Op> ops, std::span<const OpCost> costs) {
  host_s_ = now_s_;
  for (std::size_t i = 0; i < ops.size(); ++i) run(ops[i], costs[i], {.layer = 0});
}

/// The host is never ahead of the card when a routine starts. So a routine that finds and leaves the other streams idle
/// always takes the same time.
void CardClock::run(int routine, OpCosts& costs, OpCosts& partners) {
  const bool may_recall = streams_.idle() && (log_ == nullptr || !log_->spans.back().is_detailed);
  int index = may_recall && routine < std::ssize(known_by_routine_) ? known_by_routine_[routine] : -1;
  for (; index >= 0; index = known_runs_[index].other) {
    const KnownRun& known = known_runs_[index];
    if (known.costs != &costs || known.partners != &partners) continue;
    if (log_ != nullptr) log_->spans.back().like = known.span;
#pragma GCC unroll 8
    for (const auto part : kParts) idle_until(now_s_ + known.taken.*part, part);
    return;
  }
  run_each_op(routine, costs, partners);
}

void CardClock::run_each_op(int routine, OpCosts& costs, OpCosts& partners) {
  const bool starts_idle = streams_.idle();
  const StepParts before = parts_;
  host_s_ = now_s_;
  for (const Call& call : program_.routines[routine]) {
    const std::vector<Op>& ops = program_.blocks[call.block].ops;
    const std::vector<OpCost>& each = (call.for_partner ? partners : costs).of_block(call.block);
    if (log_ != nullptr) log_->call = call;
    for (std::size_t i = 0; i < ops.size(); ++i) run(ops[i], each[i], call);
    if (log_ != nullptr) log_->spans.back().call_ends_s.push_back(now_s_);
  }
  if (streams_.idle()) communicating_until_s_ = now_s_;
  if (!starts_idle || !streams_.idle()) return;
  known_by_routine_.resize(program_.routines.size(), -1);
  KnownRun known{&costs, &partners, {}, log_ == nullptr ? 0 : log_->spans.size() - 1, known_by_routine_[routine]};
  for (const auto part : kParts) known.taken.*part = parts_.*part - before.*part;
  known_by_routine_[routine] = static_cast<int>(known_runs_.size());
  known_runs_.push_back(known);
}

void CardClock::run(const Op& op, const OpCost& cost, const Call& call) {
  if (log_ != nullptr) log_->op = &op;
  if (op.kind == OpKind::wait) return wait(op, call);
  if (class_of(op.kind) == OpClass::host_read || op.eager.reads > 0) host_s_ = std::max(host_s_, now_s_);
  host_s_ += cost.launch_s;
  idle_until(host_s_, &StepParts::host_s);
  if (op.stream != Stream::compute) return launch_aside(op, cost, call);
  // A collective takes cores and HBM bandwidth from the kernels that hide it.
  const double hidden_s = std::clamp(communicating_until_s_ - now_s_, 0.0, cost.work.seconds);
  idle_until(now_s_ + cost.work.seconds * slowdown_, part_of(op.phase));
  idle_until(now_s_ + hidden_s * program_.framework.overlap_slowdown, &StepParts::exposed_comm_s);
}

void CardClock::launch_aside(const Op& op, const OpCost& cost, const Call& call) {
  if (op.stream == Stream::communication) {
    communicating_until_s_ = std::max(communicating_until_s_, now_s_) + cost.work.seconds;
  }
  SideStreams::Tickets after;
  for_each_use(op, [&](TensorId tensor) {
    if (const auto earlier = pending_.find(key_of(op, tensor, call)); earlier != pending_.end()) {
      after.push_back(earlier->second.ticket);
    }
  });
  const Pending launched{streams_.launch(side_stream_of(op), now_s_, cost.work, after, cost.card_links), op.stream};
  if (log_ != nullptr) log_->launch(launched.ticket, cost.work);
  for_each_write(op, [&](TensorId tensor) { pending_[key_of(op, tensor, call)] = launched; });
}

void CardClock::wait(const Op& op, const Call& call) {
  for (const TensorId tensor : op.inputs) {
    const auto awaited = pending_.find(key_of(op, tensor, call));
    if (awaited == pending_.end()) continue;
    const auto [ticket, stream] = awaited->second;
    pending_.erase(awaited);
    idle_until(streams_.finish(ticket),
               stream == Stream::communication ? &StepParts::exposed_comm_s : &StepParts::host_s);
  }
}

CardClock::Key CardClock::key_of(const Op& op, TensorId tensor, const Call& call) const {
  const TensorId root = program_.root_of(tensor);
  const Tensor& owner = program_.tensors[root];
  const Key layer = owner.per_layer ? call.layer + 1 : 0;
  return (Key(root) << 40U) | (layer << 16U) | (Key(op.piece.index) << 1U) |
         (owner.per_micro_batch && call.for_partner ? 1U : 0U);
}

}  // namespace shardlab
