#include "training/checkpoint/manifest.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "io/document.h"
#include "program/state.h"

namespace shardlab::checkpoint {
namespace {

/// The product of two such counts does not overflow.
constexpr int64_t kLargestCount = std::numeric_limits<std::int32_t>::max();
// Each far above what a run writes.
constexpr int64_t kLargestMiniatureSize = 1024;
constexpr int64_t kMostMlps = int64_t{1} << 20U;

void require_within(std::string_view what, int64_t value, int64_t least, int64_t most = kLargestCount) {
  if (value >= least && value <= most) return;
  throw Damaged(fmt::format("its {} is {}, and must be from {} to {}", what, value, least, most));
}

void require_factor(std::string_view what, double value) {
  if (std::isnan(value) || value < 0) throw Damaged(fmt::format("its {} is {}, and must be at least 0", what, value));
}

void require_sound(const TrainingProgress& progress) {
  require_within("progress.step", progress.step, 0);
  require_within("progress.updates", progress.updates, 0, progress.step);
  require_within("progress.batches_skipped", progress.batches_skipped, 0);
  require_within("progress.rewarm_from", progress.rewarm_from, 0);
  require_factor("progress.lr_factor", progress.lr_factor);
  if (!progress.scaler) return;
  require_factor("progress.scaler.scale", progress.scaler->scale);
  require_within("progress.scaler.clean_steps", progress.scaler->clean_steps, 0);
}

void require_sound_model(const Manifest& manifest) {
  require_within("trained.layers", manifest.trained.layers, 1, kMostMlps);
  require_within("trained.experts", manifest.trained.experts, 0, kMostMlps / manifest.trained.layers);
  if (const std::optional<MiniatureSize>& size = manifest.miniature) {
    require_within("miniature.layers", size->layers, 1, kLargestMiniatureSize);
    require_within("miniature.seq", size->seq, 1, kLargestMiniatureSize);
    require_within("miniature.global_batch", size->global_batch, 1, kLargestMiniatureSize);
  }
  if (manifest.lora) require_within("lora.rank", manifest.lora->rank, 1);
  if (!manifest.base) return;
  for (const BaseParameter& parameter : manifest.base->parameters) {
    require_within("count of rows in " + printable(parameter.name), parameter.rows, 1);
    require_within("count of columns in " + printable(parameter.name), parameter.cols, 1);
  }
}

bool lies_inside(const ShardEntry& shard) {
  const auto fits = [](int64_t first, int64_t count, int64_t whole) {
    return first >= 0 && count > 0 && count <= whole && first <= whole - count;
  };
  const Region& region = shard.region;
  return std::max(shard.rows, shard.cols) <= kLargestCount && fits(region.first_row, region.rows, shard.rows) &&
         fits(region.first_col, region.cols, shard.cols) && fits(shard.first, shard.count, region.rows * region.cols);
}

void require_sound(const CardFile& file, bool needs_moments) {
  int64_t room = file.checksum.bytes / static_cast<int64_t>(sizeof(float));
  for (const ShardEntry& shard : file.shards) {
    const auto damaged = [&](const char* fault) {
      return Damaged(fmt::format("card {}'s shard of {} {}", file.card, printable(shard.name), fault));
    };
    if (!lies_inside(shard)) throw damaged("lies outside it");
    if (shard.count > room) throw damaged("is longer than its file has room for");
    const bool has_optimizer = !shard.name.ends_with(".selection_bias.weight") && !shard.name.ends_with(kFp8History);
    if (needs_moments && has_optimizer && !shard.has_moments)
      throw damaged("has no moments, though the run has made updates");
    room -= shard.count;
  }
}

/// The elements of one parameter that its shards hold.
struct Cover {
  int64_t rows = 0;
  int64_t cols = 0;
  std::vector<std::pair<int64_t, int64_t>> runs;  ///< begin and end, counted row after row

  void add(const ShardEntry& shard) {
    for_each_row_run(shard.region, cols, shard.first, shard.count, [&](int64_t /*done*/, int64_t begin, int64_t count) {
      if (runs.empty() || runs.back().second != begin) runs.emplace_back(begin, begin);
      runs.back().second += count;
    });
  }

  bool is_exact() {
    std::ranges::sort(runs);
    int64_t covered = 0;
    for (const auto& [begin, end] : runs) {
      if (begin != covered) return false;
      covered = end;
    }
    return covered == rows * cols;
  }
};

}  // namespace

void require_sound_figures(const Manifest& manifest) {
  require_sound(manifest.progress);
  require_sound_model(manifest);
  if (const auto batch = manifest.run.find("train.global_batch");
      batch == manifest.run.end() || !batch->is_number_integer()) {
    throw Damaged("its run has no train.global_batch");
  }
  for (const CardFile& file : manifest.files) require_sound(file, manifest.progress.updates > 0);
  for (const CardFile& file : manifest.copies) require_sound(file, false);
  int earlier = -1;
  for (const int step : manifest.rollback_steps) {
    require_within("step to roll back to", step, earlier + 1, manifest.progress.step);
    earlier = step;
  }
}

void require_whole_parameters(const Manifest& manifest) {
  std::map<std::string, Cover> covers;
  for (const CardFile& file : manifest.files) {
    for (const ShardEntry& shard : file.shards) {
      Cover& cover = covers.try_emplace(shard.name, Cover{shard.rows, shard.cols}).first->second;
      if (cover.rows != shard.rows || cover.cols != shard.cols) {
        throw Damaged(fmt::format("the shards of {} differ on its shape", printable(shard.name)));
      }
      cover.add(shard);
    }
  }
  for (auto& [name, cover] : covers) {
    if (!cover.is_exact()) throw Damaged(fmt::format("the shards of {} overlap or leave a gap", printable(name)));
  }
}

}  // namespace shardlab::checkpoint
