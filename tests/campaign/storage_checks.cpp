#include <nlohmann/json.hpp>

#include "tests/campaign/checks.h"
#include "training/checkpoint/run_folder.h"

namespace shardlab::campaign {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PlannedFault, fault, call, bit)

namespace {

/// The leg under test resumes after so many steps, unless it is the run's first.
constexpr int kStepsBefore = 3;
constexpr int kStepsUnderTest = 3;

bool is_silent(StorageFault fault) { return fault == StorageFault::short_write || fault == StorageFault::flipped_bit; }

class StorageSweep {
 public:
  StorageSweep(Bench& bench, std::uint64_t seed)
      : bench_(bench), job_(storage_job(seed)), dice_(seed, "storage"), starts_afresh_(seed % 4 == 3) {}

  void run() {
    if (bench_.processes.count() > scenario_of(job_).cluster.cards) return;
    whole_ = run_leg(bench_, job_, {});
    if (whole_.status != "completed") return;
    if (!starts_afresh_) {
      before_ = run_leg(bench_, job_, {.dir = bench_.scratch / "before", .stop_after_steps = kStepsBefore});
      if (before_.status != "stopped") return;
    }
    for (; faulty_rank_ < bench_.processes.count(); ++faulty_rank_) sweep_rank();
    ++bench_.tally["jobs swept"];
  }

 private:
  void sweep_rank() {
    healthy_ = run_under(std::nullopt);
    expect(healthy_.error.empty(), "with no fault: {}", healthy_.error);
    const std::vector<StorageCall> calls = calls_;
    const nlohmann::json own = faults_for(calls);
    const std::vector<PlannedFault> faults = nlohmann::json::parse(bench_.processes.share(own.dump())[faulty_rank_]);
    expect(!faults.empty(), "no call was seen, so the C library's functions have other names here");
    for (const PlannedFault& fault : faults) {
      const std::string_view name = kStorageFaultNames.at(static_cast<std::size_t>(fault.fault));
      try {
        check(fault);
      } catch (const Violation& violation) {
        const std::string call = fault.call < calls.size()
                                     ? fmt::format("{} of {}", calls[fault.call].function, calls[fault.call].file)
                                     : "";
        throw Violation(fmt::format("after {} at call {} of rank {}, {}: {}", name, fault.call, faulty_rank_,
                                    bench_.processes.share(call)[faulty_rank_], violation.what()));
      }
      ++bench_.tally[fmt::format("fault {}", name)];
    }
  }

  std::vector<PlannedFault> faults_for(const std::vector<StorageCall>& calls) {
    std::vector<PlannedFault> faults;
    for (std::size_t call = 0; call < calls.size(); ++call) {
      for (std::size_t index = 0; index < kStorageFaultNames.size(); ++index) {
        const auto fault = static_cast<StorageFault>(index);
        if (calls[call].can_suffer(fault)) faults.push_back({fault, call, dice_.bits()});
      }
    }
    return faults;
  }

  Leg run_under(const std::optional<PlannedFault>& fault) {
    bench_.on_rank_zero([&] {
      std::filesystem::remove_all(dir_);
      if (!starts_afresh_) copy(bench_.scratch / "before", dir_, std::filesystem::copy_options::recursive);
    });
    std::shared_ptr<StorageWatch> watch;
    const auto start_watching = [&] {
      if (bench_.processes.rank() == faulty_rank_) watch = std::make_shared<StorageWatch>(dir_, fault);
      return watch;
    };
    // So that the resume has a key to take from the checkpoint.
    Settings job = job_;
    if (!starts_afresh_)
      std::erase_if(job, [](const std::string& setting) { return setting.starts_with("train.lr="); });
    Leg leg = run_leg(bench_, job,
                      {.dir = dir_,
                       .resume = !starts_afresh_,
                       .on_every_rank = true,
                       .stop_after_steps = starts_afresh_ ? kStepsBefore : kStepsUnderTest,
                       .watch = start_watching});
    calls_ = watch ? watch->calls : std::vector<StorageCall>();
    return leg;
  }

  void check(const PlannedFault& fault) {
    const Leg leg = run_under(fault);
    const bool lost_rollback = leg.has_note("no rollback returns to it");
    if (leg.status == "error") {
      expect(fault.fault != StorageFault::short_count, "a call that was only short ended the run: {}", leg.error);
      expect(leg.error.find(dir_.string()) != std::string::npos, "the error names no file: {}", leg.error);
      ++bench_.tally["ended with an error"];
    } else if (!leg.has_note("is damaged")) {
      expect(leg.lines == healthy_.lines && leg.digest == healthy_.digest, "the leg ends {} on {}, and not on {}",
             leg.status, leg.digest, healthy_.digest);
    }
    expect(is_silent(fault.fault) || !leg.has_note("is damaged"), "a sound checkpoint was taken for a damaged one");

    const Leg rest =
        run_leg(bench_, job_, {.dir = dir_, .resume = true, .on_every_rank = true, .watch = [] { return nullptr; }});
    const bool falls_back = rest.has_note("is damaged") || rest.status == "error";
    expect(is_silent(fault.fault) || !falls_back, "the resume finds damage: {} {}", rest.error,
           fmt::join(rest.notes, "; "));
    if (rest.status == "error") {
      bench_.on_rank_zero(
          [&] { expect(checkpoint::saved_steps(dir_).size() == 1, "the resume fails: {}", rest.error); });
      ++bench_.tally["refused the only checkpoint, which was damaged"];
      return;
    }
    // A rollback takes the place of checkpoints, whether or not the next one can be saved.
    const bool went_back = std::ranges::any_of(std::array{"rollback", "rollback_skip_data"}, [&](const char* kind) {
      return leg.has_line(kind) || before_.has_line(kind);
    });
    const int saved_step = leg.saved_step > 0 ? leg.saved_step : before_.saved_step;
    expect(falls_back || leg.has_note("is damaged") || went_back || rest.resumed_step >= saved_step,
           "step {} was saved, and the resume starts from step {}", saved_step, rest.resumed_step);
    if (falls_back || leg.has_note("is damaged")) ++bench_.tally["damage found, and an older checkpoint used"];
    if (lost_rollback || rest.has_note("no rollback returns to it")) {
      ++bench_.tally["a rollback passed over a damaged checkpoint"];
      return;
    }
    expect(rest.status == "completed" && rest.digest == whole_.digest,
           "the resume ends {} on {}, and the unbroken run on {}", rest.status, rest.digest, whole_.digest);
  }

  Bench& bench_;
  Settings job_;
  Dice dice_;
  int faulty_rank_ = 0;
  bool starts_afresh_;
  std::filesystem::path dir_ = bench_.scratch / "faulty";
  Leg whole_;
  Leg before_;
  Leg healthy_;                     ///< the leg under test, with no fault
  std::vector<StorageCall> calls_;  ///< of the last leg under test, in the faulty rank
};

}  // namespace

Settings storage_job(std::uint64_t seed) {
  const Settings saving = {"checkpoint.every=2", "checkpoint.keep=2"};
  // A step is left for the last resume, so that wrong moments would show in its weights.
  if (seed > 0) return draw_job(seed).all() + saving + Settings{"train.steps=7"};
  // It rolls back to a checkpoint on the disk, saves twice, and prunes.
  return saving + Settings{"model={arch: llama, layers: 1, hidden: 4, ffn: 4, heads: 1, vocab: 5}",
                           "train={steps: 6, seq: 2, global_batch: 2, freeze: [embedding, layers 0-0]}",
                           "train.lr=0.01",
                           "cluster.cards=2",
                           "plan={framework: generic, zero: 1}",
                           "faults={kind: hang, step: 4, card: 1}",
                           "recovery={on_hang: restart, detect: false}"};
}

void check_storage(Bench& bench, std::uint64_t seed) { StorageSweep(bench, seed).run(); }

}  // namespace shardlab::campaign
