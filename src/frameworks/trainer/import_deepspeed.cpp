// The DeepSpeed config of a Trainer job. The rules are those of transformers/integrations/deepspeed.py.
#include <algorithm>

#include "core/shipped.h"
#include "frameworks/deepspeed/import.h"
#include "frameworks/trainer/import.h"
#include "scenario/loading/unknown.h"

namespace shardlab::frameworks {
namespace {

namespace fs = std::filesystem;

std::optional<TrainerConfig> stock_config(const Value& named, Tool tool) {
  const std::map<std::string, Value> stock = stock_configs(tool);
  const auto config = stock.find(tool == Tool::swift ? named.text() : fs::path(named.text()).filename().string());
  return config == stock.end() ? std::nullopt : std::optional(TrainerConfig{config->second});
}

/// Null for an "auto", and for what is left out.
const Value* literal(const Value& config, const Names& path) {
  const Value* value = &config;
  for (const std::string& name : path) {
    value = value != nullptr && value->kind == Value::Kind::map ? value->find(name) : nullptr;
  }
  return value == nullptr || value->scalar == "auto" ? nullptr : value;
}

[[noreturn]] void reject_mismatch(const Value& written, const Value& option) {
  written.reject(
      fmt::format("the Trainer stops at this, since {} gives {}; write \"auto\" here", option.place(), option.shown()));
}

bool is_same_number(const Value& left, const Value& right) {
  if (left.kind != Value::Kind::list) return left.number(0, 1e30) == right.number(0, 1e30);
  return std::ranges::equal(left.items(), right.items(), is_same_number);
}

/// Null if the job's options leave the key open.
const Value* claimed(const TrainerJob& job, KeyName key) {
  const Claim* claim = job.claims.find(key);
  return claim == nullptr || is_unknown(claim->setting.scalar) ? nullptr : &claim->setting;
}

void check_literals(TrainerJob& job, const Value& config) {
  for (const KeyRow& row : config_options().rows) {
    const Value* written = literal(config, row.path());
    const Value* option = claimed(job, row.key);
    if (row.trainer_checks && written != nullptr && option != nullptr && !is_same_number(*option, *written)) {
      reject_mismatch(*written, *option);
    }
  }
  constexpr const char* kSteps = "gradient_accumulation_steps";
  const Value* steps = job.known({kSteps});
  if (const Value* written = literal(config, {kSteps})) {
    const Value option = steps != nullptr ? *steps : Claims::with_text(job.place_of({kSteps}), 1);
    if ((steps != nullptr || job.tool != Tool::swift) && !is_same_number(option, *written)) {
      reject_mismatch(*written, option);
    }
  }
  const Value* dtype = claimed(job, "precision.dtype");
  for (const char* section : {"fp16", "bf16"}) {
    const Value* written = literal(config, {section, "enabled"});
    if (written != nullptr && dtype != nullptr && written->flag() != (dtype->scalar == section)) {
      reject_mismatch(*written, *dtype);
    }
  }
}

}  // namespace

std::map<std::string, Value> stock_configs(Tool tool) {
  if (tool != Tool::swift && tool != Tool::llamafactory) return {};
  const Value shipped = parse_document(find_shipped("options", "stock-deepspeed").value().text, "stock-deepspeed");
  std::map<std::string, Value> configs;
  for (const Value& zero : shipped.at(tool == Tool::swift ? "swift" : "llamafactory").entries()) {
    const std::string text = fmt::format("{{{}, zero_optimization: {{{}}}}}", shipped.at("common").text(), zero.text());
    configs[zero.key] = parse_document(text, zero.key, "deepspeed");
  }
  return configs;
}

std::optional<TrainerConfig> trainer_deepspeed(TrainerJob& job, const Value* passed) {
  const Value* named = job.find({"deepspeed"});
  if (passed != nullptr) return TrainerConfig{*passed, passed->origin};
  if (named == nullptr) return std::nullopt;
  if (named->kind == Value::Kind::map) return TrainerConfig{*named};
  const bool is_doubtful = is_unknown(named->scalar);
  if (is_doubtful && unknown_name(named->scalar).find("dirname") == std::string::npos) ask_for(*named);
  if (named->text().starts_with('{')) return TrainerConfig{parse_document(named->text(), named->origin, named->path)};
  std::optional<TrainerConfig> stock = stock_config(*named, job.tool);
  if (stock && job.tool == Tool::swift) return stock;
  if (const auto file = locate(*named)) return TrainerConfig{read_job_document(*file), *file};
  std::error_code error;
  const fs::path beside = fs::path(named->origin).parent_path() / fs::path(named->text()).filename();
  const bool is_beside = fs::is_regular_file(beside, error);
  if (!is_beside && !stock) {
    if (is_doubtful) ask_for(*named);
    named->reject("there is no such file here, beside the job or in a folder above it; pass it after the job's file");
  }
  job.claims.notes.push_back(fmt::format("{} names a file that is not there, so {} is taken", named->place(),
                                         is_beside ? printable(beside.string()) : "LLaMA-Factory's of that name"));
  return is_beside ? TrainerConfig{read_job_document(beside), beside} : stock;
}

void add_trainer_deepspeed(TrainerJob& job, const Value& config) {
  check_literals(job, config);
  Claims theirs = read_deepspeed(config);
  const auto is_stage_3 = [](const Claim& claim) { return claim.key == "plan.zero" && claim.setting.scalar == "3"; };
  if (job.flag({"pure_bf16"}) && std::ranges::any_of(theirs.claims, is_stage_3)) {
    job.place_of({"pure_bf16"}).reject("LLaMA-Factory stops at this under ZeRO-3; remove it");
  }
  const bool has_dtype = claimed(job, "precision.dtype") != nullptr;
  std::erase_if(theirs.claims, [&](const Claim& claim) {
    if (claim.key == "precision.dtype") return has_dtype;
    if (claim.key == "plan.framework") return claim.basis == Basis::by_default;
    return claim.derive && !claim.follows_plan && claim.key != "plan.bucket_elements" && claim.key != "plan.prefetch";
  });
  // The config's scheduler takes the place of the Trainer's.
  if (config.find("scheduler") != nullptr) job.claims.withdraw("train.lr_schedule");
  if (const Value* size = job.find({"deepspeed_autotp_size"})) job.claims.add("plan.tp", *size);
  if (const Value* size = job.known({"zero_hpz_partition_size"}); size != nullptr && size->scalar != "1") {
    job.claims.add("plan.regather_group", *size);
  }
  job.claims.append(theirs);
}

}  // namespace shardlab::frameworks
