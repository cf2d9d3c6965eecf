// The DeepSpeed config of a Trainer job. The rules are those of transformers/integrations/deepspeed.py.
#include <algorithm>
#include <array>

#include "frameworks/deepspeed/import.h"
#include "frameworks/shell/unknown.h"
#include "frameworks/trainer/import.h"

namespace shardlab::import {
namespace {

namespace fs = std::filesystem;

/// What differs between the configs that come with the two tools, and DeepSpeed's defaults.
struct StockConfig {
  const char* swift_name;
  const char* llamafactory_file;
  int stage;
  bool offloads;
};

constexpr auto kStockConfigs = std::to_array<StockConfig>({{"zero0", "ds_z0_config.json", 0, false},
                                                           {"zero1", "", 1, false},
                                                           {"zero2", "ds_z2_config.json", 2, false},
                                                           {"zero3", "ds_z3_config.json", 3, false},
                                                           {"zero2_offload", "ds_z2_offload_config.json", 2, true},
                                                           {"zero3_offload", "ds_z3_offload_config.json", 3, true}});

/// In full, since an emitted job may have to hold it.
Value settings_of(const StockConfig& stock, Tool tool) {
  std::string zero = fmt::format("stage: {}, overlap_comm: false, contiguous_gradients: true, ", stock.stage);
  if (stock.offloads) zero += "offload_optimizer: {device: cpu, pin_memory: true}, ";
  if (stock.offloads && stock.stage == 3) zero += "offload_param: {device: cpu, pin_memory: true}, ";
  if (stock.stage == 3) {
    zero +=
        "sub_group_size: 1e9, reduce_bucket_size: auto, stage3_prefetch_bucket_size: auto, "
        "stage3_param_persistence_threshold: auto, stage3_max_live_parameters: 1e9, stage3_max_reuse_distance: 1e9, "
        "stage3_gather_16bit_weights_on_model_save: true";
  } else {
    zero += fmt::format(
        "allgather_partitions: true, allgather_bucket_size: {0}, reduce_scatter: true, reduce_bucket_size: {0}",
        tool == Tool::swift ? "2e8" : "5e8");
    if (tool == Tool::llamafactory) zero += ", round_robin_gradients: true";
  }
  return parse_document(
      "{train_batch_size: auto, train_micro_batch_size_per_gpu: auto, gradient_accumulation_steps: auto, "
      "gradient_clipping: auto, zero_allow_untested_optimizer: true, fp16: {enabled: auto, loss_scale: 0, "
      "loss_scale_window: 1000, initial_scale_power: 16, hysteresis: 2, min_loss_scale: 1}, bf16: {enabled: auto}, "
      "zero_optimization: {" +
          zero + "}}",
      tool == Tool::swift ? stock.swift_name : stock.llamafactory_file, "deepspeed");
}

std::optional<TrainerConfig> stock_config(const Value& named, Tool tool) {
  const std::string name = fs::path(named.text()).filename().string();
  for (const StockConfig& stock : kStockConfigs) {
    if ((tool == Tool::swift && named.text() == stock.swift_name) ||
        (tool == Tool::llamafactory && !name.empty() && name == stock.llamafactory_file)) {
      return TrainerConfig{settings_of(stock, tool)};
    }
  }
  return std::nullopt;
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

const Value* claimed(const TrainerJob& job, const std::string& key) {
  const auto claim = std::ranges::find(job.claims.claims, key, &Claim::key);
  return claim == job.claims.claims.end() || is_unknown(claim->setting.scalar) ? nullptr : &claim->setting;
}

void check_literals(TrainerJob& job, const Value& config) {
  const std::vector<std::pair<std::string, Names>> shared = {
      {"plan.micro_batch", {"train_micro_batch_size_per_gpu"}},
      {"train.clip", {"gradient_clipping"}},
      {"train.lr", {"optimizer", "params", "lr"}},
      {"train.lr", {"scheduler", "params", "warmup_max_lr"}},
      {"train.betas", {"optimizer", "params", "betas"}},
      {"train.eps", {"optimizer", "params", "eps"}},
      {"train.weight_decay", {"optimizer", "params", "weight_decay"}}};
  for (const auto& [key, path] : shared) {
    const Value* written = literal(config, path);
    const Value* option = claimed(job, key);
    if (written != nullptr && option != nullptr && !is_same_number(*option, *written)) {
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

std::map<std::string, Value> llamafactory_stock_configs() {
  std::map<std::string, Value> configs;
  for (const StockConfig& stock : kStockConfigs) {
    if (*stock.llamafactory_file != 0) configs[stock.llamafactory_file] = settings_of(stock, Tool::llamafactory);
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
  if (const auto file = locate(*named)) return TrainerConfig{read_document(*file), *file};
  std::error_code error;
  const fs::path beside = fs::path(named->origin).parent_path() / fs::path(named->text()).filename();
  const bool is_beside = fs::is_regular_file(beside, error);
  if (!is_beside && !stock) {
    if (is_doubtful) ask_for(*named);
    named->reject("there is no such file here, beside the job or in a folder above it; pass it after the job's file");
  }
  job.claims.notes.push_back(fmt::format("{} names a file that is not there, so {} is taken", named->place(),
                                         is_beside ? printable(beside.string()) : "LLaMA-Factory's of that name"));
  return is_beside ? TrainerConfig{read_document(beside), beside} : stock;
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
  if (config.find("scheduler") != nullptr) {
    std::erase_if(job.claims.claims, [](const Claim& claim) { return claim.key == "train.lr_schedule"; });
  }
  job.take("plan.tp", {"deepspeed_autotp_size"});
  if (const Value* size = job.known({"zero_hpz_partition_size"}); size != nullptr && size->scalar != "1") {
    job.claims.add("plan.regather_group", *size);
  }
  job.claims.append(theirs);
}

}  // namespace shardlab::import
