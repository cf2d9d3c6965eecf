#include "training/resilience/checkpoint/run_identity.h"

#include <fmt/format.h>

#include "core/errors.h"
#include "core/units.h"
#include "scenario/document.h"

namespace shardlab::checkpoint {
namespace {

using nlohmann::json;

/// By content, so that the file may move, and by its ends alone, so that a large corpus opens at once.
std::string describe_data(const std::filesystem::path& data) {
  if (data.empty()) return "the built-in language";
  const MappedFile file(data);
  const std::string_view bytes = file.bytes();
  const std::size_t end_bytes = std::min<std::size_t>(bytes.size(), 4 * kMiB);
  const std::array ends = {bytes.substr(0, end_bytes), bytes.substr(bytes.size() - end_bytes)};
  return fmt::format("a file of {} bytes with checksum {:08x}", bytes.size(), checksum_of(ends).crc32);
}

std::string shown(const json& value) { return value.is_string() ? printable(value.get<std::string>()) : value.dump(); }

}  // namespace

json identity_of(const Scenario& scenario) {
  const Train& train = scenario.train;
  json identity = {{"train.seed", train.seed},
                   {"train.seq", train.seq},
                   {"train.global_batch", train.global_batch},
                   {"train.data", describe_data(train.data)}};
  const json shape = shape_json(scenario.model);
  for (const auto& [key, value] : shape.items()) {
    if (key != "name") identity["model." + key] = value;
  }
  return identity;
}

json settings_of(const Scenario& scenario) {
  constexpr std::array kSchedules = {"constant", "linear", "cosine"};
  const Train& train = scenario.train;
  return {{"model.from", scenario.model.name},
          {"train.steps", train.steps},
          {"train.lr", train.lr},
          {"train.warmup_steps", train.warmup_steps},
          {"train.lr_schedule", kSchedules.at(static_cast<std::size_t>(train.lr_schedule))},
          {"train.betas", {train.beta1, train.beta2}},
          {"train.eps", train.eps},
          {"train.weight_decay", train.weight_decay},
          {"train.clip", train.clip},
          {"precision.dtype", name_of(scenario.precision.dtype)},
          {"precision.grad_dtype", name_of(scenario.precision.grad_dtype)}};
}

std::vector<std::string> differences(const json& saved, const json& now) {
  std::vector<std::string> found;
  for (const auto& [key, value] : saved.items()) {
    if (const json current = now.value(key, json()); current != value) {
      found.push_back(fmt::format("{} was {} and is now {}", printable(key), shown(value), shown(current)));
    }
  }
  return found;
}

void require_same_run(const std::filesystem::path& folder, const Manifest& saved, const json& identity) {
  const std::vector<std::string> found = differences(saved.run, identity);
  if (found.empty()) return;
  refuse("{} is a checkpoint of another {}: {}; resume with the saved values, or choose another checkpoint.dir",
         printable(folder.string()),
         found.front().starts_with("model.") ? "model" : "run, which read other data in each step",
         fmt::join(found, ", "));
}

}  // namespace shardlab::checkpoint
