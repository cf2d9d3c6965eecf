// How a Trainer job holds its weights and its optimizer's state: the dtypes, the sharding, and how it loads.
#include <algorithm>

#include "frameworks/trainer/import.h"
#include "scenario/loading/unknown.h"
#include "scenario/rules/launches.h"

namespace shardlab::frameworks {
namespace {

/// "auto", "bf16", "fp16" or "fp32".
std::string loaded_dtype(TrainerJob& job) {
  const Value* loaded = job.known({"torch_dtype", "dtype"});
  if (loaded == nullptr) return job.tool == Tool::trl ? "fp32" : "auto";
  const Names names = {"auto", "bf16", "fp16", "fp32", "bfloat16", "float16", "float32"};
  const std::size_t index = loaded->choice(names);
  return names[index > 3 ? index - 3 : index];
}

/// The option is a map, JSON text, or the name of a file.
Value settings_in(const Value& option) {
  if (option.kind == Value::Kind::map) return option;
  if (is_unknown(option.scalar) && !locate(option)) ask_for(option);
  if (option.text().starts_with('{')) return parse_document(option.text(), option.origin, option.path);
  const auto file = locate(option);
  if (!file) option.reject("there is no such file here, beside the job or in a folder above it");
  return read_document(*file);
}

/// ms-swift's option is `fsdp2`, its stock config, or a file that holds the Trainer's `fsdp` and `fsdp_config`.
void read_swift_fsdp(const Value& option, Claims& claims) {
  const Value file =
      option.scalar == "fsdp2"
          ? parse_document("fsdp_config: {cpu_ram_efficient_loading: true, activation_checkpointing: true}",
                           option.origin, option.path)
          : settings_in(option);
  const Value* mode = file.find("fsdp");
  const Value* settings = file.find("fsdp_config");
  read_fsdp(mode == nullptr ? Claims::with_text(option, "full_shard") : *mode,
            settings == nullptr ? std::vector<Value>() : settings->entries(), claims);
}

/// Without DeepSpeed or FSDP, AdamW's gradients and moments take the dtype of the weights as they were loaded.
bool keeps_loaded_bf16(TrainerJob& job) {
  if (job.tool == Tool::llamafactory) return job.flag({"pure_bf16"});
  const std::string dtype = loaded_dtype(job);
  return dtype == "bf16" || (dtype == "auto" && !job.flag({"fp16"}));
}

void read_master(TrainerJob& job) {
  const Value source = job.place_of({"torch_dtype", "dtype", "pure_bf16"});
  const bool is_assumed = job.tool == Tool::trainer && loaded_dtype(job) == "auto";
  job.claims.follow_plan("precision.master", source, [=](const Scenario& s) {
    const bool has_master = outgrows_ddp(s.plan) || s.train.lora || s.precision.dtype != DType::bf16 ||
                            (is_assumed && !has_transformers_5(s));
    return has_master ? "true" : "false";
  });
  job.claims.follow_plan("precision.grad_dtype", source, [](const Scenario& s) {
    return s.precision.master && !outgrows_ddp(s.plan) ? "fp32" : "same";
  });
  if (!is_assumed) return;
  job.claims.notes.push_back(
      fmt::format("{} is taken to load a bf16 model and train it with no fp32 copy, as it does from transformers 5 on; "
                  "if its program loads in fp32, pass --set precision.master=true",
                  printable(job.place.origin)));
}

}  // namespace

bool has_transformers_5(const Scenario& scenario) {
  constexpr int kItsYear = 2026;
  return scenario.plan.software_year.value_or(kItsYear) >= kItsYear;
}

/// With no flag the job takes its checkpoint's dtype, which is assumed to be our default.
void read_trainer_dtype(TrainerJob& job, bool under_deepspeed) {
  const bool fp16 = job.flag({"fp16"});
  const bool bf16 = job.flag({"bf16"}, job.tool == Tool::trl && !fp16) || job.flag({"pure_bf16"});
  if (bf16 && fp16) job.place_of({"fp16"}).reject("bf16 is on too; keep one");
  const std::string dtype = loaded_dtype(job);
  if (dtype == "fp32") job.imply("load.dtype", {"dtype", "torch_dtype"}, "fp32");
  if (bf16) return job.imply("precision.dtype", {job.flag({"pure_bf16"}) ? "pure_bf16" : "bf16"}, "bf16");
  if (fp16) return job.imply("precision.dtype", {"fp16"}, "fp16");
  if (dtype != "auto") {
    // ms-swift runs fp32 weights under fp16's autocast, unless it is told not to.
    const bool is_half = dtype == "fp32" && job.tool == Tool::swift && job.flag({"fp16"}, true);
    return job.imply("precision.dtype", {"dtype", "torch_dtype"}, is_half ? "fp16" : dtype);
  }
  if (job.tool == Tool::swift) return;
  if (under_deepspeed) return job.imply("precision.dtype", {"bf16"}, "fp32");
  if (job.tool == Tool::llamafactory) return;
  job.claims.derive_text("precision.dtype", job.place_of({"bf16"}), Basis::by_default,
                         [](const Scenario& s) { return has_transformers_5(s) ? "" : "fp32"; });
}

void read_trainer_sharding(TrainerJob& job, Method method) {
  const Value no_config = job.place_of({"deepspeed"});
  job.claims.add("precision.loss_scale.rule", no_config, "pytorch", Basis::by_default);
  job.claims.add("plan.zero", no_config, 0, Basis::by_default);
  if (const Value* fsdp = job.known({"fsdp"}); fsdp != nullptr && !is_off(*fsdp)) {
    const Value* settings = job.find({"fsdp_config"});
    if (job.tool == Tool::swift) {
      read_swift_fsdp(*fsdp, job.claims);
    } else {
      read_fsdp(*fsdp, settings == nullptr ? std::vector<Value>() : settings_in(*settings).entries(), job.claims);
    }
  }
  const bool is_sharded = std::ranges::any_of(
      job.claims.claims, [](const Claim& claim) { return claim.key == "plan.zero" && claim.basis == Basis::written; });
  Value loaded = job.place_of({"dtype", "torch_dtype"});
  if (loaded.key.empty()) loaded.path = "dtype";
  if (method == Method::lora && loaded_dtype(job) == "fp32" && job.flag({"bf16", "fp16"}, job.tool != Tool::trainer)) {
    // No tensor more than doubles, and autocast saves a 16-bit copy of the weights.
    job.claims.leave_out(loaded, Difference::more_memory, "keeps the frozen weights in fp32", 2);
  }
  if (is_sharded) {
    if (!job.flag({"pure_bf16"})) return;
    return job.claims.leave_out(job.place_of({"pure_bf16"}), Difference::less_memory, "may keep FSDP's shards in bf16");
  }
  // peft widens its adapters and not its modules_to_save, where LLaMA-Factory widens all that trains.
  if (method == Method::lora && job.tool != Tool::llamafactory && keeps_loaded_bf16(job)) {
    job.claims.follow_plan("precision.also_train_master", loaded, [](const Scenario& s) {
      const bool trains_whole_parts = s.train.lora && s.train.lora->also_trains.has_whole_part();
      return trains_whole_parts && !outgrows_ddp(s.plan) && s.precision.dtype == DType::bf16 ? "false" : "";
    });
  }
  if (method != Method::lora && keeps_loaded_bf16(job)) return read_master(job);
  if (method != Method::lora && loaded_dtype(job) == "fp16") {
    job.claims.leave_out(loaded, Difference::other_job,
                         "trains fp16 weights with no fp32 copy, at which the scaler stops");
  }
  job.claims.follow_plan("precision.grad_dtype", no_config, [](const Scenario& s) {
    // DeepSpeed keeps fp32 gradients only under ZeRO.
    return s.precision.master && (s.plan.zero > 0 || s.plan.tp == 1) ? "fp32" : "same";
  });
}

/// ZeRO-3 builds the model already sharded. Otherwise the two tools load it onto the card, and a plain script loads it
/// into host memory.
void read_trainer_loading(TrainerJob& job, Method method) {
  const bool saves_host = job.flag({"low_cpu_mem_usage"}, true);
  const bool on_card = job.tool == Tool::swift || (job.tool == Tool::llamafactory && saves_host);
  const Value source{.path = "how the job loads", .origin = job.place.origin};
  job.claims.follow_plan("load.weights", source, [=](const Scenario& s) {
    return s.plan.zero == 3 ? "sharded" : on_card ? "card" : "host";
  });
  // LLaMA-Factory then turns all that trains into fp32. A sharded load has no whole copy, so this holds at any stage.
  if (job.tool == Tool::llamafactory && method == Method::full && !job.flag({"pure_bf16"}) &&
      !job.flag({"freeze_language_model"})) {
    job.claims.add("load.dtype", source, "fp32", Basis::by_default);
  }
}

}  // namespace shardlab::frameworks
