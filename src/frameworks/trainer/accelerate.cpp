// The settings of accelerate's launcher and of PyTorch's FSDP, as claims. They follow accelerate 1.16.
#include <algorithm>
#include <boost/algorithm/string.hpp>

#include "frameworks/trainer/import.h"
#include "scenario/loading/unknown.h"
#include "scenario/text.h"

namespace shardlab::frameworks {
namespace {

/// Hands out the settings that are asked for, and keeps the rest.
class Unread {
 public:
  explicit Unread(const std::vector<Value>& settings) {
    for (const Value& setting : settings) add(setting);
  }

  std::vector<Value> take_all(std::string_view patterns) {
    const auto is_wanted = [&](const Value& setting) { return is_listed(patterns, setting.key); };
    std::vector<Value> taken;
    std::ranges::copy_if(settings_, std::back_inserter(taken), is_wanted);
    std::erase_if(settings_, is_wanted);
    return taken;
  }

  /// The last of them that has a value.
  std::optional<Value> take(std::string_view patterns) {
    std::vector<Value> taken = take_all(patterns);
    std::erase_if(taken, [](const Value& setting) { return setting.kind == Value::Kind::null; });
    return taken.empty() ? std::nullopt : std::optional(taken.back());
  }

  bool is_on(std::string_view patterns) {
    const Value setting = take(patterns).value_or(Value());
    return !is_off(setting) && setting.flag();
  }

  void account_for_rest(const OptionList& list, Claims& claims) const {
    for (const Value& setting : settings_) {
      if (list.knows(setting.key) || list.leave_out(setting, claims)) continue;
      if (setting.kind != Value::Kind::null) leave_out_unfamiliar(setting, {}, claims);
    }
  }

 private:
  void add(const Value& setting) {
    if (setting.kind != Value::Kind::map || setting.key.starts_with('_')) return settings_.push_back(setting);
    for (const Value& entry : setting.entries()) add(entry);
  }

  std::vector<Value> settings_;
};

void read_deepspeed_plugin(const Value& source, Unread& unread, Claims& claims) {
  const Value stage = unread.take("zero_stage").value_or(Claims::with_text(source, 2));
  claims.add("plan.zero", stage);
  claims.add("plan.overlap_dp", stage, stage.scalar == "3");
  claims.add("precision.grad_dtype", source, "same");
  claims.add("precision.master", source, true);
  Names parts;
  for (const auto& [part, name] :
       {std::pair{"optimizer", "offload_optimizer_device"}, {"weights", "offload_param_device"}}) {
    const std::optional<Value> device = unread.take(name);
    if (!device || is_off(*device) || (part == std::string_view("weights") && stage.scalar != "3")) continue;
    if (device->choice({"cpu", "nvme"}) == 1)
      claims.leave_out(*device, Difference::slower, "offloads to NVMe, not to host memory");
    parts.emplace_back(part);
  }
  if (!parts.empty()) claims.add("plan.offload", stage, boost::join(parts, ","));
}

void require_fsdp_word(const Value& word) {
  if (is_listed("1 true fsdp fsdp2", boost::to_lower_copy(word.text()))) return;  // these only switch it on
  std::ignore =
      word.choice(words_in("full_shard shard_grad_op no_shard hybrid_shard hybrid_shard_zero2 offload auto_wrap"));
}

}  // namespace

bool is_accelerate(const Value& document) { return has_any(document, {"compute_environment", "distributed_type"}); }

void read_accelerate(const std::vector<Value>& settings, Claims& claims) {
  Unread unread(settings);
  if (const auto count = unread.take("num_processes")) claims.add("cluster.cards", *count, Basis::by_default);
  if (const auto dtype = unread.take("mixed_precision"); dtype && !is_off(*dtype)) {
    if (dtype->scalar == "fp8") {
      claims.add("precision.gemm", *dtype, Basis::by_default);
      claims.add("precision.dtype", *dtype, "bf16", Basis::by_default);
    } else {
      claims.add("precision.dtype", *dtype, Basis::by_default);
    }
  }
  std::optional<Value> type = unread.take("distributed_type");
  for (const auto& [option, name] : {std::pair{"use_fsdp", "FSDP"}, {"use_deepspeed", "DEEPSPEED"}}) {
    if (const auto given = unread.take(option); given && !is_off(*given)) type = Claims::with_text(*given, name);
  }
  if (const auto config = unread.take("compute_environment"); config && !type) {
    config->reject("accelerate stops at a config with no distributed_type; add one, such as MULTI_NPU or FSDP");
  }
  const std::string kind = type ? boost::to_upper_copy(type->text()) : "NO";
  const std::vector<Value> of_fsdp = unread.take_all("fsdp_*");
  if (kind == "FSDP") {
    read_fsdp(*type, of_fsdp, claims);
    if (std::ranges::count(of_fsdp, "fsdp_auto_wrap_policy", &Value::key) == 0) {
      claims.leave_out({.path = "fsdp_auto_wrap_policy", .origin = type->origin, .line = type->line},
                       Difference::more_memory, "is not given, so accelerate gathers the whole model as one unit");
    }
  } else if (kind == "DEEPSPEED") {
    read_deepspeed_plugin(*type, unread, claims);
  } else if (!is_listed("NO FALSE MULTI_GPU MULTI_NPU", kind)) {
    claims.leave_out(*type, Difference::other_job, "is none of DDP, FSDP and DeepSpeed");
  }
  unread.account_for_rest(option_list("trainer", "accelerate"), claims);
}

void read_fsdp(const Value& mode, const std::vector<Value>& settings, Claims& claims) {
  std::vector<Value> named = settings;
  for (Value& setting : named) {
    if (setting.key.starts_with("fsdp_")) boost::erase_first(setting.key, "fsdp_");
    if (is_unknown(setting.scalar)) ask_for(setting);
  }
  Unread unread(named);
  if (const auto version = unread.take("version"); version && !is_listed("1 2", version->text()))
    version->reject("FSDP has versions 1 and 2");
  std::string words = mode.scalar;
  for (const Value& item : mode.children) words += " " + item.scalar;
  for (const std::string& word : words_in(words, " ,")) require_fsdp_word(Claims::with_text(mode, word));
  if (const auto strategy = unread.take("sharding_strategy reshard_after_forward")) {
    const std::map<std::string, std::string> numbered = {
        {"false", "shard_grad_op"}, {"2", "shard_grad_op"}, {"3", "no_shard"}, {"4", "hybrid"}, {"5", "hybrid zero2"}};
    const std::string name = boost::to_lower_copy(strategy->text());
    if (!numbered.contains(name)) require_fsdp_word(*strategy);
    words += " " + (numbered.contains(name) ? numbered.at(name) : name);
  }
  const auto has = [&](const char* word) { return boost::icontains(words, word); };
  const int stage = has("no_shard") ? 0 : has("shard_grad_op") || has("zero2") ? 2 : 3;
  claims.add("plan.zero", mode, stage);
  // accelerate turns all that trains into fp32 before it shards.
  claims.add("precision.master", mode, true);
  claims.add("precision.grad_dtype", mode, "fp32");
  if (stage > 0) {
    claims.withdraw("plan.framework");
    claims.add("plan.framework", mode, "fsdp2");
    claims.add("profile.time.unfused_share", mode, 1, Basis::by_default);  // accelerate patches no kernels in
    claims.add("profile.memory.fp32_shards", mode, true);
  }
  if (has("hybrid")) {
    claims.derive("plan.shard_group", mode, Basis::written, [](const Scenario& s) {
      return s.cluster.cards > s.cluster.cards_per_node ? std::optional(s.cluster.cards_per_node) : std::nullopt;
    });
  }
  if (unread.is_on("offload_params cpu_offload") || has("offload")) {
    if (stage == 3) {
      claims.add("plan.offload", mode, "optimizer,weights");
    } else {
      claims.leave_out(mode, Difference::less_memory, "keeps the state on the host");
    }
  }
  // With that setting only the first rank reads the model.
  claims.add("load.weights", mode, unread.is_on("cpu_ram_efficient_loading") ? "sharded" : "host");
  if (const auto recompute = unread.take("activation_checkpointing"); recompute && recompute->flag()) {
    claims.withdraw("plan.recompute");
    claims.add("plan.recompute", *recompute, "full");
  }
  unread.account_for_rest(option_list("trainer", "fsdp"), claims);
}

}  // namespace shardlab::frameworks
