#include "frameworks/deepspeed/import.h"

#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <cmath>

#include "core/units.h"
#include "model/weight_shapes.h"
#include "scenario/text.h"

namespace shardlab::frameworks {
namespace {

/// No fewer than the parameters in the matrices of at most so many elements.
int64_t elements_under(const Scenario& scenario, double most_elements) {
  const ModelShape& model = scenario.model;
  int64_t elements = 0;
  const auto add = [&](int64_t rows, int64_t columns, int64_t matrices) {
    if (static_cast<double>(rows * columns) <= most_elements) elements += rows * columns * matrices;
  };
  // The matrices of other mixers may all be small.
  if (model.latent || model.delta_net) return model.layers * layer_elements(model);
  add(model.hidden, model.heads * model.head_dim, 2 * model.layers);
  add(model.hidden, model.kv_heads * model.head_dim, 2 * model.layers);
  add(model.hidden, model.ffn, 3 * model.layers * std::max<int64_t>(1, model.experts));
  add(model.hidden, model.vocab, 2);
  if (const auto& tower = model.vision) {
    add(tower->hidden, tower->hidden, 4 * tower->layers);
    add(tower->hidden, tower->ffn, 3 * tower->layers);
    add(model.hidden, model.hidden, 2);
  }
  return elements +
         (scenario.train.lora ? 14 * model.layers * scenario.train.lora->rank * std::max(model.hidden, model.ffn) : 0);
}

constexpr int64_t kMostCount = 1 << 24;
constexpr int64_t kMostElements = int64_t{1} << 53;

bool is_auto(const Value* value) { return value != nullptr && boost::iequals(value->scalar, "auto"); }

/// The name that --ignore takes: the path's last part, or its section where that part is only `type` or `device`.
std::string short_name(const std::string& path) {
  const Names parts = split_at(path, ".");
  const bool is_vague = parts.size() > 1 && (parts.back() == "type" || parts.back() == "device");
  return parts[parts.size() - (is_vague ? 2 : 1)];
}

class ConfigReader {
 public:
  explicit ConfigReader(const Value& config) : config_(config) {}

  Claims read() {
    claims_.add("plan.framework", Claims::with_text({.origin = config_.origin}, "deepspeed"), Basis::by_default);
    for (const KeyRow& row : config_options().rows) read_row(row);
    if (const Value* size = setting_of("plan.cp"); size != nullptr && !is_auto(size))
      claims_.add("plan.cp_style", *size, "ulysses");
    read_batch();
    read_zero();
    read_precision();
    read_optimizer();
    const Value* remarks = find(&config_, "shardlab");
    for (const Value& entry : config_.entries()) {
      if (&entry != remarks) account_for(entry);
    }
    if (remarks != nullptr) claims_.add_remarks(*remarks);
    for (Unmodelled& each : claims_.unmodelled) each.setting = short_name(each.setting);
    for (const auto& [setting, sizing] : std::exchange(claims_.sizings, {}))
      claims_.sizings[short_name(setting)] = sizing;
    return std::move(claims_);
  }

 private:
  const Value* find(const Value* section, std::string_view name) {
    if (section == nullptr) return nullptr;
    for (const Value& entry : section->entries()) {
      if (entry.kind == Value::Kind::null && entry.key == name &&
          !option_list("deepspeed", "nullable").knows(entry.key)) {
        entry.reject("DeepSpeed stops at a null here; give a value, or remove the key");
      }
    }
    const Value* value = section->find(name);
    read_.insert(value);
    return value;
  }

  /// An "auto" is left to the other files, the options and our defaults.
  const Value* literal(const Value* section, std::string_view name) {
    const Value* value = find(section, name);
    return is_auto(value) ? nullptr : value;
  }

  /// The key's setting as it is written, which may be "auto". Null if it is absent.
  const Value* setting_of(KeyName key) { return find_path(config_path(key)); }

  const Value* find_path(const Names& path) {
    const Value* value = &config_;
    for (const std::string& name : path) {
      // An old config has `zero_optimization: true`.
      const bool is_switch =
          value != nullptr && boost::iequals(value->key, "zero_optimization") && value->kind == Value::Kind::scalar;
      value = is_switch ? nullptr : find(value, name);
    }
    return value;
  }

  void read_row(const KeyRow& row) {
    const Value* value = find_path(row.path());
    if (value == nullptr && !row.if_absent.scalar.empty()) assume(row.key, row.names.front(), row.if_absent.scalar);
    if (value == nullptr || is_auto(value) || (!row.off.empty() && value->scalar == row.off)) return;
    claims_.withdraw(row.key);
    claims_.add(row.key, *value, row.basis);
  }

  template <typename T>
  void assume(KeyName key, const std::string& path, const T& value) {
    claims_.add(key, {.path = path, .origin = config_.origin}, value, Basis::by_default);
  }

  /// batch = micro-batch x accumulation x replicas, so the third follows from any two, and the cards from all three.
  void read_batch() {
    const Value* batch = literal(&config_, "train_batch_size");
    const Value* micro = literal(&config_, "train_micro_batch_size_per_gpu");
    const Value* steps = literal(&config_, "gradient_accumulation_steps");
    const bool steps_are_auto = is_auto(config_.find("gradient_accumulation_steps"));
    const int64_t accumulation = steps == nullptr ? 1 : steps->integer(1, kMostCount);
    const Basis basis = steps == nullptr ? Basis::by_default : Basis::written;
    if (batch != nullptr && micro != nullptr) {
      if (steps == nullptr) return;
      const int64_t each = micro->integer(1, kMostCount) * accumulation;
      if (batch->integer(1, kMostCount) % each != 0) {
        batch->reject(fmt::format("this is no multiple of the micro-batch x the accumulation steps, {}", each));
      }
      Value cards = *batch;
      cards.path = "the cards that the three batch sizes need";
      claims_.derive("cluster.cards", cards, basis,
                     [replicas = batch->integer(1, kMostCount) / each](const Scenario& s) {
                       return std::min(replicas * s.plan.tp * s.plan.cp, kMostCount + 1) * s.plan.pp;
                     });
    } else if (batch != nullptr && !steps_are_auto) {
      claims_.derive("plan.micro_batch", *batch, basis, [accumulation, value = *batch](const Scenario& s) {
        const int64_t passes = accumulation * std::max(1, s.replicas());
        if (s.train.global_batch % passes != 0) {
          value.reject(fmt::format("this does not divide into {} replicas x {} accumulation steps; set cluster.cards",
                                   s.replicas(), accumulation));
        }
        return s.train.global_batch / passes;
      });
    } else if (batch == nullptr && (steps != nullptr || (micro != nullptr && !steps_are_auto))) {
      claims_.derive("train.global_batch", steps == nullptr ? *micro : *steps, basis,
                     [=](const Scenario& s) { return s.plan.micro_batch * accumulation * std::max(1, s.replicas()); });
    }
  }

  void read_zero() {
    const Value* zero = find(&config_, "zero_optimization");
    if (zero != nullptr && zero->kind == Value::Kind::scalar)
      return claims_.add("plan.zero", *zero, zero->flag() ? 1 : 0);
    const Value* written = literal(zero, "stage");
    const int64_t stage = written == nullptr ? 0 : written->integer(0, 3);
    assume("plan.zero", "zero_optimization.stage", 0);

    assume("plan.overlap_dp", "zero_optimization.overlap_comm", stage == 3);
    claims_.follow_plan("profile.memory.reduce_buffers", {.path = "overlap_comm", .origin = config_.origin},
                        [](const Scenario& s) { return s.plan.zero == 2 && s.plan.overlap_dp ? "2" : ""; });
    read_buckets(zero, stage);
    read_offload(zero, stage);
    for (const auto& [key, name] : {std::pair{"plan.shard_group"_key, "mics_shard_size"},
                                    {"plan.regather_group"_key, "zero_hpz_partition_size"}}) {
      const Value* size = literal(zero, name);
      const int64_t least = key == "plan.shard_group" ? 1 : 2;
      if (size == nullptr || stage == 0 || size->integer(-1, kMostCount) < least) continue;
      if (least == 2 && stage != 3) continue;
      claims_.add(key, *size);
      // Our default count of cards could not hold one group.
      if (Cluster().cards % size->integer(1, kMostCount) != 0) claims_.add("cluster.cards", *size, Basis::by_default);
    }
  }

  void read_buckets(const Value* zero, int64_t stage) {
    const Value* reduce = setting_of("plan.bucket_elements");
    if (is_auto(reduce)) {
      claims_.derive("plan.bucket_elements", *reduce, Basis::by_default, [](const Scenario& s) {
        return s.model.hidden == 0 ? std::nullopt : std::optional(s.model.hidden * s.model.hidden);
      });
    } else {
      assume("plan.bucket_elements", "zero_optimization.reduce_bucket_size", 500'000'000);
    }
    const Value* gather = literal(zero, "allgather_bucket_size");
    const int64_t bucket = reduce == nullptr || is_auto(reduce) ? 500'000'000 : reduce->integer(1, kMostElements);
    if (gather != nullptr && (stage == 1 || stage == 2) && gather->integer(1, kMostElements) != bucket) {
      claims_.leave_out(*gather, Difference::other_time, "gathers in other buckets than it reduces in");
    }
    read_stage_3(zero, stage == 3);
  }

  /// DeepSpeed takes each of these with or without its prefix.
  const Value* of_stage_3(const Value* zero, const std::string& name) {
    const Value* plain = literal(zero, name);
    const Value* prefixed = literal(zero, "stage3_" + name);
    return prefixed == nullptr ? plain : prefixed;
  }

  void read_stage_3(const Value* zero, bool is_stage_3) {
    const Value* ahead = of_stage_3(zero, "prefetch_bucket_size");
    const Value* live = of_stage_3(zero, "max_live_parameters");
    const Value* reuse = of_stage_3(zero, "max_reuse_distance");
    const Value* small = of_stage_3(zero, "param_persistence_threshold");
    if (const Value* group = literal(zero, "sub_group_size")) {
      claims_.add("profile.memory.update_elements", *group,
                  std::llround(std::clamp(group->number(0, 1e30), 1.0, 1e15)));
    }
    if (!is_stage_3) return;
    if (ahead != nullptr) {
      const double most = live == nullptr ? 1e9 : live->number(0, 1e30);
      claims_.derive("plan.prefetch", *ahead, Basis::written,
                     [size = std::llround(std::min({ahead->number(0, 1e30), most, 1e15}))](const Scenario& s) {
                       const int64_t layer = layer_elements(s.model);
                       return size == 0 ? 0 : std::clamp<int64_t>(layer == 0 ? 1 : size / layer, 1, kMaxLayers);
                     });
    }
    // Up to this size a parameter is a norm, a bias or an adapter, and all of them together are slight.
    constexpr double kSmallElements = 1e6;
    if (small != nullptr && small->number(0, 1e30) > kSmallElements) {
      claims_.leave_out_at_most(
          *small, Difference::more_memory, "keeps whole the matrices that are smaller than it",
          [most = small->number(0, 1e30)](const Scenario& s) { return 2 * elements_under(s, most); });
    }
    if (reuse != nullptr)
      claims_.add("profile.memory.reuse_elements", *reuse, std::llround(std::min(reuse->number(0, 1e30), 1e15)));
  }

  void read_offload(const Value* zero, int64_t stage) {
    Names parts;
    const Value* source = nullptr;
    const char* weights_switch =
        find(zero, "cpu_offload_params") == nullptr ? "cpu_offload_param" : "cpu_offload_params";
    for (const auto& [part, section, old_name, from_stage] :
         {std::tuple{"optimizer", "offload_optimizer", "cpu_offload", 1},
          {"weights", "offload_param", weights_switch, 3}}) {
      const Value* device = literal(find(zero, section), "device");
      const Value* old = literal(zero, old_name);
      const std::size_t place = device == nullptr ? 0 : device->choice({"none", "cpu", "nvme"});
      if (stage < from_stage || (place == 0 && (old == nullptr || !old->flag()))) continue;
      if (place == 2) claims_.leave_out(*device, Difference::slower, "offloads to NVMe, not to host memory");
      parts.emplace_back(part);
      source = place == 0 ? old : device;
    }
    if (source != nullptr) claims_.add("plan.offload", *source, boost::join(parts, ","));
  }

  void read_precision() {
    const Value* fp16 = find(&config_, "fp16");
    const Value* bf16 = find(&config_, config_.find("bf16") == nullptr ? "bfloat16" : "bf16");
    const Value* half = find(fp16, "enabled");
    const Value* brain = find(bf16, "enabled");
    const auto is_on = [](const Value* enabled) { return enabled != nullptr && !is_auto(enabled) && enabled->flag(); };
    if (is_on(half) && is_on(brain)) half->reject("bf16 is enabled too; keep one");
    if (is_on(half) || is_on(brain)) {
      claims_.add("precision.dtype", is_on(half) ? *half : *brain, is_on(half) ? "fp16" : "bf16");
    } else if (!is_auto(brain)) {
      assume("precision.dtype", "fp16.enabled", is_auto(half) ? "fp16" : "fp32");
    }
    const Value* fixed = literal(fp16, "loss_scale");
    if (fixed != nullptr && fixed->number(0, 1e38) > 0) claims_.add("precision.loss_scale", *fixed);
    if (const Value* power = literal(fp16, "initial_scale_power")) {
      claims_.add("precision.loss_scale.initial", *power, std::exp2(power->number(0, 126)));
    }
  }

  /// Claims the defaults of FusedAdam and DeepSpeedCPUAdam for what `settings` leaves out. Their eps equals our
  /// default.
  void assume_adam_defaults(const Value* settings) {
    if (find(settings, "lr") == nullptr) assume("train.lr", "optimizer.params.lr", 1e-3);
    if (find(settings, "weight_decay") == nullptr) assume("train.weight_decay", "optimizer.params.weight_decay", 0);
    if (find(settings, "betas") != nullptr) return;
    const Value place{.path = "optimizer.params.betas", .origin = config_.origin};
    claims_.add("train.betas", Claims::with_numbers(place, {0.9, 0.999}), Basis::by_default);
  }

  /// An Adam is DeepSpeed's own fused one, unless the config asks for PyTorch's.
  void read_optimizer_kind(const Value& type, const Value* settings) {
    const std::string name = boost::to_lower_copy(type.text());
    const Value* plain = literal(settings, "torch_adam");
    if (name == "adam" || name == "adamw") {
      return claims_.add("plan.fuse_update", plain == nullptr ? type : *plain, plain == nullptr || !plain->flag());
    }
    if (name == "muon") {
      claims_.add("train.optimizer", type, "muon");
      claims_.add("train.muon_scale", type, "original");  // runtime/zero/muon/original_muon.py
      if (const Value* momentum = literal(settings, "momentum")) claims_.add("train.muon_momentum", *momentum);
      return;
    }
    // Lamb keeps the same two moments. These others keep one, or none.
    const bool is_leaner = is_one_of(name, {"lion", "adagrad", "sgd"});
    const Difference difference = name == "lamb" ? Difference::other_values
                                  : is_leaner    ? Difference::less_memory
                                                 : Difference::other_job;
    claims_.leave_out(type, difference, fmt::format("trains with {}, and not with AdamW", type.shown()));
    if (settings == nullptr) return;
    for (const Value& entry : settings->entries()) read_.insert(&entry);
  }

  void read_optimizer() {
    const Value* optimizer = find(&config_, "optimizer");
    const Value* type = find(optimizer, "type");
    const Value* settings = find(optimizer, "params");
    if (type != nullptr) read_optimizer_kind(*type, settings);
    if (type != nullptr) assume_adam_defaults(settings);
    const Value* scheduler = find(&config_, "scheduler");
    if (const Value* kind = find(scheduler, "type")) {
      const std::map<std::string, std::string> shapes = {
          {"WarmupLR", "constant"}, {"WarmupDecayLR", "linear"}, {"WarmupCosineLR", "cosine"}};
      if (shapes.contains(kind->text())) {
        claims_.add("train.lr_schedule", *kind, shapes.at(kind->text()));
      } else {
        claims_.leave_out(*kind, Difference::other_values, "is taken as a constant learning rate");
      }
    }
  }

  /// Records the setting, or those of a section, unless it has been read or is harmless.
  void account_for(const Value& setting) {
    const OptionList& list = config_options();
    const bool is_section = setting.kind == Value::Kind::map;
    const Value* enabled = is_section ? setting.find("enabled") : nullptr;
    if (list.knows(setting.key) || (enabled != nullptr && is_off(*enabled))) return;
    // A schedule's settings shape only the learning rate.
    if (setting.key == "scheduler" || (!is_section && read_.contains(&setting))) return;
    if (boost::iequals(setting.scalar, "auto") || list.leave_out(setting, claims_)) return;
    if (is_section && (read_.contains(&setting) || setting.key == "activation_checkpointing")) {
      for (const Value& entry : setting.entries()) account_for(entry);
    } else if (!is_off(setting)) {
      leave_out_unfamiliar(setting, option_list("deepspeed", "suggested").known, claims_);
    }
  }

  const Value& config_;
  Claims claims_;
  std::set<const Value*> read_;
};

}  // namespace

bool is_deepspeed(const Value& document) { return has_any(document, option_list("deepspeed", "marks").known); }

Claims read_deepspeed(const Value& config) { return ConfigReader(config).read(); }

int64_t layer_elements(const ModelShape& model) {
  if (model.layers == 0) return 0;
  const LayerStack stack = model_of(model).layers;
  int64_t elements = 0;
  for (std::size_t kind = 0; kind < stack.kinds.size(); ++kind) {
    const int64_t layers = std::ranges::count(stack.kind_of_layer, kind);
    for (const WeightShape& weight : weights_of(stack.kinds[kind], stack.hidden)) {
      elements += layers * weight.rows * weight.cols * std::max<int64_t>(1, weight.experts);
    }
  }
  return elements / stack.depth();
}

}  // namespace shardlab::frameworks
