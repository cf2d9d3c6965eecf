#include "training/predict/time/card_clock.h"

#include <algorithm>

namespace shardlab {
namespace {

constexpr std::array kParts = {&StepParts::compute_s, &StepParts::recompute_s, &StepParts::exposed_comm_s,
                               &StepParts::bubble_s,  &StepParts::host_s,      &StepParts::update_s};

/// One for each group, and then one for each other kind of stream.
constexpr int kSideStreams = kGroups + static_cast<int>(Stream::host) + 1;

int side_stream_of(const Op& op) {
  return op.stream == Stream::communication ? static_cast<int>(op.group)
                                            : static_cast<int>(kGroups) + static_cast<int>(op.stream);
}

double StepParts::*part_of(Phase phase) {
  if (phase == Phase::recompute) return &StepParts::recompute_s;
  return phase == Phase::update ? &StepParts::update_s : &StepParts::compute_s;
}

}  // namespace

double total_seconds(const StepParts& parts) {
  double total = 0;
  for (const auto part : kParts) total += parts.*part;
  return total;
}

CardClock::CardClock(const Program& program, double slowdown, StageLog* log)
    : program_(program), slowdown_(slowdown), log_(log), streams_(kSideStreams) {}

void CardClock::idle_until(double time_s, double StepParts::*part) {
  if (time_s <= now_s_) return;
  if (log_ != nullptr) log_->advance(now_s_, time_s, part);
  parts_.*part += time_s - now_s_;
  now_s_ = time_s;
}

void CardClock::run(const Action& action, OpCosts& costs, OpCosts& partners) {
  if (log_ != nullptr) log_->open(action, now_s_);
  run(action.routine, costs, partners);
  if (log_ != nullptr) log_->close(now_s_);
}

void CardClock::settle_log() {
  if (log_ != nullptr) log_->settle(streams_);
}

void CardClock::run(int routine, OpCosts& costs, OpCosts& partners) {
  // The host is never ahead of the card when a routine starts. So a routine that finds and leaves the other streams
  // idle always takes the same time.
  const StageLog::RoutineKey key{routine, &costs, &partners};
  const bool starts_idle = streams_.idle();
  const bool may_recall = starts_idle && (log_ == nullptr || !log_->spans.back().is_detailed);
  if (const auto known = known_routines_.find(key); may_recall && known != known_routines_.end()) {
    if (log_ != nullptr) log_->spans.back().like = log_->first_runs.at(known->first);
    for (const auto part : kParts) idle_until(now_s_ + known->second.*part, part);
    return;
  }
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
  if (log_ != nullptr) log_->first_runs[key] = log_->spans.size() - 1;
  StepParts& taken = known_routines_[key];
  for (const auto part : kParts) taken.*part = parts_.*part - before.*part;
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
  std::vector<SideStreams::Ticket> after;
  for_each_use(op, [&](TensorId tensor) {
    if (const auto earlier = pending_.find(key_of(op, tensor, call)); earlier != pending_.end()) {
      after.push_back(earlier->second.ticket);
    }
  });
  const Pending launched{streams_.launch(side_stream_of(op), now_s_, cost.work, std::move(after), cost.card_links),
                         op.stream};
  if (log_ != nullptr) log_->launch(launched.ticket, cost.work);
  for_each_write(op, [&](TensorId tensor) { pending_[key_of(op, tensor, call)] = launched; });
}

void CardClock::wait(const Op& op, const Call& call) {
  for (const TensorId tensor : op.inputs) {
    const auto awaited = pending_.extract(key_of(op, tensor, call));
    if (!awaited) continue;
    idle_until(streams_.finish(awaited.mapped().ticket),
               awaited.mapped().stream == Stream::communication ? &StepParts::exposed_comm_s : &StepParts::host_s);
  }
}

CardClock::Key CardClock::key_of(const Op& op, TensorId tensor, const Call& call) const {
  const TensorId root = program_.root_of(tensor);
  const Tensor& owner = program_.tensors[root];
  return {root, owner.per_layer ? call.layer : kNoLayer, op.piece.index, owner.per_micro_batch && call.for_partner};
}

}  // namespace shardlab
