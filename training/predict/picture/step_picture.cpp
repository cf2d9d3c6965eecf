#include "training/predict/picture/step_picture.h"

#include <fmt/core.h>

#include <algorithm>

#include "training/predict/picture/bins.h"
#include "training/predict/time/timeline.h"

namespace shardlab {
namespace {

// Over all stages.
constexpr int64_t kMostOps = 30'000;
constexpr std::size_t kMostPasses = 6'000;
constexpr int kMostBins = 4'000;

Activity activity_of(const StageLog::Stretch& stretch) {
  if (stretch.part == &StepParts::exposed_comm_s) return Activity::exposed_comm;
  if (stretch.part == &StepParts::bubble_s) return Activity::bubble;
  if (stretch.part == &StepParts::host_s) return Activity::host;
  constexpr std::array kByPhase = {Activity::forward, Activity::recompute, Activity::backward,
                                   Activity::weight_gradient, Activity::update};
  return kByPhase.at(static_cast<std::size_t>(stretch.op->phase));
}

Slice slice_of(const StageLog::ActionSpan& span) {
  const auto pass = [&](Activity activity) {
    return Slice{span.start_s, span.end_s, activity, fmt::format("{} {}", name_of(activity), span.action->micro_batch)};
  };
  switch (span.action->kind) {
    case ActionKind::forward: return pass(Activity::forward);
    case ActionKind::recompute: return pass(Activity::recompute);
    case ActionKind::backward: return pass(Activity::backward);
    case ActionKind::weight_gradient: return pass(Activity::weight_gradient);
    case ActionKind::update: return {span.start_s, span.end_s, Activity::update, "update"};
    case ActionKind::reduce: return {span.start_s, span.end_s, Activity::exposed_comm, "gradient reduction"};
    case ActionKind::set_up:
    case ActionKind::send:
    case ActionKind::receive: break;  // of these, only a receive takes time
  }
  return {span.start_s, span.end_s, Activity::exposed_comm, "receive"};
}

std::string name_of_stream(const Op& op) {
  if (op.stream == Stream::communication) return fmt::format("{} group", name_of(op.group));
  if (op.stream == Stream::host) return "host CPU";
  return op.stream == Stream::to_host ? "copies to the host" : "copies to the card";
}

Detail detail_of(const Program& program, int64_t micro_batches) {
  int64_t ops = 0;
  for (const Stage& stage : program.stages) {
    for_each_op(program, stage, [&](const Op& /*op*/, int64_t times) { ops += times; });
  }
  if (ops <= kMostOps) return Detail::every_pass;
  return 2 * ops / micro_batches <= kMostOps ? Detail::first_and_last : Detail::update_only;
}

/// Turns one stage's log into its tracks.
class StageTracks {
 public:
  StageTracks(const Program& program, int stage, const StageLog& log) : program_(program), stage_(stage), log_(log) {}

  [[nodiscard]] Track passes() const {
    std::vector<Slice> slices;
    for (const StageLog::ActionSpan& span : log_.spans) {
      if (span.end_s > span.start_s) add_slices(span, slices);
    }
    for (const StageLog::Stretch& wait : log_.waits) {
      slices.push_back({wait.start_s, wait.end_s, activity_of(wait), std::string(name_of(activity_of(wait)))});
    }
    std::ranges::sort(slices, {}, &Slice::start_s);
    const auto kept = static_cast<std::ptrdiff_t>(std::max<std::size_t>(8, kMostPasses / program_.stages.size() / 2));
    if (std::ssize(slices) <= 3 * kept) return {"passes", slices};
    const auto first = slices.begin() + kept;
    const auto end = slices.end() - kept;
    const auto folded = std::count_if(first, end, [](const Slice& slice) { return slice.activity < Activity::update; });
    *first = {first->start_s, end->start_s, Activity::folded, fmt::format("{} more passes, and their waits", folded)};
    slices.erase(first + 1, end);
    return {"passes", slices};
  }

  [[nodiscard]] std::vector<Track> streams() const {
    std::vector<Track> tracks = {{"compute"}};
    for (const StageLog::Stretch& stretch : log_.details) {
      const Activity activity = activity_of(stretch);
      const std::string_view name = activity <= Activity::update ? name_of(stretch.op->kind) : name_of(activity);
      tracks[0].slices.push_back({stretch.start_s, stretch.end_s, activity, std::string(name), place_of(stretch.call)});
    }
    for (const StageLog::ActionSpan& span : log_.spans) {
      if (!span.is_detailed) continue;
      for (const SideStreams::Ticket ticket : span.tasks) {
        const StageLog::Task& task = log_.tasks[ticket];
        if (task.end_s <= task.start_s) continue;
        const std::string stream = name_of_stream(*task.op);
        const auto found = std::ranges::find(tracks, stream, &Track::name);
        Track& track = found == tracks.end() ? tracks.emplace_back(Track{stream}) : *found;
        track.slices.push_back(
            {task.start_s, task.end_s, Activity::transfer, std::string(name_of(task.op->kind)), place_of(task.call)});
      }
    }
    return tracks;
  }

  [[nodiscard]] Window first_pass() const {
    const auto first = std::ranges::find(log_.spans, ActionKind::forward, kind_of);
    return {first->start_s, first->end_s};
  }

  [[nodiscard]] Window last_pass() const {
    const auto last = std::ranges::find_if(
        log_.spans.rbegin(), log_.spans.rend(),
        [](ActionKind kind) { return kind == ActionKind::backward || kind == ActionKind::weight_gradient; }, kind_of);
    const auto update = std::ranges::find(log_.spans, ActionKind::update, kind_of);
    return {last == log_.spans.rend() ? 0 : last->start_s, std::prev(update)->end_s};
  }

  [[nodiscard]] Window update() const {
    return {std::ranges::find(log_.spans, ActionKind::update, kind_of)->start_s, log_.spans.back().end_s};
  }

  void add_link_load(const Bins& bins, std::vector<PerLinkClass<double>>& load) const {
    for (const StageLog::ActionSpan& span : log_.spans) {
      const StageLog::ActionSpan& timed = log_.spans[span.like];
      const double shift_s = span.start_s - timed.start_s;
      for (const SideStreams::Ticket ticket : timed.tasks) {
        const StageLog::Task& task = log_.tasks[ticket];
        bins.for_each(task.start_s + shift_s, task.end_s + shift_s, [&](int bin, double covered) {
          for (std::size_t link = 0; link < kLinkClasses && covered > 0; ++link) {
            load[bin][link] += covered * task.busy_s[link] / (task.end_s - task.start_s);
          }
        });
      }
    }
  }

 private:
  static ActionKind kind_of(const StageLog::ActionSpan& span) { return span.action->kind; }

  /// Two interleaved passes are drawn one after the other, each as long as its turns are.
  void add_slices(const StageLog::ActionSpan& span, std::vector<Slice>& slices) const {
    const Action& action = *span.action;
    Slice own = slice_of(span);
    if (action.partner) {
      const StageLog::ActionSpan& timed = log_.spans[span.like];
      double since_s = timed.start_s;
      for (auto end_s = timed.call_ends_s.begin(); const Call& call : program_.routines[action.routine]) {
        if (call.for_partner) own.start_s = std::min(own.end_s, own.start_s + *end_s - since_s);
        since_s = *end_s++;
      }
      own.name += fmt::format(", with backward {}", *action.partner);
      slices.push_back({span.start_s, own.start_s, Activity::backward,
                        fmt::format("backward {}, with forward {}", *action.partner, action.micro_batch)});
    }
    slices.push_back(std::move(own));
  }

  [[nodiscard]] std::string place_of(const Call& call) const {
    return program_.name_of_call(call, program_.stages[stage_]);
  }

  const Program& program_;
  int stage_;
  const StageLog& log_;
};

/// The first pass that starts at that time or later, unless folded ones may come before it.
const Slice* next_pass(const Track& passes, double time_s) {
  const auto found = std::ranges::find_if(passes.slices, [&](const Slice& slice) {
    return slice.activity == Activity::folded ? slice.end_s > time_s
                                              : slice.start_s >= time_s && slice.activity < Activity::update;
  });
  return found == passes.slices.end() || found->activity == Activity::folded ? nullptr : &*found;
}

void add_arrivals(const Topology& topology, const Bins& bins, int stage, const StageLog& log, StepPicture& picture) {
  for (const StageLog::Arrival& arrival : log.arrivals) {
    StagePicture& sender = picture.stages[arrival.from_stage];
    const auto link =
        static_cast<std::size_t>(topology.link_class(sender.first_card, picture.stages[stage].first_card));
    bins.for_each(arrival.start_s, arrival.end_s,
                  [&](int bin, double covered) { sender.link_load[bin][link] += covered; });
    if (const Slice* user = next_pass(picture.stages[stage].passes, arrival.taken_s)) {
      picture.deliveries.push_back({arrival.from_stage,
                                    stage,
                                    arrival.send->inverse,
                                    arrival.micro_batch,
                                    {arrival.start_s, arrival.end_s},
                                    user->start_s});
    }
  }
}

}  // namespace

std::string_view name_of(Activity activity) {
  constexpr std::array<std::string_view, 10> kNames = {"forward",         "recompute",
                                                       "backward",        "weight gradients",
                                                       "update",          "exposed communication",
                                                       "pipeline bubble", "waiting for the host",
                                                       "transfer",        "folded passes"};
  return kNames.at(static_cast<std::size_t>(activity));
}

StepPicture picture_step(const Scenario& scenario, const Program& program) {
  const Links links(program, scenario.cluster);
  const int stages = static_cast<int>(program.stages.size());
  const auto micro_batches = static_cast<int>(scenario.micro_batches());
  StepPicture picture{.cards_per_stage = scenario.cluster.cards / stages, .detail = detail_of(program, micro_batches)};

  StageLog empty;
  if (picture.detail != Detail::update_only) empty.detailed_micro_batches = {0, micro_batches - 1};
  for (int each = 1; picture.detail == Detail::every_pass && each < micro_batches; ++each)
    empty.detailed_micro_batches.insert(each);
  std::vector<StageLog> logs(stages, empty);
  const StepTime time = log_step(program, links, logs);
  picture.step_s = time.step_s;
  picture.busiest_stage = time.busiest_stage();

  const Bins bins{time.step_s, std::clamp(kMostBins / stages, 8, 500)};
  StepMemory memory = follow_memory(program, scenario.cluster, logs, bins);
  picture.fullest_stage = memory.fullest_stage;
  picture.holders = std::move(memory.holders);
  for (int stage = 0; stage < stages; ++stage) {
    const StageTracks tracks(program, stage, logs[stage]);
    picture.stages.push_back({program.mesh.moved(0, Axis::pipeline, stage), time.stages[stage], tracks.passes(),
                              tracks.streams(), tracks.first_pass(), tracks.last_pass(), tracks.update(),
                              std::move(memory.stages[stage]), std::vector<PerLinkClass<double>>(bins.count)});
    tracks.add_link_load(bins, picture.stages.back().link_load);
  }
  for (int stage = 0; stage < stages; ++stage) add_arrivals(links.topology(), bins, stage, logs[stage], picture);
  picture.node = load_node(program, links, links.topology().node_of(picture.stages[picture.busiest_stage].first_card));
  return picture;
}

}  // namespace shardlab
