#include <cmath>
#include <set>

#include "core/lists.h"
#include "scenario/keys/keys.h"
#include "tests/campaign/checks.h"
#include "tests/campaign/fresh_memory.h"
#include "training/checkpoint/card_files.h"
#include "training/checkpoint/run_folder.h"

namespace shardlab::campaign {
namespace {

namespace fs = std::filesystem;

void count_coverage(Tally& tally, const Scenario& job, const Leg& whole) {
  ++tally["ended " + whole.status];
  std::set<std::string> kinds;
  for (const Line& line : whole.lines) kinds.insert(line.kind);
  for (const std::string_view fault : kFaultNames)
    tally[fmt::format("fault {}", fault)] += kinds.count(std::string(fault));
  for (const std::string_view name : kPolicyNames)
    tally[fmt::format("policy {}", name)] += kinds.count(std::string(name));
  ++tally["family " + (job.model.family.empty() ? job.model.arch.name : job.model.family)];
  for (const KeyName key : KeyPatterns("plan.tp plan.cp plan.pp plan.ep plan.zero plan.schedule train.objective "
                                       "train.optimizer train.lora.quantize precision.dtype precision.gemm")
                               .keys()) {
    if (const std::string value = key_at(key).field.show(job); !value.empty()) ++tally[key + " " + value];
  }
}

void expect_finite_last_checkpoint(const fs::path& dir, int steps) {
  const fs::path folder = checkpoint::step_folder(dir, steps);
  const checkpoint::Manifest manifest = checkpoint::read_manifest(folder);
  checkpoint::require_sound_layout(folder, manifest);
  for (const auto& [name, parameter] : read_state(folder, manifest, checkpoint::needs_everything).parameters) {
    expect(std::ranges::all_of(parameter.weights, [](float weight) { return std::isfinite(weight); }),
           "the run completed, and {} is not finite", name);
  }
}

/// True if every policy that acted keeps the arithmetic, and no step that stands met a fault in its values.
bool promises_fault_free_weights(const std::vector<Line>& lines) {
  const std::set<std::string> exact = {"empty_cache", "expandable_segments", "restart", "rollback"};
  const std::set<std::string> of_values = {"nan_gradient", "inf_activation", "bit_flip",
                                           "bad_batch",    "lr_spike",       "outlier"};
  const std::set<std::string> unfinished = {"out_of_memory", "hung", "lost_card"};
  std::set<int> tainted_steps;
  bool is_tainted = false;
  for (const Line& line : lines) {
    if (std::ranges::count(kPolicyNames, line.kind) > 0 && !exact.contains(line.kind)) return false;
    is_tainted |= of_values.contains(line.kind);
    if (line.kind == "step") tainted_steps.erase(line.step);
    if (line.kind == "step" && is_tainted) tainted_steps.insert(line.step);
    if (line.kind == "step" || unfinished.contains(line.kind)) is_tainted = false;
  }
  return tainted_steps.empty();
}

class SeedCheck {
 public:
  SeedCheck(Bench& bench, std::uint64_t seed) : bench_(bench), job_(draw_job(seed)), dice_(seed, "breaks") {}

  void run() {
    fill_fresh_memory_with(0);
    whole_ = run_leg(bench_, job_.all(), {.dir = bench_.scratch / "whole", .is_observed = dice_.percent(5)});
    count_coverage(bench_.tally, scenario_, whole_);
    fill_fresh_memory_with(kNanBytes);
    check_legs();
    Leg last = whole_;
    if (whole_.status != "completed") {
      last = run_leg(bench_, job_.all(), {bench_.scratch / "whole", true, fits_ranks(scenario_)});
      last.lines = chained(whole_.lines, last.lines);
      ++bench_.tally["resumed after a failure"];
    }
    if (last.status != "completed") return;
    bench_.on_rank_zero([&] { expect_finite_last_checkpoint(bench_.scratch / "whole", scenario_.train.steps); });
    check_fault_free(last);
    if (dice_.percent(15)) check_other_plan(last);
  }

 private:
  [[nodiscard]] bool fits_ranks(const Scenario& job) const { return bench_.processes.count() <= job.cluster.cards; }

  /// Each leg must report what the unbroken run did, from the checkpoint that it finds.
  void check_legs() {
    std::size_t done = 0;
    const int breaks = dice_.pick({1, 1, 1, 2});
    for (int index = 0; index <= breaks; ++index) {
      LegOptions options{bench_.scratch / "legs", index > 0, fits_ranks(scenario_)};
      if (index < breaks && dice_.percent(30)) {
        options.crash_after_lines = 1 + dice_.below(whole_.lines.size() - done + 1);
      } else if (index < breaks) {
        options.stop_after_steps = 1 + dice_.below(scenario_.train.steps - 1);
      }
      const Leg leg = run_leg(bench_, job_.all(), options);
      expect_lines_from(done, leg, index);
      if (leg.was_stopped || leg.status == "crashed") {
        ++bench_.tally[leg.was_stopped ? "stopped and resumed" : "crashed and resumed"];
        done += leg.lines_when_saved;
        continue;
      }
      expect(done + leg.lines.size() == whole_.lines.size(), "leg {} ends before the unbroken run does", index + 1);
      expect(leg.status == whole_.status && leg.digest == whole_.digest,
             "the legs end {} on {}, and the unbroken run {} on {}", leg.status, leg.digest, whole_.status,
             whole_.digest);
      break;
    }
    if (bench_.processes.count() > 1 && fits_ranks(scenario_)) ++bench_.tally["replayed on other ranks"];
  }

  void expect_lines_from(std::size_t first, const Leg& leg, int index) const {
    for (std::size_t at = 0; at < leg.lines.size(); ++at) {
      const Line expected = first + at < whole_.lines.size() ? whole_.lines[first + at] : Line{0, "its end"};
      expect(leg.lines[at] == expected, "leg {}, from step {}, has\n    {}\n  where the unbroken run has\n    {}",
             index + 1, leg.resumed_step, leg.lines[at].shown(), expected.shown());
    }
  }

  void check_fault_free(const Leg& last) {
    const auto is_fault = [](const Line& line) { return std::ranges::count(kFaultNames, line.kind) > 0; };
    if (std::ranges::none_of(last.lines, is_fault) || !promises_fault_free_weights(last.lines)) return;
    const Leg healthy = run_leg(bench_, job_.training + job_.plan + Settings{"recovery.detect=false"}, {});
    expect(healthy.digest == last.digest, "the run ends on {}, and the fault-free one on {}", last.digest,
           healthy.digest);
    ++bench_.tally["held to the fault-free digest"];
  }

  /// The weights come back the same. A step from there is the same whether each rank reads its part or one reads all.
  void check_other_plan(const Leg& last) {
    const Settings job = job_.training + draw_plan(dice_, job_.training) + Settings{"checkpoint.keep=9"};
    LegOptions options{bench_.scratch / "whole", true, fits_ranks(scenario_of(job))};
    const Leg loaded = run_leg(bench_, job, options);
    expect(loaded.digest == last.digest, "under{} the last checkpoint loads as {}, and was saved as {}",
           testing::describe(job), loaded.digest, last.digest);
    ++bench_.tally["resumed under another plan"];
    if (bench_.processes.count() == 1 || !options.on_every_rank) return;
    const int next = scenario_.train.steps + 1;
    const Settings further = job + Settings{fmt::format("train.steps={}", next), "train.lr_schedule=constant"};
    const Leg spread = run_leg(bench_, further, options);
    bench_.on_rank_zero([&] { fs::remove_all(checkpoint::step_folder(options.dir, next)); });
    options.on_every_rank = false;
    const Leg alone = run_leg(bench_, further, options);
    expect(spread.lines == alone.lines && spread.digest == alone.digest, "under{} the next step depends on the ranks",
           testing::describe(job));
  }

  Bench& bench_;
  DrawnJob job_;
  Scenario scenario_ = scenario_of(job_.all());
  Dice dice_;
  Leg whole_;
};

}  // namespace

void check_runs(Bench& bench, std::uint64_t seed) { SeedCheck(bench, seed).run(); }

}  // namespace shardlab::campaign
