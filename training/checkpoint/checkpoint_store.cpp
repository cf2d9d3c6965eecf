#include "training/checkpoint/checkpoint_store.h"

#include <fmt/format.h>

#include <utility>

#include "core/errors.h"
#include "core/lists.h"
#include "io/document.h"
#include "training/checkpoint/failure_record.h"
#include "training/checkpoint/saved_keys.h"
#include "training/compile/recipe.h"

namespace shardlab {

namespace fs = std::filesystem;
using namespace checkpoint;

namespace {

constexpr const char* kKeepKey = "checkpoint.keep";

// The first byte of what a process shares.
constexpr char kAnswer = 'a';
constexpr char kDamaged = 'd';
constexpr char kRefused = 'r';
constexpr char kHostError = 'h';

std::string answer_or_error(const std::string& context, const std::function<std::string()>& work) {
  try {
    return kAnswer + work();
  } catch (const Damaged& error) {
    return kDamaged + std::string(error.what());
  } catch (const InputError& error) {
    return kRefused + std::string(error.what());
  } catch (const std::filesystem::filesystem_error& error) {
    return fmt::format("{}{}: {}: {}", kHostError, context, printable(error.path1().filename().string()),
                       error.code().message());
  }
}

/// Runs `work` in every process and returns the answers by rank. If it throws in any, all throw the error of the lowest
/// such rank: Damaged and InputError as they are, and a file system's as a runtime_error that begins with `context`.
std::vector<std::string> on_every_rank(Processes& processes, const std::string& context,
                                       const std::function<std::string()>& work) {
  std::vector<std::string> answers = processes.share(answer_or_error(context, work));
  for (std::string& answer : answers) {
    const char outcome = answer.front();
    answer.erase(0, 1);
    if (outcome == kDamaged) throw Damaged(answer);
    if (outcome == kRefused) throw InputError(answer);
    if (outcome == kHostError) throw std::runtime_error(answer);
  }
  return answers;
}

std::string describe_first_weights(const Scenario& scenario) {
  const std::optional<Lora>& lora = scenario.train.lora;
  if (!lora || lora->folder.empty()) return describe_weights(scenario.model);
  return fmt::format("{}, and the adapter {}", describe_weights(scenario.model),
                     printable(fs::weakly_canonical(lora->folder).string()));
}

bool may_return_to_start(const std::vector<int>& rollback_steps) {
  return !rollback_steps.empty() && rollback_steps.front() == 0;
}

std::string describe_damage(int step, const Damaged& error) {
  return fmt::format("checkpoint {} is damaged: {}", step_folder("", step).string(), error.what());
}

}  // namespace

CheckpointStore::CheckpointStore(const Scenario& scenario, Processes& processes, bool resume)
    : scenario_(scenario),
      processes_(processes),
      dir_(scenario.checkpoint.dir),
      shown_dir_(printable(dir_.string())),
      identity_(identity_of(scenario)),
      keys_(keys_to_save(scenario)) {
  first_weights_ = answer_of_rank_zero("cannot read the model", [&] { return describe_first_weights(scenario_); });
  on_rank_zero("cannot open " + shown_dir_, [&] { open(resume); });
  require_shared_folder();
}

std::vector<int> CheckpointStore::steps() {
  return nlohmann::json::parse(
      answer_of_rank_zero("cannot read " + shown_dir_, [&] { return nlohmann::json(saved_steps(dir_)).dump(); }));
}

std::optional<LoadedCheckpoint> CheckpointStore::load_latest(Names& notes, const ChooseReads& choose) {
  const std::string context = "cannot read " + shown_dir_;
  const std::vector<int> steps = this->steps();
  if (steps.empty()) {
    notes.push_back(fmt::format("{} holds no checkpoint, so the run starts from step 1", shown_dir_));
    return std::nullopt;
  }
  std::vector<std::string> damage;
  for (const int step : steps) {
    try {
      LoadedCheckpoint loaded = load(step, notes, choose);
      on_rank_zero(context, [&] {
        for (const int newer : std::span(steps).first(damage.size())) folder_->set_aside(newer);
      });
      for (const std::string& cause : damage) {
        notes.push_back(fmt::format("{}; it is set aside, and step {} is used", cause, step));
      }
      return loaded;
    } catch (const Damaged& error) {
      damage.push_back(describe_damage(step, error));
    }
  }
  refuse("{} holds no sound checkpoint: {}. Restore one, or choose another checkpoint.dir to start again", shown_dir_,
         fmt::join(damage, "; "));
}

WholeState CheckpointStore::load_again(int step, const ChooseReads& choose) {
  try {
    return read(open_step(step), choose);
  } catch (const Damaged& error) {
    refuse("{}; resume again to use the one before it", describe_damage(step, error));
  }
}

std::optional<Snapshot> CheckpointStore::load_snapshot(int step, Names& notes) {
  const fs::path folder = step_folder(dir_, step);
  const std::string context = "cannot read " + printable(folder.string());
  try {
    const Manifest manifest = open_step(step);
    Snapshot snapshot{manifest.progress};
    on_every_rank(processes_, context, [&] {
      for (int index = processes_.rank(); index < std::ssize(manifest.files); index += processes_.count()) {
        snapshot.cards[index] = read_shards(folder, manifest.files[index], manifest.slots, needs_everything);
      }
      return std::string();
    });
    return snapshot;
  } catch (const Damaged& error) {
    on_rank_zero(context, [&] {
      if (fs::exists(folder)) folder_->set_aside(step);
    });
    notes.push_back(describe_damage(step, error) + "; it is set aside, and no rollback returns to it");
    return std::nullopt;
  }
}

void CheckpointStore::save(const Snapshot& snapshot, const SavedCourse& course, const ShardsByCard& copies) {
  const std::optional<MiniatureSize>& miniature = course.miniature;
  const int step = snapshot.progress.step;
  const std::string context =
      fmt::format("cannot save step {} in {}, whose earlier checkpoints are kept", step, shown_dir_);
  const fs::path draft = begin_draft(context);
  try {
    const Scenario trained = miniature ? miniature_of(scenario_, *miniature) : scenario_;
    Manifest manifest = {.run = identity_,
                         .settings = settings_of(scenario_),
                         .keys = keys_,
                         .trained = trained.model,
                         .trained_seq = trained.train.seq,
                         .miniature = miniature,
                         .lora = trained.train.lora,
                         .progress = snapshot.progress,
                         .slots = mapped(recipe_of(trained).optimizer.slots, &Optimizer::Slot::name),
                         .rollback_steps = course.rollback_steps,
                         .history = course.history};
    manifest.files = write_files(context, draft, snapshot.cards, manifest.slots);
    manifest.copies = write_files(context, draft / kCopiesFolder, copies, {});
    on_rank_zero(context, [&] {
      if (!base_) base_.emplace(base_model_of(trained));
      manifest.base = *base_;
      if (may_return_to_start(course.rollback_steps)) manifest.first_weights = first_weights_;
      if (!manifest.copies.empty()) sync_folder(draft / kCopiesFolder);
      write_index(draft, manifest.files, manifest.slots);
      write_manifest(draft, manifest);
      folder_->commit(draft, step);
      remove_failure_record(*folder_);
    });
    rollback_steps_ = course.rollback_steps;
    has_saved_since_pruning_ = true;
  } catch (const std::runtime_error&) {
    std::error_code ignored;  // the first error is the one to report, and the next run cleans up too
    if (folder_) fs::remove_all(draft, ignored);
    throw;
  }
}

std::vector<CardFile> CheckpointStore::write_files(const std::string& context, const fs::path& folder,
                                                   const ShardsByCard& cards, const Names& slots) {
  const auto write_own = [&] {
    if (!cards.empty()) fs::create_directory(folder);
    return pack(write_card_files(folder, cards, slots));
  };
  std::vector<CardFile> files;
  for (const std::string& packed : on_every_rank(processes_, context, write_own)) {
    std::ranges::move(unpack(packed), std::back_inserter(files));
  }
  std::ranges::sort(files, {}, &CardFile::card);
  return files;
}

void CheckpointStore::prune() {
  if (!std::exchange(has_saved_since_pruning_, false) || !keys_.contains(kKeepKey)) return;
  on_rank_zero("cannot remove an old checkpoint from " + shown_dir_,
               [&] { folder_->keep_last(keys_.at(kKeepKey), rollback_steps_); });
}

void CheckpointStore::save_failure(const nlohmann::json& faults) {
  on_rank_zero("cannot record the failure in " + shown_dir_,
               [&] { write_failure_record(*folder_, identity_, faults); });
}

nlohmann::json CheckpointStore::load_failure(Names& notes) {
  try {
    return nlohmann::json::parse(answer_of_rank_zero("cannot read " + shown_dir_,
                                                     [&] { return read_failure_record(*folder_, identity_).dump(); }));
  } catch (const Damaged& error) {
    notes.push_back(fmt::format("{}, so the faults that struck after the checkpoint will strike again", error.what()));
    return {};
  }
}

std::string CheckpointStore::answer_of_rank_zero(const std::string& context, const std::function<std::string()>& work) {
  return on_every_rank(processes_, context, [&] { return processes_.rank() == 0 ? work() : ""; }).front();
}

void CheckpointStore::on_rank_zero(const std::string& context, const std::function<void()>& work) {
  answer_of_rank_zero(context, [&] {
    work();
    return std::string();
  });
}

void CheckpointStore::open(bool resume) {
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
  if (!resume) remove_failure_record(*folder_);
  for (const int step : steps) {
    try {
      require_same_run(step_folder(dir_, step), read_manifest(step_folder(dir_, step)), identity_);
    } catch (const Damaged&) {
      continue;  // load_latest() reports it
    }
  }
}

fs::path CheckpointStore::begin_draft(const std::string& context) {
  return dir_ / answer_of_rank_zero(context, [&] { return folder_->begin_draft().filename().string(); });
}

/// Checked at the start, so that a run does not fail at its first checkpoint.
void CheckpointStore::require_shared_folder() {
  if (processes_.count() == 1) return;
  const std::string context = "cannot write in " + shown_dir_;
  const fs::path probe = begin_draft(context);
  on_every_rank(processes_, context, [&] {
    if (fs::exists(probe)) return std::string();
    refuse("rank {} does not see the {} of rank 0; put checkpoint.dir on a file system that all hosts share",
           processes_.rank(), shown_dir_);
  });
  on_rank_zero(context, [&] { folder_->clean_up(); });
}

Manifest CheckpointStore::open_step(int step) {
  const fs::path folder = step_folder(dir_, step);
  Manifest manifest;
  on_every_rank(processes_, "cannot read " + printable(folder.string()), [&] {
    manifest = read_manifest(folder);
    if (manifest.progress.step != step) throw Damaged(fmt::format("it holds step {}", manifest.progress.step));
    require_same_run(folder, manifest, identity_);
    require_same_base(folder, manifest, scenario_.model);
    if (processes_.rank() == 0) require_sound_layout(folder, manifest);
    return std::string();
  });
  return manifest;
}

WholeState CheckpointStore::read(const Manifest& manifest, const ChooseReads& choose) {
  const fs::path folder = step_folder(dir_, manifest.progress.step);
  WholeState state;
  on_every_rank(processes_, "cannot read " + printable(folder.string()), [&] {
    const ReadRequest request = choose ? choose(manifest) : ReadRequest();
    state = read_state(folder, manifest, request.need);
    for (const CardFile& file : manifest.copies) {
      if (!std::ranges::binary_search(request.copies_of_cards, file.card)) continue;
      state.copies[file.card] = read_shards(folder / kCopiesFolder, file, {}, needs_everything);
    }
    return std::string();
  });
  return state;
}

LoadedCheckpoint CheckpointStore::load(int step, Names& notes, const ChooseReads& choose) {
  Manifest manifest = open_step(step);
  WholeState state = read(manifest, choose);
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
  if (is_left_unset(scenario_, kKeepKey)) take_saved_keep(manifest, notes);
  // The weights that train come from the checkpoint, so the scenario is free to name others than it began with.
  if (may_return_to_start(manifest.rollback_steps) && manifest.first_weights != first_weights_) {
    manifest.rollback_steps.erase(manifest.rollback_steps.begin());
    notes.emplace_back(
        "the model's first weights are not those that the run began with, so no rollback returns to them");
  }
  return {std::move(state), {manifest.miniature, manifest.rollback_steps, manifest.history}};
}

void CheckpointStore::take_saved_keep(const Manifest& manifest, std::vector<std::string>& notes) {
  const nlohmann::json saved = manifest.keys.contains(kKeepKey) ? manifest.keys.at(kKeepKey) : nlohmann::json();
  if (saved.is_number_integer() && saved.get<int64_t>() > 0) {
    keys_[kKeepKey] = saved;
    return;
  }
  keys_.erase(kKeepKey);
  notes.emplace_back("the checkpoint does not say how many to keep, so none is removed until you set checkpoint.keep");
}

}  // namespace shardlab
