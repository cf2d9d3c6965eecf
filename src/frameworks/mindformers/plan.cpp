// Reads and writes the parallelism and the recompute of a MindFormers job. The rules are those of
// trainer/base_trainer.py and of LayerSetting in models/utils.py.
#include <numeric>

#include "frameworks/mindformers/job.h"
#include "scenario/plan_layers.h"
#include "scenario/rules/launches.h"

namespace shardlab::frameworks {
namespace {

constexpr const char* kInterleaves = "parallel.pipeline_config.pipeline_interleave";
constexpr const char* kShardsSums = "parallel.parallel_optimizer_config.gradient_accumulation_shard";
constexpr const char* kShardSize = "parallel.parallel_optimizer_config.optimizer_weight_shard_size";
constexpr const char* kRecompute = "recompute_config.recompute";
constexpr const char* kSelects = "recompute_config.select_recompute";

Spellings batch_names() { return {"runner_config.batch_size", "batch_size"}; }
Spellings accumulation_names() { return {"runner_config.gradient_accumulation_steps", "gradient_accumulation_steps"}; }
/// An option on the command line wins over the file.
Spellings command_first(Spellings names) {
  std::ranges::reverse(names);
  return names;
}

/// A number for all, a list of one for each stage, or such a list for each round of chunks; in the model's order.
std::vector<int64_t> numbers_by_chunk(const Value& value, int64_t stages, int64_t rounds) {
  std::vector<int64_t> numbers;
  const bool is_nested = !value.children.empty() && value.children.front().kind == Value::Kind::list;
  if (is_nested && std::ssize(value.children) != rounds)
    value.reject(fmt::format("expected {} lists, as pp_interleave_num says", rounds));
  for (int64_t round = 0; round < rounds; ++round) {
    const Value& row = is_nested ? value.children[round] : value;
    if (row.kind == Value::Kind::list && std::ssize(row.children) != stages)
      row.reject(fmt::format("expected a number for each of {} stages", stages));
    for (int64_t stage = 0; stage < stages; ++stage)
      numbers.push_back((row.kind == Value::Kind::list ? row.children[stage] : row).integer(-kMaxLayers, kMaxLayers));
  }
  return numbers;
}

/// Of a recompute setting that is true, false or such a list. True is every layer.
std::vector<int64_t> counts_by_stage(const Value& value, int64_t stages) {
  if (value.kind != Value::Kind::list) return std::vector<int64_t>(stages, value.flag() ? kMaxLayers : 0);
  const bool is_nested = !value.children.empty() && value.children.front().kind == Value::Kind::list;
  const std::vector<int64_t> numbers = numbers_by_chunk(value, stages, is_nested ? std::ssize(value.children) : 1);
  std::vector<int64_t> counts(stages);
  for (int64_t chunk = 0; chunk < std::ssize(numbers); ++chunk)
    counts[chunk % stages] += std::max<int64_t>(0, numbers[chunk]);
  return counts;
}

void read_stages(OptionJob& job, int64_t stages) {
  const int64_t asked = job.count({model_field("pp_interleave_num")}, 1);
  const int64_t rounds = job.flag({kInterleaves}) && stages > 1 ? std::min(asked, kMaxLayers) : 1;
  job.imply("plan.vpp", {model_field("pp_interleave_num")}, std::to_string(rounds));
  if (rounds < asked)
    job.claims.notes.emplace_back("pp_interleave_num has no effect without a pipeline and pipeline_interleave");
  const std::string scheduler = job.word({"parallel.pipeline_config.pipeline_scheduler"}, "1f1b");
  if (scheduler == "gpipe") job.imply("plan.schedule", {"parallel.pipeline_config.pipeline_scheduler"}, "gpipe");
  const Value* offset = job.known({model_field("offset")});
  if (offset == nullptr || stages == 1) return;
  job.claims.derive_text("plan.stage_layers", *offset, Basis::written,
                         [=, offsets = numbers_by_chunk(*offset, stages, rounds)](const Scenario& s) {
                           std::vector<int64_t> layers = offsets;
                           for (int64_t& count : layers) count += s.model.layers / (stages * rounds);
                           const bool is_even = std::ranges::count(offsets, 0) == std::ssize(offsets);
                           const bool is_its_plan = s.plan.pp == stages && s.plan.vpp == rounds;
                           return is_even || !is_its_plan ? "" : fmt::format("{}", fmt::join(layers, ","));
                         });
}

/// The default selection is the MLP's product and its activation. A map names ops by patterns.
void read_selection(OptionJob& job, int64_t stages, const std::vector<int64_t>& whole) {
  const Value* selection = job.known({kSelects});
  if (selection != nullptr && selection->kind == Value::Kind::map) {
    const auto is_product = [](const Value& entry) { return boost::contains(entry.key, "mul"); };
    const auto product = std::ranges::find_if(selection->children, is_product);
    if (product == selection->children.end())
      return job.claims.leave_out(*selection, Difference::less_memory, "recomputes other ops than the MLP's product");
    selection = &*product;
  }
  if (selection == nullptr) return;
  // The first stage holds the most micro-batches, so its count stands for all.
  const std::vector<int64_t> counts = counts_by_stage(*selection, stages);
  const Value source = job.place_of({kSelects});
  if (std::ranges::equal(counts, whole, std::less_equal())) return;
  if (counts[0] <= whole[0])
    return job.claims.leave_out(source, Difference::less_memory, "selects layers only in later stages");
  job.claims.derive_text("plan.recompute_activation", source, Basis::written, [=](const Scenario& s) {
    const bool is_all = s.plan.pp != stages || counts[0] >= layers_by_stage(s.plan, s.model.layers)[0];
    return is_all ? "true" : std::to_string(counts[0] - whole[0]);
  });
  job.claims.leave_out(source, Difference::faster,
                       "selects fewer layers in later stages than in the first, whose count is taken");
  job.claims.sizings[source.path] = [=](const Scenario& s, Unmodelled& /*setting*/) {
    const std::vector<int> layers = layers_by_stage(s.plan, s.model.layers);
    return s.plan.pp == stages && !std::ranges::equal(counts, layers, [&](int64_t count, int64_t all) {
             return count >= std::min(all, counts[0]);
           });
  };
}

void read_recompute_config(OptionJob& job, int64_t stages) {
  const Value* given = job.known({kRecompute});
  const std::vector<int64_t> counts = given == nullptr ? std::vector<int64_t>(stages) : counts_by_stage(*given, stages);
  const bool recomputes = std::ranges::max(counts) > 0;
  job.imply("plan.recompute", {kRecompute}, recomputes ? "full" : "none");
  if (recomputes && given->kind == Value::Kind::list) {
    job.claims.derive_text("plan.recompute_layers", *given, Basis::written, [=](const Scenario& s) {
      const std::vector<int> layers = layers_by_stage(s.plan, s.model.layers);
      if (s.plan.recompute != Recompute::full || s.plan.pp != stages) return std::string();
      std::vector<int64_t> held = counts;
      for (int64_t stage = 0; stage < stages; ++stage) held[stage] = std::min<int64_t>(held[stage], layers[stage]);
      const auto is_as_largest = [&](int64_t count, int64_t all) {
        return count == std::min(all, std::ranges::max(held));
      };
      return std::ranges::equal(held, layers, is_as_largest) ? std::to_string(std::ranges::max(held))
                                                             : fmt::format("{}", fmt::join(held, ","));
    });
  }
  read_selection(job, stages, counts);
}

void read_sequence_split(OptionJob& job) {
  const int64_t cp = job.count({"parallel_config.context_parallel"}, 1);
  const Spellings algorithm = {"parallel_config.context_parallel_algo"};
  const std::string style = job.word(algorithm, "colossalai_cp");
  const bool has_ring = job.flag({model_field("use_ring_attention")});
  const int64_t degree = job.count({"parallel_config.ulysses_degree_in_cp"}, 1);
  if (cp == 1) return;
  job.imply("plan.cp_style", algorithm,
            style == "ulysses_cp"  ? "ulysses"
            : style == "hybrid_cp" ? "hybrid"
            : has_ring             ? "ring"
                                   : "allgather");
  if (style == "hybrid_cp")
    job.imply("plan.ulysses_degree", {"parallel_config.ulysses_degree_in_cp"}, std::to_string(degree));
}

/// While micro-batches accumulate, the sums of the gradients stay whole unless the job shards them too.
void read_optimizer_sharding(OptionJob& job, bool is_automatic) {
  const Spellings names = {"parallel.enable_parallel_optimizer"};
  const bool shards = job.flag(names) && is_automatic;
  job.claims.derive("plan.zero", job.place_of(names), Basis::written,
                    [=, shards_sums = job.flag({kShardsSums})](const Scenario& s) {
                      const bool accumulates = s.train.global_batch > int64_t{s.plan.micro_batch} * s.replicas();
                      return !shards ? 0 : !accumulates ? 3 : shards_sums ? 2 : 1;
                    });
  job.claims.derive("plan.shard_group", job.place_of({kShardSize}), Basis::written,
                    [size = job.count({kShardSize}, -1, -1)](const Scenario& s) {
                      return size > 0 && s.plan.zero > 0 && size < int64_t{s.replicas()} * s.plan.cp
                                 ? std::optional(size)
                                 : std::nullopt;
                    });
}

/// MindFormers passes over parallel_config outside its automatic modes, which the job's author cannot have meant.
bool follows_parallel_config(OptionJob& job) {
  const bool is_parallel = job.flag({"use_parallel"}, true);
  const bool is_automatic =
      is_listed("1 2 semi_auto_parallel auto_parallel", job.word({"parallel.parallel_mode"}, "1"));
  for (const char* axis :
       {"model_parallel", "pipeline_stage", "context_parallel", "expert_parallel", "data_parallel"}) {
    const bool is_idle = !is_parallel || (!is_automatic && axis != std::string_view("data_parallel"));
    if (!is_idle || job.count({fmt::format("parallel_config.{}", axis)}, 1) == 1) continue;
    job.place_of({is_parallel ? "parallel.parallel_mode" : "use_parallel"})
        .reject(fmt::format("MindFormers then takes parallel_config.{} as 1; change one of the two", axis));
  }
  return is_parallel && is_automatic;
}

void write_stage_offsets(JobEdit& edit, const Scenario& scenario) {
  const Plan& plan = scenario.plan;
  std::vector<std::vector<int64_t>> offsets(plan.vpp);
  int chunk = 0;
  for (const int layers : layers_by_chunk(plan, scenario.model.layers))
    offsets[chunk++ / plan.pp].push_back(layers - scenario.model.layers / (int64_t{plan.pp} * plan.vpp));
  const bool is_even =
      std::ranges::all_of(offsets, [&](const auto& row) { return std::ranges::count(row, 0) == plan.pp; });
  edit.set_unless({model_field("offset")},
                  is_even         ? emitting::Json(0)
                  : plan.vpp == 1 ? emitting::Json(offsets[0])
                                  : emitting::Json(offsets),
                  0);
  edit.set_unless({model_field("pp_interleave_num")}, plan.vpp, 1);
  if (plan.vpp > 1) edit.set({kInterleaves}, true);
}

void write_recompute_config(JobEdit& edit, const Scenario& scenario) {
  const Plan& plan = scenario.plan;
  const std::vector<int> layers = layers_by_stage(plan, scenario.model.layers);
  const bool is_full = plan.recompute == Recompute::full;
  std::vector<int> whole;
  std::vector<int> selected;
  for (int stage = 0; stage < plan.pp; ++stage) {
    whole.push_back(is_full ? std::min(layers[stage], recomputed_in_stage(plan, stage).value_or(layers[stage])) : 0);
    selected.push_back(std::min(layers[stage], whole.back() + std::min(plan.recompute_activation, layers[stage])));
  }
  edit.set({kRecompute}, is_full && plan.recompute_layers ? emitting::Json(whole) : emitting::Json(is_full));
  const bool is_counted = plan.recompute_activation % kEveryLayer != 0;
  edit.set_unless({kSelects}, is_counted ? emitting::Json(selected) : emitting::Json(plan.recompute_activation > 0),
                  false);
  // Its lists have a number for each of the old stages.
  const Spellings regathers = {"recompute_config.select_comm_recompute"};
  if (edit.value(regathers).value_or("false") != "false") edit.set(regathers, true);
}

}  // namespace

void read_mindformers_plan(OptionJob& job) {
  const int64_t stages = std::min(job.count({"parallel_config.pipeline_stage"}, 1), kMaxLayers);
  const int64_t replicas = job.count({"parallel_config.data_parallel"}, 1);
  const int64_t in_pipeline = job.count({"parallel_config.micro_batch_num"}, 1);
  const int64_t steps = job.count(command_first(accumulation_names()), 1);
  const int64_t micro_batches = stages > 1 ? in_pipeline : steps;
  const int64_t samples = job.count(command_first(batch_names()), 1) * job.count({"micro_batch_interleave_num"}, 1);
  job.imply("plan.micro_batch", command_first(batch_names()), std::to_string(samples));
  const auto product = [](std::initializer_list<int64_t> counts) {
    return fmt::format("{:.0f}", std::accumulate(counts.begin(), counts.end(), 1.0, std::multiplies<double>()));
  };
  Value source = job.place_of({"parallel_config.data_parallel"});
  source.path = "batch_size x micro-batches x data_parallel";
  job.claims.add("train.global_batch", source, product({samples, micro_batches, replicas}));
  source.path = "the product of parallel_config";
  job.claims.add("cluster.cards", source,
                 product({replicas, stages, job.count({"parallel_config.model_parallel"}, 1),
                          job.count({"parallel_config.context_parallel"}, 1)}));
  job.claims.derive_text("plan.sp", job.place_of({"parallel_config.use_seq_parallel"}), Basis::by_default,
                         [asks = job.flag({"parallel_config.use_seq_parallel"})](const Scenario& s) {
                           return asks && s.plan.tp > 1 ? "true" : "false";
                         });
  job.claims.derive_text("plan.overlap_tp", job.place_of({model_field("fine_grain_interleave")}), Basis::by_default,
                         [pieces = job.count({model_field("fine_grain_interleave")}, 1)](const Scenario& s) {
                           return pieces > 1 && s.plan.tp > 1 ? "true" : "false";
                         });
  read_stages(job, stages);
  read_sequence_split(job);
  read_recompute_config(job, stages);
  read_optimizer_sharding(job, follows_parallel_config(job));
}

void write_mindformers(JobEdit& edit, const Scenario& scenario, const KeySet& keys) {
  const Plan& plan = scenario.plan;
  edit.write_rows(scenario, keys);
  if (has_any_of(keys, "cluster.cards plan.tp plan.pp plan.cp plan.micro_batch train.global_batch")) {
    edit.set({"parallel_config.data_parallel"}, scenario.replicas());
    edit.set(batch_names(), plan.micro_batch);
    edit.set_unless({"micro_batch_interleave_num"}, 1, 1);
    edit.set_unless({"parallel_config.micro_batch_num"}, plan.pp > 1 ? scenario.micro_batches() : 1, 1);
    edit.set_unless(accumulation_names(), plan.pp > 1 ? 1 : scenario.micro_batches(), 1);
    if (edit.value({"parallel.dataset_strategy"}))
      edit.notes.emplace_back("check that each row of parallel.dataset_strategy starts with the new data_parallel");
  }
  if (keys.contains("plan.sp")) edit.set({"parallel_config.use_seq_parallel"}, plan.sp);
  if (has_any_of(keys, "plan.pp plan.vpp plan.stage_layers")) write_stage_offsets(edit, scenario);
  if (has_any_of(keys, "plan.pp plan.vpp plan.recompute*")) write_recompute_config(edit, scenario);
  if (keys.contains("plan.zero")) {
    edit.set({"parallel.enable_parallel_optimizer"}, plan.zero > 0);
    edit.set_unless({kShardsSums}, plan.zero == 2, false);
  }
  if (keys.contains("plan.shard_group")) edit.set_unless({kShardSize}, plan.shard_group.value_or(-1), -1);
  if (keys.contains("train.seq") && edit.value({"train_dataset.data_loader.config.seq_length"}))
    edit.set({"train_dataset.data_loader.config.seq_length"}, scenario.train.seq);
  if (has_any_of(keys, "plan.tp plan.pp plan.ep"))
    edit.notes.emplace_back("a sharded checkpoint needs auto_trans_ckpt for the new plan");
}

std::optional<std::string> mindformers_fault(const Scenario& scenario) {
  const Plan& plan = scenario.plan;
  const bool accumulates = scenario.micro_batches() > 1;
  return first_broken({
      {plan.zero > 0 && (plan.zero == 3) == accumulates,
       accumulates ? "ZeRO-3 with several micro-batches; set plan.zero to 1 or 2"
                   : "ZeRO-1 or ZeRO-2 with one micro-batch; set plan.zero to 3"},
      {plan.recompute == Recompute::selective, "recompute of attention's core alone"},
      {plan.pp > scenario.micro_batches(), "fewer micro-batches than stages"},
      {plan.ep > scenario.replicas(), "more groups of experts than replicas"},
  });
}

}  // namespace shardlab::frameworks
