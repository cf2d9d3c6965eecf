// A checkpoint's manifest.json: the run that wrote it, its progress, and where each shard is.
#pragma once

#include <nlohmann/json.hpp>

#include "io/durable_file.h"
#include "training/checkpoint/base_model.h"
#include "training/checkpoint/stored_file.h"
#include "training/compile/miniature.h"
#include "training/execute/state/training_state.h"

namespace shardlab::checkpoint {

inline constexpr int kFormatVersion = 2;

/// Where a StateShard lies.
struct ShardEntry {
  std::string name;
  int64_t rows = 0;
  int64_t cols = 0;
  Region region;
  int64_t first = 0;
  int64_t count = 0;
  bool has_moments = false;
  std::optional<int> slots;          ///< how many of the manifest's it has, where that is not all
  std::vector<std::uint32_t> crc32;  ///< of its weights and of each slot; none in the checkpoints of 0.1.0

  /// How many of the manifest's slots it has, from the first on.
  [[nodiscard]] int slots_among(const Names& names) const {
    const int all = static_cast<int>(names.size());
    return has_moments ? std::clamp(slots.value_or(all), 0, all) : 0;
  }
};

struct CardFile {
  int card = 0;
  Checksum checksum;
  std::vector<ShardEntry> shards;
};

struct Manifest {
  nlohmann::json run;       ///< the scenario's keys that a resume must keep,
  nlohmann::json settings;  ///< and those that change the numbers but may differ
  nlohmann::json keys;      ///< those that a resume takes where they are unset; null in those of 0.1.0
  ModelShape trained;       ///< what the tensors belong to: the scenario's model, or its miniature
  int64_t trained_seq = 0;
  std::optional<MiniatureSize> miniature;
  std::optional<Lora> lora;       ///< the rank, alpha and targets of the adapters among the tensors
  std::optional<BaseModel> base;  ///< where some parameters are frozen, and so have no tensors
  TrainingProgress progress;
  Names slots = {"means", "variances"};  ///< the optimizer's; a manifest that lists none has Adam's
  std::vector<CardFile> files;
  std::vector<CardFile> copies;     ///< each card's own tensors, where a fault may have made copies differ
  std::vector<int> rollback_steps;  ///< of the checkpoints that a policy may return to, oldest first; 0 is the start
  std::string first_weights;        ///< what the run started from, if it may still return there
  nlohmann::json history;           ///< of faults, recoveries and detectors; null in the checkpoints of 0.1.0
};

nlohmann::json shape_json(const ModelShape& model);

/// To send them between processes.
std::string pack(const std::vector<CardFile>& files);
std::vector<CardFile> unpack(const std::string& packed);

/// Whether the folder is a checkpoint, even a damaged one.
bool is_checkpoint(const std::filesystem::path& folder);

void write_manifest(const std::filesystem::path& folder, const Manifest& manifest);

/// Throws Damaged, UnreadableFile, or InputError for another format version.
Manifest read_manifest(const std::filesystem::path& folder);

// A checksum shows only that a manifest is as it was written. These check what it says.

/// Throws Damaged for a figure that no run writes, such as a shard that leaves its parameter.
void require_sound_figures(const Manifest& manifest);

/// Throws Damaged unless each element of each parameter is in exactly one shard. It takes memory by the files' stated
/// sizes, so those must have been verified.
void require_whole_parameters(const Manifest& manifest);

// Which changes of scenario a resume may make.

/// The model, what trains in it, and all that decides which tokens a step reads, by scenario key. A fine-tune's keys
/// are absent where they are not in use.
nlohmann::json identity_of(const Scenario& scenario);

/// The other keys that change the numbers.
nlohmann::json settings_of(const Scenario& scenario);

/// Such as "train.seed was 0 and is now 1", for each key that differs.
std::vector<std::string> differences(const nlohmann::json& saved, const nlohmann::json& now);

/// Throws InputError if the checkpoint in `folder` is of another model or run.
void require_same_run(const std::filesystem::path& folder, const Manifest& saved, const nlohmann::json& identity);

/// Throws InputError if the run that saved it read other frozen weights than `model` has.
void require_same_base(const std::filesystem::path& folder, const Manifest& saved, const ModelShape& model);

}  // namespace shardlab::checkpoint
