// The value of the key `pitfalls`.
#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string.hpp>

#include "core/units.h"
#include "scenario/keys/resilience_keys.h"

namespace shardlab {
namespace {

using enum PitfallKind;

Pitfall read_pitfall(const Value& item) {
  if (boost::contains(item.scalar, ",")) item.reject("a list needs its brackets, as in [a, b]");
  const bool is_map = item.kind == Value::Kind::map;
  if (is_map) item.require_values();
  Pitfall pitfall{
      static_cast<PitfallKind>((is_map ? item.at("kind") : item).choice({kPitfallNames.begin(), kPitfallNames.end()}))};
  const auto setting = [&](const char* key) {
    if (is_map) item.allow_only({"kind", key});
    return is_map ? item.find(key) : nullptr;
  };
  if (pitfall.kind == large_activations) {
    const Value* factor = setting("factor");
    pitfall.factor = factor != nullptr ? factor->number(1, 1e6) : 400;
  } else if (pitfall.kind == ai_cpu_fallback) {
    const Names ops = {"norm", "rope", "add", "embed"};
    const Value* op = setting("op");
    pitfall.op = ops[op != nullptr ? op->choice(ops) : 0];
  } else if (pitfall.kind == fixed_tile) {
    const Value* bytes = setting("bytes");
    pitfall.bytes = bytes != nullptr ? bytes->bytes() : 128 * kKiB;
    if (pitfall.bytes < kKiB) bytes->reject("expected 1 KiB or more");
  } else if (is_map) {
    item.allow_only({"kind"});
  }
  return pitfall;
}

std::string show_pitfall(const Pitfall& pitfall) {
  switch (pitfall.kind) {
    case large_activations: return fmt::format("{{kind: large_activations, factor: {}}}", pitfall.factor);
    case ai_cpu_fallback: return fmt::format("{{kind: ai_cpu_fallback, op: {}}}", pitfall.op);
    case fixed_tile:
      return fmt::format("{{kind: fixed_tile, bytes: {:g} KiB}}", static_cast<double>(pitfall.bytes) / kKiB);
    default: return std::string(name_of(pitfall.kind));
  }
}

/// What the scenario must have for the mistake to show, and whether it has.
std::pair<const char*, bool> need_of(const Pitfall& pitfall, const Scenario& s) {
  const bool is_fp16 = s.precision.dtype == DType::fp16;
  const int copies = s.replicas() * s.plan.cp;
  const bool is_spread = s.plan.zero > 0 && s.plan.shard_group.value_or(copies) > 1;
  const bool has_replicas =
      s.plan.zero == 0 ? s.replicas() > 1 : s.plan.shard_group.value_or(copies) < copies && s.replicas() > 1;
  switch (pitfall.kind) {
    case large_activations: return {"seeded weights", s.model.weights_folder.empty()};
    case overflow_flag_unread:
      return {"fp16 on a card that saturates, such as ascend-910a", is_fp16 && s.cluster.card.saturates_fp16};
    case clip_before_unscale: return {"fp16 and a train.clip", is_fp16 && s.train.clip > 0};
    case local_norm: return {"plan.zero of 1 or more over several cards", is_spread};
    case mean_of_means:
      return {"train.lengths, a next-token loss and no plan.loss_chunk",
              s.train.is_ragged() && s.plan.loss_chunk == 0 && !s.train.has_pairs()};
    case no_master_weights:
      return {"bf16 or fp16, and precision.master", s.precision.dtype != DType::fp32 && s.precision.master};
    case fp16_accumulation:
      return {"fp16 GEMMs, a dense model and no plan.overlap_tp",
              is_fp16 && !s.precision.fp8.is_on && s.model.experts == 0 && !s.plan.overlap_tp};
    case overflow_not_shared: return {"several cards", s.cluster.cards > 1};
    case rank_seeds:
      return {"seeded weights, and replicas: plan.zero 0, or a plan.shard_group",
              has_replicas && s.model.weights_folder.empty()};
    case missed_all_reduce: return {"replicas: plan.zero 0, or a plan.shard_group", has_replicas};
    case unclipped_copies: return {"plan.tp and a train.clip", s.plan.tp > 1 && s.train.clip > 0};
    case idle_experts_skip:
      return {"experts that plan.zero 2 or 3 shards, and no zero-bubble schedule",
              s.model.experts > 0 && is_spread && s.plan.zero >= 2 && s.plan.ep < copies &&
                  s.plan.schedule != PipelineSchedule::zero_bubble};
    case unsharded_data:
      return {"data parallelism, and samples of one length", s.replicas() > 1 && !s.train.is_ragged()};
    case weights_only_resume:
      return {"a checkpoint.dir to resume from, or a policy that restarts",
              !s.checkpoint.dir.empty() || s.recovery.has_policies() || !s.strategies.empty()};
    case whole_layer_shards:
      return {"plan.zero of 1 or more over several cards, and no plan.offload",
              is_spread && !s.plan.offload.optimizer && !s.plan.offload.weights};
    case ai_cpu_fallback:
      return {"an Ascend card, and a model with that op",
              s.cluster.ascend && (pitfall.op != "rope" || s.model.arch.has_rope)};
    case fixed_tile: break;
  }
  return {"", true};
}

}  // namespace

Field pitfall_list() {
  const auto set = [](Scenario& scenario, const Setting& setting) {
    scenario.pitfalls.clear();
    for (const Value& item : one_or_many(setting)) {
      const Pitfall pitfall = read_pitfall(item);
      if (scenario.has(pitfall.kind)) item.reject("it is listed twice");
      scenario.pitfalls.push_back(pitfall);
    }
  };
  const auto shown = [](const Scenario& scenario) {
    Names items;
    std::ranges::transform(scenario.pitfalls, std::back_inserter(items), show_pitfall);
    return items.empty() ? "" : "[" + boost::join(items, ", ") + "]";
  };
  return {"a list of [pitfalls](../tasks/lessons.md#pitfalls)", set, shown};
}

void check_pitfalls(const Scenario& scenario, const Settings& written) {
  const Setting* setting = written.find("pitfalls");
  if (setting == nullptr) return;
  for (const Value& item : one_or_many(*setting)) {
    const Pitfall pitfall = read_pitfall(item);
    if (const auto [need, is_met] = need_of(pitfall, scenario); !is_met)
      item.reject(fmt::format("it would change nothing here: it needs {}", need));
    if (const int64_t capacity = scenario.cluster.card.compute.cores.vector_buffer_bytes; pitfall.bytes > capacity) {
      item.reject(fmt::format("such a kernel would not compile: the tile needs {}, and the Unified Buffer has {}",
                              format_bytes(pitfall.bytes), format_bytes(capacity)));
    }
  }
}

}  // namespace shardlab
