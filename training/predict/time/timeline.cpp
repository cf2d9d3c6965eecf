#include "training/predict/time/timeline.h"

#include <algorithm>
#include <deque>
#include <span>

#include "core/errors.h"
#include "core/watched_work.h"
#include "training/predict/time/card_clock.h"

namespace shardlab {
namespace {

constexpr std::size_t kActionsBetweenPolls = 16;

struct Message {
  double sent_s = 0;
  StageLog::Arrival arrival;
};

/// The messages of one kind from one stage to another. They cross one after another.
struct Inbox {
  std::deque<Message> messages;
  double free_s = 0;
};

class Timeline {
 public:
  Timeline(const Program& program, const Links& links, StepOutcome outcome, const std::map<int, double>& slow_stages,
           std::span<StageLog> logs = {})
      : program_(program),
        framework_(program.framework),
        outcome_(outcome),
        cursors_(program.stages.size()),
        logs_(logs) {
    costs_.reserve(program.slowest.size());
    for (const Bindings& bindings : program.slowest) costs_.emplace_back(program, links, bindings);
    clocks_.reserve(stages());
    for (int stage = 0; stage < stages(); ++stage) {
      clocks_.emplace_back(program, slow_stages.contains(stage) ? slow_stages.at(stage) : 1,
                           logs.empty() ? nullptr : &logs[stage]);
    }
  }

  StepTime run() && {
    run_passes();
    // The update opens with a sum over all cards, and the next step cannot end before the last stage has updated.
    synchronise();
    for (int stage = 0; stage < stages(); ++stage) {
      const std::vector<Action>& actions = program_.stages[stage].step;
      for (std::size_t i = cursors_[stage].action; i < actions.size(); ++i) {
        if (outcome_.admits(actions[i].guard)) clocks_[stage].run(actions[i], costs_.front(), costs_.front());
      }
      wait_for_host(clocks_[stage], framework_.step_host_s);
    }
    synchronise();
    StepTime time;
    for (CardClock& clock : clocks_) {
      clock.settle_log();
      time.stages.push_back(clock.parts());
    }
    time.parts = time.stages[time.busiest_stage()];
    time.step_s = total_seconds(time.parts);
    return time;
  }

 private:
  /// What a stage's send or receive needs each time.
  struct Channel {
    int routine = 0;
    const Op* op = nullptr;
    Inbox* inbox = nullptr;
    std::vector<double> send_s;  ///< for each of the costs
  };

  struct Cursor {
    std::size_t action = 0;
    std::vector<Channel> channels;
  };

  const Channel& channel_of(int stage, const Action& action) {
    std::vector<Channel>& channels = cursors_[stage].channels;
    const auto known = std::ranges::find(channels, action.routine, &Channel::routine);
    return known != channels.end() ? *known : channels.emplace_back(open_channel(stage, action));
  }

  Channel open_channel(int stage, const Action& action) {
    const Op& op = program_.message_of(action);
    const int peer = peer_stage(op, stage);
    if (action.kind == ActionKind::receive) return {action.routine, &op, &inboxes_[{peer, stage, op.inverse}]};
    Channel channel{action.routine, &op, &inboxes_[{stage, peer, op.inverse}]};
    for (OpCosts& costs : costs_) channel.send_s.push_back(costs.send_seconds(op, stage));
    return channel;
  }

  [[nodiscard]] std::size_t turn_of(int micro_batch) const {
    return costs_.size() == 1 ? 0 : micro_batch % costs_.size();
  }

  [[nodiscard]] int stages() const { return static_cast<int>(cursors_.size()); }

  void run_passes() {
    for (int waiting = stages(); waiting > 0;) {
      bool moved = false;
      waiting = 0;
      for (int stage = 0; stage < stages(); ++stage) {
        const std::vector<Action>& actions = program_.stages[stage].step;
        std::size_t& next = cursors_[stage].action;
        for (; actions[next].kind != ActionKind::update && try_action(stage, actions[next]); ++next) {
          moved = true;
          if (next % kActionsBetweenPolls == 0) poll_watch();
        }
        waiting += actions[next].kind == ActionKind::update ? 0 : 1;
      }
      ensure(moved, "the pipeline's stages wait for each other");
    }
  }

  /// False if it needs a message that has not been sent.
  bool try_action(int stage, const Action& action) {
    CardClock& clock = clocks_[stage];
    const std::size_t turn = turn_of(action.micro_batch);
    OpCosts& costs = costs_[turn];
    if (action.kind != ActionKind::send && action.kind != ActionKind::receive) {
      if (action.kind == ActionKind::forward) {
        const int64_t images = stage == 0 && program_.has_tower ? program_.slowest[turn].images : 0;
        const double host_s = framework_.micro_batch_host_s + framework_.image_host_s * static_cast<double>(images);
        wait_for_host(clock, host_s / program_.chunks_per_stage);
      }
      clock.run(action, costs, costs_[turn_of(action.partner.value_or(action.micro_batch))]);
      return true;
    }
    const Channel& channel = channel_of(stage, action);
    Inbox& inbox = *channel.inbox;
    if (action.kind == ActionKind::send) {
      const double start_s = std::max(inbox.free_s, clock.now_s());
      inbox.free_s = start_s + channel.send_s[turn];
      inbox.messages.push_back({clock.now_s(), {stage, action.micro_batch, channel.op, start_s, inbox.free_s}});
      if (framework_.blocking_sends && program_.chunks_per_stage == 1) {
        clock.idle_until(inbox.free_s, &StepParts::exposed_comm_s);
      }
      return true;
    }
    std::deque<Message>& messages = inbox.messages;
    if (messages.empty()) return false;
    clock.idle_until(messages.front().sent_s, &StepParts::bubble_s);
    clock.idle_until(messages.front().arrival.end_s, &StepParts::exposed_comm_s);
    if (!logs_.empty()) logs_[stage].arrivals.emplace_back(messages.front().arrival).taken_s = clock.now_s();
    messages.pop_front();
    clock.run(action, costs, costs);
    return true;
  }

  static void wait_for_host(CardClock& clock, double seconds) {
    clock.idle_until(clock.now_s() + seconds, &StepParts::host_s);
  }

  void synchronise() {
    const double latest_s = std::ranges::max_element(clocks_, {}, &CardClock::now_s)->now_s();
    for (CardClock& clock : clocks_) clock.idle_until(latest_s, &StepParts::bubble_s);
  }

  const Program& program_;
  const FrameworkTime& framework_;
  std::vector<OpCosts> costs_;  ///< that the micro-batches take in turn
  StepOutcome outcome_;
  std::vector<Cursor> cursors_;
  std::span<StageLog> logs_;
  std::vector<CardClock> clocks_;
  std::map<std::tuple<int, int, bool>, Inbox> inboxes_;  ///< by sender, receiver, and whether they carry gradients
};

}  // namespace

StepTime time_step(const Program& program, const Links& links, StepOutcome outcome,
                   const std::map<int, double>& slow_stages) {
  return Timeline(program, links, outcome, slow_stages).run();
}

StepTime log_step(const Program& program, const Links& links, std::vector<StageLog>& logs) {
  return Timeline(program, links, {}, {}, logs).run();
}

}  // namespace shardlab
