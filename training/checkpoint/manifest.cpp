#include "training/checkpoint/manifest.h"

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <cmath>
#include <limits>

#include "core/errors.h"
#include "core/lists.h"
#include "io/document.h"
#include "io/json_read.h"
#include "model/family.h"
#include "scenario/keys/keys.h"

namespace shardlab {

void to_json(nlohmann::json& stored, const Architecture& arch) { stored = arch.name; }
void from_json(const nlohmann::json& stored, Architecture& arch) { arch = family_named(stored).arch; }

// The members' names are the format's keys: to rename one is to change the format.
SHARDLAB_JSON_MEMBERS(RopeScaling, factor, low_freq_factor, high_freq_factor, original_positions)
SHARDLAB_JSON_MEMBERS(ModelShape, name, arch, layers, hidden, ffn, heads, kv_heads, head_dim, vocab, positions, window,
                      experts, top_k, normalize_top_k, tied, qkv_bias, attention_out_bias, mlp_bias, qk_norm, norm_eps,
                      rope_theta, init_std)
NLOHMANN_JSON_SERIALIZE_ENUM(VisionFamily, {{VisionFamily::internvl, "internvl"},
                                            {VisionFamily::qwen, "qwen"},
                                            {VisionFamily::qwen3, "qwen3"}})
SHARDLAB_JSON_MEMBERS(VisionShape, family, layers, hidden, ffn, heads, patches, patch_values, merge, rms_norm, qkv_bias,
                      qk_norm, window, full_every)
SHARDLAB_JSON_MEMBERS(Lora, rank, alpha, targets)
SHARDLAB_JSON_MEMBERS(MiniatureSize, layers, seq, global_batch)
SHARDLAB_JSON_MEMBERS(Region, first_row, rows, first_col, cols)

namespace checkpoint {

SHARDLAB_JSON_MEMBERS(BaseParameter, name, rows, cols, mean, deviation)
SHARDLAB_JSON_MEMBERS(BaseModel, folder, weights, seed, parameters)
SHARDLAB_JSON_MEMBERS(Checksum, bytes, crc32)

void to_json(nlohmann::json& stored, const ShardEntry& entry) {
  stored = {{"name", entry.name},
            {"rows", entry.rows},
            {"cols", entry.cols},
            {"region", entry.region},
            {"first", entry.first},
            {"count", entry.count},
            {"has_moments", entry.has_moments},
            {"crc32", entry.crc32}};
  if (entry.slots) stored["slots"] = *entry.slots;
}

void from_json(const nlohmann::json& stored, ShardEntry& entry) {
  const auto count = [&](const char* key) { return read_as<int64_t>(stored.at(key)); };
  entry = {stored.at("name"), count("rows"),  count("cols"),           stored.at("region"),
           count("first"),    count("count"), stored.at("has_moments")};
  if (stored.contains("slots")) entry.slots = read_as<int>(stored.at("slots"));
  if (stored.contains("crc32")) read_into(stored.at("crc32"), entry.crc32);
}

SHARDLAB_JSON_MEMBERS(CardFile, card, checksum, shards)

namespace {

namespace fs = std::filesystem;
using nlohmann::json;

constexpr const char* kFormatName = "shardlab-checkpoint";
constexpr const char* kManifestFile = "manifest.json";
constexpr const char* kChecksumFile = "manifest.crc32";

template <typename T>
json or_null(const std::optional<T>& value) {
  return value ? json(*value) : json();
}

/// JSON has no number for an infinity or a NaN, and a poisoned run has both.
json real_json(double value) { return std::isfinite(value) ? json(value) : json(fmt::format("{}", value)); }

double real_of(const json& value) {
  if (value == "nan" || value == "-nan") return std::numeric_limits<double>::quiet_NaN();
  if (value == "inf") return std::numeric_limits<double>::infinity();
  if (value == "-inf") return -std::numeric_limits<double>::infinity();
  return value.get<double>();
}

json progress_json(const TrainingProgress& progress) {
  json scaler;
  if (progress.scaler) {
    scaler = {{"scale", real_json(progress.scaler->scale)},
              {"clean_steps", progress.scaler->clean_steps},
              {"tolerance", progress.scaler->tolerance}};
  }
  return {{"step", progress.step},
          {"updates", progress.updates},
          {"batches_skipped", progress.batches_skipped},
          {"scaler", scaler},
          {"lr_factor", real_json(progress.lr_factor)},
          {"rewarm_from", progress.rewarm_from},
          {"clips_tightly", progress.clips_tightly},
          {"recent_losses", mapped(progress.recent_losses, real_json)}};
}

TrainingProgress progress_of(const json& stored) {
  TrainingProgress progress{.lr_factor = real_of(stored.at("lr_factor")), .clips_tightly = stored.at("clips_tightly")};
  read_into(stored.at("step"), progress.step);
  read_into(stored.at("updates"), progress.updates);
  read_into(stored.at("batches_skipped"), progress.batches_skipped);
  read_into(stored.at("rewarm_from"), progress.rewarm_from);
  if (const json& scaler = stored.at("scaler"); !scaler.is_null()) {
    progress.scaler = {real_of(scaler.at("scale")), read_as<int64_t>(scaler.at("clean_steps")),
                       read_as<int>(scaler.at("tolerance"))};
  }
  for (const json& loss : stored.at("recent_losses")) progress.recent_losses.push_back(real_of(loss));
  return progress;
}

ModelShape shape_of(const json& stored) {
  auto model = stored.get<ModelShape>();
  read_into(stored.at("rope_scaling"), model.rope_scaling);
  model.family = stored.value("family", "");
  read_into(stored.at("vision"), model.vision);
  const json more = stored.value("keys", json::object());
  Scenario scenario{.model = model};
  std::size_t known = 0;
  for (const Key& key : scenario_keys()) {
    if (!more.contains(key.path)) continue;
    ++known;
    key.field.set(scenario, Setting{parse_document(more.at(key.path).get<std::string>(), kManifestFile, key.path)});
  }
  if (known < more.size()) refuse("its model has keys that this version does not know");
  return scenario.model;
}

bool nests_at_most(const json& value, int depth) {
  const auto is_shallower = [&](const json& item) { return nests_at_most(item, depth - 1); };
  return !value.is_structured() || (depth > 0 && std::all_of(value.begin(), value.end(), is_shallower));
}

/// A map by scenario key. A deep one would overflow the stack as it was copied.
json keys_of(const json& stored, const char* name) {
  const json& keys = stored.at(name);
  if (keys.is_object() && nests_at_most(keys, 2)) return keys;
  throw Damaged(fmt::format("{} of {} is not a map of scenario keys", name, kManifestFile));
}

std::string checksum_line(std::string_view text) { return fmt::format("{:08x}\n", checksum_of(text).crc32); }

/// One flipped bit makes a later version of ours, and then the checksum is that of the text with ours put back.
bool is_version_damaged(const fs::path& folder, const std::string& text, int64_t version) {
  const auto line = [](int64_t number) { return fmt::format("\"version\": {}", number); };
  const std::string mended = boost::replace_last_copy(text, line(version), line(kFormatVersion));
  return mended != text && is_checkpoint(folder) && read_stored_text(folder / kChecksumFile) == checksum_line(mended);
}

/// A deep one would overflow the stack as it was copied.
json history_of(const json& stored) {
  constexpr int kDeepestHistory = 8;
  if (!stored.contains("history")) return {};
  if (nests_at_most(stored.at("history"), kDeepestHistory)) return stored.at("history");
  throw Damaged(fmt::format("the history of {} is nested too deeply", kManifestFile));
}

}  // namespace

json shape_json(const ModelShape& model) {
  json shape = model;
  shape["rope_scaling"] = or_null(model.rope_scaling);
  shape["vision"] = or_null(model.vision);
  // What those members leave out is stored by scenario key.
  const Scenario whole{.model = model};
  const Scenario read{.model = shape_of(shape)};
  for (const Key& key : scenario_keys()) {
    if (!key.path.starts_with("model.")) continue;
    if (const std::string value = key.field.show(whole); value != key.field.show(read)) shape["keys"][key.path] = value;
  }
  return shape;
}

std::string pack(const std::vector<CardFile>& files) { return json(files).dump(); }

std::vector<CardFile> unpack(const std::string& packed) { return json::parse(packed); }

bool is_checkpoint(const fs::path& folder) { return fs::exists(folder / kChecksumFile); }

void write_manifest(const fs::path& folder, const Manifest& manifest) {
  json stored = {{"format", kFormatName},
                 {"version", kFormatVersion},
                 {"run", manifest.run},
                 {"settings", manifest.settings},
                 {"keys", manifest.keys},
                 {"trained", shape_json(manifest.trained)},
                 {"trained_seq", manifest.trained_seq},
                 {"miniature", or_null(manifest.miniature)},
                 {"lora", or_null(manifest.lora)},
                 {"base", or_null(manifest.base)},
                 {"progress", progress_json(manifest.progress)},
                 {"slots", manifest.slots},
                 {"files", manifest.files},
                 {"copies", manifest.copies},
                 {"rollback_steps", manifest.rollback_steps},
                 {"first_weights", manifest.first_weights},
                 {"history", manifest.history}};
  stored["trained"]["family"] = manifest.trained.family;
  // A model is named after its folder, and that need not be UTF-8.
  const std::string text = stored.dump(1, ' ', false, json::error_handler_t::replace) + "\n";
  write_durably(folder / kManifestFile, text);
  write_durably(folder / kChecksumFile, checksum_line(text));
}

Manifest read_manifest(const fs::path& folder) {
  const std::string text = read_stored_text(folder / kManifestFile);
  try {
    const json stored = json::parse(text);
    if (stored.at("format") != kFormatName) throw Damaged(fmt::format("{} is not shardlab's", kManifestFile));
    // Before the checksum, which a later format may keep elsewhere.
    const auto version = read_as<int64_t>(stored.at("version"));
    if (version > kFormatVersion && !is_version_damaged(folder, text, version)) {
      refuse("{} has format version {}, and this shardlab reads up to version {}; use a newer shardlab",
             printable(folder.string()), version, kFormatVersion);
    }
    if (read_stored_text(folder / kChecksumFile) != checksum_line(text)) {
      throw Damaged(fmt::format("{} does not match its checksum", kManifestFile));
    }
    if (version < kFormatVersion) {
      refuse(
          "{} has format version {}, which no release wrote, and this shardlab reads version {}; train again in "
          "another checkpoint.dir",
          printable(folder.string()), version, kFormatVersion);
    }
    Manifest manifest{.run = keys_of(stored, "run"),
                      .settings = keys_of(stored, "settings"),
                      .keys = stored.contains("keys") ? keys_of(stored, "keys") : json(),
                      .trained = shape_of(stored.at("trained")),
                      .trained_seq = read_as<int64_t>(stored.at("trained_seq")),
                      .miniature = read_as<std::optional<MiniatureSize>>(stored.at("miniature")),
                      .lora = read_as<std::optional<Lora>>(stored.at("lora")),
                      .base = read_as<std::optional<BaseModel>>(stored.at("base")),
                      .progress = progress_of(stored.at("progress")),
                      .slots = stored.value("slots", Manifest().slots),
                      .files = stored.at("files"),
                      .copies = stored.value("copies", std::vector<CardFile>()),
                      .rollback_steps = read_as<std::vector<int>>(stored.value("rollback_steps", json::array())),
                      .first_weights = stored.value("first_weights", ""),
                      .history = history_of(stored)};
    require_sound_figures(manifest);
    return manifest;
  } catch (const json::exception& error) {
    throw Damaged(fmt::format("{} cannot be read: {}", kManifestFile, printable(error.what())));
  }
}

}  // namespace checkpoint
}  // namespace shardlab
