#include <fmt/core.h>

#include <boost/algorithm/string/replace.hpp>
#include <cmath>
#include <ranges>

#include "app/report/json/json_parts.h"
#include "core/units.h"

namespace shardlab::report {
namespace {

constexpr std::size_t kMostSteps = 2'000;  // a run's last steps are shown, and as many events
constexpr int kPassesThread = 1;
constexpr int kSendsThread = 100;  // and the next for gradients

/// Readers keep whole nanoseconds. Rounding both ends first keeps neighbours from overlapping.
int64_t nanoseconds(double seconds) { return std::llround(seconds * 1e9); }
double microseconds(int64_t time_ns) { return static_cast<double>(time_ns) / 1e3; }

/// Readers take a thread's number to be unique over all processes.
int tid_of(int pid, int thread) { return 1000 * pid + thread; }

Json thread_event(const char* phase, int pid, int thread, const Json& fields) {
  Json event = {{"ph", phase}, {"pid", pid}, {"tid", tid_of(pid, thread)}};
  event.update(fields);
  return event;
}

class Trace {
 public:
  void process(int pid, const std::string& name) {
    add({{"ph", "M"}, {"pid", pid}, {"name", "process_name"}, {"args", {{"name", name}}}});
    add({{"ph", "M"}, {"pid", pid}, {"name", "process_sort_index"}, {"args", {{"sort_index", pid}}}});
  }

  void thread(int pid, int tid, const std::string& name) {
    add(thread_event("M", pid, tid, {{"name", "thread_name"}, {"args", {{"name", name}}}}));
    add(thread_event("M", pid, tid, {{"name", "thread_sort_index"}, {"args", {{"sort_index", tid}}}}));
  }

  void slice(int pid, int tid, const Slice& slice) {
    const int64_t start_ns = nanoseconds(slice.start_s);
    const int64_t length_ns = nanoseconds(slice.end_s) - start_ns;
    if (length_ns <= 0) return;
    Json fields = {{"ts", microseconds(start_ns)},
                   {"dur", microseconds(length_ns)},
                   {"name", slice.name},
                   {"cat", name_of(slice.activity)}};
    if (!slice.place.empty()) fields["args"] = {{"in", slice.place}};
    add(thread_event("X", pid, tid, fields));
  }

  /// Each end is just inside the slice that it binds to.
  void flow(int from_pid, int from_tid, double from_s, int to_pid, double to_s) {
    const auto at = [id = ++flows_](double time_s) {
      return Json{{"ts", microseconds(nanoseconds(time_s) + 10)}, {"name", "send"}, {"cat", "pipeline"}, {"id", id}};
    };
    add(thread_event("s", from_pid, from_tid, at(from_s)));
    add(thread_event("f", to_pid, kPassesThread, at(to_s)));
    events_.back()["bp"] = "e";
  }

  void counter(int pid, const std::string& name, double time_s, const Json& values) {
    Json& last = counters_[{pid, name}];
    if (last != values)
      add({{"ph", "C"},
           {"pid", pid},
           {"ts", microseconds(nanoseconds(time_s))},
           {"name", name},
           {"args", last = values}});
  }

  void add(const Json& event) { events_.push_back(event); }

  /// One event a line, for editors and diff. A quote inside a string is escaped, so neither pattern matches there.
  [[nodiscard]] std::string text(const Json& about) const {
    const std::string line = json_text({{"traceEvents", events_}, {"displayTimeUnit", "ms"}, {"otherData", about}});
    return boost::replace_last_copy(boost::replace_all_copy(line, R"({"ph":)", "\n{\"ph\":"), R"(],"displayTimeUnit":)",
                                    "\n],\"displayTimeUnit\":") +
           "\n";
  }

 private:
  Json events_ = Json::array();
  std::map<std::pair<int, std::string>, Json> counters_;
  int flows_ = 0;
};

int pid_of(int stage) { return stage + 2; }

void add_counters(Trace& trace, const Scenario& scenario, const StepPicture& picture, int stage) {
  const StagePicture& own = picture.stages[stage];
  std::string card_links;
  for (const CardLinkSpec& link : scenario.cluster.card.card_links)
    card_links += (card_links.empty() ? "" : "/") + link.name;
  const std::array<std::string, kLinkClasses> links = {card_links.empty() ? "card link" : card_links, "PCIe",
                                                       scenario.cluster.card.network.name};
  for (std::size_t bin = 0; bin < own.link_load.size(); ++bin) {
    const double time_s = picture.step_s * static_cast<double>(bin) / static_cast<double>(own.link_load.size());
    const Occupancy& memory = own.memory.bins[bin];
    Json owned;
    for (std::size_t owner = 0; owner < kOwners; ++owner)
      owned[std::string(name_of(static_cast<shardlab::Owner>(owner)))] = memory.owned_bytes[owner];
    trace.counter(pid_of(stage), "HBM allocated (bytes)", time_s, owned);
    trace.counter(pid_of(stage), "HBM (bytes)", time_s, {{"reserved", memory.reserved_bytes}});
    for (std::size_t link = 0; link < kLinkClasses; ++link) {
      trace.counter(pid_of(stage), links[link] + " load (%)", time_s,
                    {{"busiest link", std::round(1000 * std::min(1.0, own.link_load[bin][link])) / 10}});
    }
  }
}

void add_run(Trace& trace, const RunResult& run) {
  constexpr int kPid = 1;
  trace.process(kPid, "the run");
  trace.thread(kPid, kPassesThread, "steps");
  const auto last = [](const auto& items) {
    return items | std::views::drop(items.size() - std::min(items.size(), kMostSteps));
  };
  for (const StepRecord& record : last(run.steps)) {
    trace.slice(kPid, kPassesThread,
                {record.ended_s - record.step_s, record.ended_s, Activity::update,
                 fmt::format("step {}{}", record.step, record.skipped ? ", skipped" : "")});
    if (std::isfinite(record.loss))
      trace.counter(kPid, run.miniature ? "loss of the miniature" : "loss", record.ended_s, {{"nats", record.loss}});
  }
  for (const Event& event : last(run.events)) {
    trace.add({{"ph", "i"},
               {"s", "p"},
               {"pid", kPid},
               {"tid", tid_of(kPid, kPassesThread)},
               {"ts", microseconds(nanoseconds(event.at_s))},
               {"name", event.kind},
               {"cat", "event"},
               {"args", event}});
  }
}

}  // namespace

std::string trace_json(const Scenario& scenario, const StepPicture& picture, const RunResult* run) {
  Trace trace;
  if (run != nullptr) add_run(trace, *run);
  for (int stage = 0; stage < std::ssize(picture.stages); ++stage) {
    const StagePicture& own = picture.stages[stage];
    const std::string others =
        picture.cards_per_stage > 1 ? fmt::format(" and {} like it", picture.cards_per_stage - 1) : "";
    trace.process(pid_of(stage),
                  fmt::format("{}card {}{}", picture.stages.size() > 1 ? fmt::format("stage {}: ", stage) : "",
                              own.first_card, others));
    int tid = kPassesThread;
    const auto add_track = [&](const Track& track) {
      trace.thread(pid_of(stage), tid, track.name);
      for (const Slice& slice : track.slices) trace.slice(pid_of(stage), tid, slice);
      ++tid;
    };
    add_track(own.passes);
    for (const Track& stream : own.streams) add_track(stream);
    add_counters(trace, scenario, picture, stage);
  }
  std::set<std::pair<int, int>> named;
  for (const Delivery& delivery : picture.deliveries) {
    const int pid = pid_of(delivery.from_stage);
    const int tid = kSendsThread + (delivery.carries_gradients ? 1 : 0);
    if (named.emplace(pid, tid).second)
      trace.thread(pid, tid, delivery.carries_gradients ? "gradients sent" : "activations sent");
    trace.slice(pid, tid,
                {delivery.crossing.start_s, delivery.crossing.end_s, Activity::transfer,
                 fmt::format("send {}", delivery.micro_batch)});
    trace.flow(pid, tid, delivery.crossing.start_s, pid_of(delivery.to_stage), delivery.used_s);
  }
  const char* detail = std::array{"every pass", "the first and last micro-batch, and the update", "the update"}.at(
      static_cast<std::size_t>(picture.detail));
  return trace.text({{"source", "shardlab: the times and bytes are emulated, and of one step with no fault"},
                     {"model", scenario.model.name},
                     {"card", scenario.cluster.card.name},
                     {"cards", scenario.cluster.cards},
                     {"ops shown for", detail}});
}

}  // namespace shardlab::report
