#include "training/resilience/saved_batch.h"

#include "training/resilience/checkpoint/manifest.h"
#include "training/resilience/checkpoint/run_folder.h"

namespace shardlab {

std::optional<int64_t> saved_global_batch(const std::filesystem::path& dir) {
  using namespace checkpoint;
  std::error_code error;  // the store reports what is wrong with the directory
  if (std::filesystem::is_empty(dir, error) || error || !std::filesystem::is_directory(dir)) return std::nullopt;
  for (const int step : saved_steps(dir)) {
    try {
      return read_manifest(step_folder(dir, step)).run.at("train.global_batch").get<int64_t>();
    } catch (const Damaged&) {
      continue;
    }
  }
  return std::nullopt;
}

}  // namespace shardlab
