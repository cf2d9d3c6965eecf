#include "training/checkpoint/checkpoint_store.h"

#include <fmt/format.h>

#include <utility>

#include "core/errors.h"
#include "io/document.h"
#include "training/checkpoint/card_files.h"
#include "training/checkpoint/run_folder.h"
#include "training/checkpoint/run_identity.h"
#include "training/checkpoint/saved_keys.h"
#include "training/checkpoint/together.h"

namespace shardlab {

namespace fs = std::filesystem;
using namespace checkpoint;

/// Rank 0 alone changes names in the directory. Every process writes its own cards' files, and reads all.
class CheckpointStore::Directory {
 public:
  Directory(const Scenario& scenario, Processes& processes, bool resume)
      : scenario_(scenario),
        processes_(processes),
        dir_(scenario.checkpoint.dir),
        shown_dir_(printable(dir_.string())),
        identity_(identity_of(scenario)),
        keys_(keys_to_save(scenario)) {
    on_rank_zero("cannot open " + shown_dir_, [&] { open(resume); });
    require_shared_folder();
  }

  std::optional<LoadedCheckpoint> load_latest(std::vector<std::string>& notes) {
    const std::string context = "cannot read " + shown_dir_;
    const std::vector<int> steps = nlohmann::json::parse(
        together(processes_, context, [&] { return folder_ ? nlohmann::json(saved_steps(dir_)).dump() : ""; }).front());
    if (steps.empty()) {
      notes.push_back(fmt::format("{} holds no checkpoint, so the run starts from step 1", shown_dir_));
      return std::nullopt;
    }
    std::vector<std::string> damage;
    for (const int step : steps) {
      try {
        LoadedCheckpoint loaded = load(step, notes);
        on_rank_zero(context, [&] {
          for (const int newer : std::span(steps).first(damage.size())) folder_->set_aside(newer);
        });
        for (const std::string& cause : damage) {
          notes.push_back(fmt::format("{}; it is set aside, and step {} is used", cause, step));
        }
        return loaded;
      } catch (const Damaged& error) {
        damage.push_back(fmt::format("checkpoint {} is damaged: {}", step_folder("", step).string(), error.what()));
      }
    }
    refuse("{} holds no sound checkpoint: {}. Restore one, or choose another checkpoint.dir to start again", shown_dir_,
           fmt::join(damage, "; "));
  }

  void save(const Snapshot& snapshot, const std::optional<MiniatureSize>& miniature) {
    const int step = snapshot.progress.step;
    const std::string context =
        fmt::format("cannot save step {} in {}, whose earlier checkpoints are kept", step, shown_dir_);
    const fs::path draft = begin_draft(context);
    try {
      const Scenario trained = miniature ? miniature_of(scenario_, *miniature) : scenario_;
      Manifest manifest = describe(trained, snapshot.progress, miniature);
      for (const std::string& files :
           together(processes_, context, [&] { return pack(write_card_files(draft, snapshot)); })) {
        std::ranges::move(unpack(files), std::back_inserter(manifest.files));
      }
      std::ranges::sort(manifest.files, {}, &CardFile::card);
      on_rank_zero(context, [&] {
        if (!base_) base_.emplace(base_model_of(trained));
        manifest.base = *base_;
        write_index(draft, manifest.files);
        write_manifest(draft, manifest);
        folder_->commit(draft, step);
      });
      has_grown_ = true;
    } catch (const std::runtime_error&) {
      std::error_code ignored;  // the first error is the one to report, and the next run clears up too
      if (folder_) fs::remove_all(draft, ignored);
      throw;
    }
  }

  void prune() {
    if (!std::exchange(has_grown_, false) || !keys_.contains(kKeep)) return;
    on_rank_zero("cannot remove an old checkpoint from " + shown_dir_, [&] { folder_->keep_last(keys_.at(kKeep)); });
  }

 private:
  static constexpr const char* kKeep = "checkpoint.keep";

  void on_rank_zero(const std::string& context, const std::function<void()>& work) {
    together(processes_, context, [&] {
      if (processes_.rank() == 0) work();
      return std::string();
    });
  }

  void open(bool resume) {
    try {
      folder_.emplace(dir_);
    } catch (const fs::filesystem_error& error) {
      if (error.code() == std::errc::no_space_on_device) throw;
      refuse("checkpoint.dir {} cannot be used: {}", shown_dir_, error.code().message());
    }
    if (is_checkpoint(dir_)) {
      refuse("checkpoint.dir {} is itself a checkpoint; name the directory that holds it", shown_dir_);
    }
    const std::vector<int> steps = saved_steps(dir_);
    if (!resume && !steps.empty()) {
      refuse("{} already holds a run, saved at step {}; continue it with --resume, or choose another checkpoint.dir",
             shown_dir_, steps.front());
    }
    for (const int step : steps) {
      try {
        require_same_run(step_folder(dir_, step), read_manifest(step_folder(dir_, step)), identity_);
      } catch (const Damaged&) {
        continue;  // load_latest names it
      }
    }
  }

  fs::path begin_draft(const std::string& context) {
    return dir_ / together(processes_, context, [&] {
                    return folder_ ? folder_->begin_draft().filename().string() : "";
                  }).front();
  }

  /// Found out now, and not at the first checkpoint.
  void require_shared_folder() {
    if (processes_.count() == 1) return;
    const std::string context = "cannot write in " + shown_dir_;
    const fs::path probe = begin_draft(context);
    together(processes_, context, [&] {
      if (fs::exists(probe)) return std::string();
      refuse("rank {} does not see the {} of rank 0; put checkpoint.dir on a file system that all hosts share",
             processes_.rank(), shown_dir_);
    });
    on_rank_zero(context, [&] { folder_->clear_up(); });
  }

  [[nodiscard]] Manifest describe(const Scenario& trained, const Progress& progress,
                                  const std::optional<MiniatureSize>& miniature) const {
    return {.run = identity_,
            .settings = settings_of(scenario_),
            .keys = keys_,
            .trained = trained.model,
            .trained_seq = trained.train.seq,
            .miniature = miniature,
            .lora = trained.train.lora,
            .progress = progress};
  }

  LoadedCheckpoint load(int step, std::vector<std::string>& notes) {
    const fs::path folder = step_folder(dir_, step);
    Manifest manifest;
    WholeState state;
    together(processes_, "cannot read " + printable(folder.string()), [&] {
      manifest = read_manifest(folder);
      if (manifest.progress.step != step) throw Damaged(fmt::format("it holds step {}", manifest.progress.step));
      require_same_base(folder, manifest, scenario_.model);
      state = read_card_files(folder, manifest);
      return std::string();
    });
    if (step > scenario_.train.steps) {
      refuse("{} holds step {}, which is past train.steps, {}; raise train.steps to go on", shown_dir_, step,
             scenario_.train.steps);
    }
    if (manifest.miniature && !scenario_.train.allow_miniature) {
      refuse("{} holds a miniature, and train.miniature is off; set it to auto, or choose another checkpoint.dir",
             shown_dir_);
    }
    const std::vector<std::string> changes = differences(manifest.settings, settings_of(scenario_));
    if (!changes.empty()) notes.push_back(fmt::format("since the checkpoint, {}", fmt::join(changes, ", ")));
    if (is_left_unset(scenario_, kKeep)) take_saved_keep(manifest, notes);
    return {std::move(state), manifest.miniature};
  }

  void take_saved_keep(const Manifest& manifest, std::vector<std::string>& notes) {
    const nlohmann::json saved = manifest.keys.contains(kKeep) ? manifest.keys.at(kKeep) : nlohmann::json();
    if (saved.is_number_integer() && saved.get<int64_t>() > 0) {
      keys_[kKeep] = saved;
      return;
    }
    keys_.erase(kKeep);
    notes.emplace_back(
        "the checkpoint does not say how many to keep, so none is removed until you set checkpoint.keep");
  }

  const Scenario& scenario_;
  Processes& processes_;
  fs::path dir_;
  std::string shown_dir_;
  nlohmann::json identity_;
  nlohmann::json keys_;
  bool has_grown_ = false;
  std::optional<RunFolder> folder_;               ///< in rank 0
  std::optional<std::optional<BaseModel>> base_;  ///< likewise, from the first save on
};

CheckpointStore::CheckpointStore(const Scenario& scenario, Processes& processes, bool resume)
    : directory_(std::make_unique<Directory>(scenario, processes, resume)) {}

CheckpointStore::~CheckpointStore() = default;

std::optional<LoadedCheckpoint> CheckpointStore::load_latest(std::vector<std::string>& notes) {
  return directory_->load_latest(notes);
}

void CheckpointStore::save(const Snapshot& snapshot, const std::optional<MiniatureSize>& miniature) {
  directory_->save(snapshot, miniature);
}

void CheckpointStore::prune() { directory_->prune(); }

}  // namespace shardlab
