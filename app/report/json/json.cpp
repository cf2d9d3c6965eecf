#include "app/report/json/json.h"

#include <nlohmann/json.hpp>

#include "app/report/json/json_parts.h"
#include "app/report/status.h"
#include "app/report/text/fine_tuning_text.h"
#include "app/report/text/scenario_text.h"
#include "frameworks/scenario_file.h"
#include "scenario/keys/keys.h"
#include "scenario/rules/launches.h"

namespace shardlab {

using Json = nlohmann::ordered_json;

// nlohmann finds these by argument-dependent lookup, so they stand in the namespace of the types.

template <typename T>
static Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

static void to_json(Json& json, const MemoryBytes& memory) {
  json["budget"] = memory.budget;
  json["weights"] = memory.weights;
  json["gradients"] = memory.gradients;
  json["optimizer"] = memory.optimizer;
  json["activations"] = memory.activations;
  json["buffers"] = memory.buffers;
  json["resident"] = memory.resident;
  json["peak_allocated"] = memory.peak_allocated;
  json["peak_reserved"] = memory.peak_reserved;
  json["communicators"] = memory.communicators;
  json["host"] = memory.host;
}

static void to_json(Json& json, const SentBytes& sent) {
  json["card_link"] = sent.card_link;
  json["pcie"] = sent.pcie;
  json["network"] = sent.network;
}

void to_json(Json& json, const StepParts& time) {
  json["compute"] = time.compute_s;
  json["recompute"] = time.recompute_s;
  json["exposed_comm"] = time.exposed_comm_s;
  json["bubble"] = time.bubble_s;
  json["host"] = time.host_s;
  json["update"] = time.update_s;
}

static void to_json(Json& json, const MemoryHolder& holder) {
  json["tensor"] = holder.tensor;
  json["owner"] = holder.owner;
  json["count"] = holder.count;
  json["bytes"] = holder.bytes;
}

void to_json(Json& json, const Finding& finding) { json = {{"kind", finding.kind}, {"message", finding.message}}; }

static void to_json(Json& json, const Remedy& remedy) {
  json["settings"] = remedy.settings;
  json["step_s"] = remedy.step_s;
  json["peak_reserved_bytes"] = remedy.peak_reserved_bytes;
}

static void to_json(Json& json, const OutOfMemory& failure) {
  json["card"] = failure.card;
  json["step"] = failure.step;
  json["op"] = failure.op;
  json["tensor"] = failure.tensor;
  json["requested_bytes"] = failure.requested_bytes;
  json["allocated_bytes"] = failure.allocated_bytes;
  json["reserved_bytes"] = failure.reserved_bytes;
  json["capacity_bytes"] = failure.capacity_bytes;
  json["holders"] = failure.holders;
  json["remedies"] = failure.remedies;
  json["on_host"] = failure.on_host;
}

static void to_json(Json& json, const LoadPhase& load) {
  json["card_bytes"] = load.card_bytes;
  json["host_bytes"] = load.host_bytes;
  json["storage_s"] = load.storage_s;
  json["pcie_s"] = load.pcie_s;
}

static void to_json(Json& json, const RaggedBatches& ragged) {
  json["padding_share"] = ragged.padding_share;
  json["waiting_share"] = ragged.waiting_share;
  json["padding_token_share"] = ragged.padding_token_share;
  json["longest_tokens"] = ragged.longest_tokens;
}

static void to_json(Json& json, const Lora& lora) {
  json["rank"] = lora.rank;
  json["alpha"] = lora.alpha;
  json["targets"] = report::targets_of(lora);
  json["also_train"] = report::names_of(lora.also_trains);
}

static void to_json(Json& json, const LikelyError& error) {
  json["timed_runs"] = error.timed_runs;
  json["step_mean"] = error.step_mean;
  json["step_nine_in_ten"] = error.step_nine_in_ten;
  json["runs"] = error.runs;
  json["wrong_verdicts"] = error.wrong_verdicts;
}

void to_json(Json& json, const Miniature& miniature) {
  json["parameters"] = miniature.parameters;
  json["layers"] = miniature.layers;
  json["hidden"] = miniature.hidden;
  json["ffn"] = miniature.ffn;
  json["heads"] = miniature.heads;
  json["kv_heads"] = miniature.kv_heads;
  json["vocab"] = miniature.vocab;
  json["seq"] = miniature.seq;
  json["global_batch"] = miniature.global_batch;
  json["micro_batch"] = miniature.micro_batch;
  json["cards"] = miniature.cards;
  json["tp"] = miniature.tp;
  json["cp"] = miniature.cp;
  json["pp"] = miniature.pp;
  json["vpp"] = miniature.vpp;
  json["ep"] = miniature.ep;
  json["experts"] = miniature.experts;
  json["top_k"] = miniature.top_k;
  json["vision_layers"] = miniature.vision_layers;
  json["vision_hidden"] = miniature.vision_hidden;
}

static void to_json(Json& json, const RoutingImbalance& routing) {
  json["experts"] = routing.experts;
  json["cards"] = routing.cards;
}

void to_json(Json& json, const StepRecord& record) {
  json["step"] = record.step;
  json["loss"] = record.loss;
  json["grad_norm"] = record.grad_norm;
  json["lr"] = record.lr;
  json["loss_scale"] = record.loss_scale;
  json["skipped"] = record.skipped;
  json["step_s"] = record.step_s;
  json["peak_reserved_bytes"] = record.peak_reserved_bytes;
}

void to_json(Json& json, const Event& event) {
  json["step"] = event.step;
  json["kind"] = event.kind;
  json["card"] = or_null(event.card);
  json["message"] = event.message;
}

void to_json(Json& json, const RunClock& clock) {
  json["total"] = clock.total_s;
  json["useful"] = clock.useful_s;
  json["checkpoint"] = clock.checkpoint_s;
  json["recovery"] = clock.recovery_s;
  json["wasted"] = clock.wasted_s;
}

static void to_json(Json& json, const GradientStats& stats) {
  json["unit"] = stats.unit;
  json["norm"] = stats.norm;
  json["largest"] = stats.largest;
  json["underflowed_share"] = stats.underflowed_share;
}

void to_json(Json& json, const Unmodelled& unmodelled) {
  json = {{"setting", unmodelled.setting}, {"effect", unmodelled.effect()}, {"ignored", unmodelled.ignored}};
}

namespace report {
namespace {

Json new_document() { return {{"schema", 1}}; }

/// A number or a flag as itself, and any other word as a string.
Json typed(const std::string& word) { return Json::accept(word) ? Json::parse(word) : Json(word); }

/// The scenario's section, complete, which a scenario accepts as it is.
Json plan_of(const Scenario& scenario) {
  const std::string section = "plan.";
  Json plan = Json::object();
  for (const Key& key : scenario_keys()) {
    if (!key.path.starts_with(section) || !key.applies_to(scenario)) continue;
    if (key.path == "plan.framework") {
      plan["framework"] = scenario.framework.name;  // it may be a file's, which need not read as YAML
      continue;
    }
    const Value value = parse_document(key.field.show(scenario), key.path);
    if (value.kind == Value::Kind::null) continue;
    Json& field = plan[key.path.substr(section.size())] =
        value.kind == Value::Kind::list ? Json::array() : typed(value.scalar);
    for (const Value& item : value.children) field.push_back(typed(item.scalar));
  }
  return plan;
}

Json fine_tuning_of(const Scenario& scenario) {
  if (!is_fine_tune(scenario)) return {};
  const Train& train = scenario.train;
  Json json;
  json["lora"] = or_null(train.lora);
  json["freeze"] = names_of(train.freeze);
  json["batching"] = batching_name(train.batching);
  json["prompt_share"] = train.prompt_share;
  json["vision"] = nullptr;
  if (const std::optional<VisionShape>& tower = scenario.model.vision) {
    json["vision"] = {{"layers", tower->layers},
                      {"hidden", tower->hidden},
                      {"tiles", train.tiles},
                      {"image_tokens", scenario.image_tokens()}};
  }
  return json;
}

void add_job(Json& json, const Scenario& scenario) {
  json["plan"] = plan_of(scenario);
  json["launch_fault"] = or_null(launch_fault(scenario));
  json["fine_tuning"] = fine_tuning_of(scenario);
  json["job"] = Json::parse(emitting::planned_json(scenario));
  json["unmodelled"] = scenario.unmodelled;
}

Json cluster_document(const Cluster& cluster) {
  Json json = new_document();
  json["card"] = cluster.card.name;
  json["cards"] = cluster.cards;
  json["cards_per_node"] = cluster.cards_per_node;
  return json;
}

void add_assumptions(Json& json, const std::vector<AssumedDefault>& defaults, const std::vector<std::string>& notes) {
  json["defaults"] = Json::object();
  for (const AssumedDefault& assumed : defaults) json["defaults"][assumed.key] = assumed.value;
  json["notes"] = notes;
}

}  // namespace

std::string estimate_json(const Scenario& scenario, const Estimate& estimate, int64_t tokens) {
  const int64_t host_bytes = scenario.cluster.card.host.memory_bytes;
  Json json = new_document();
  json["parameters"] = estimate.parameters;
  json["trainable_parameters"] = estimate.trainable_parameters;
  json["fits"] = estimate.fits;
  json["fits_up_to_tokens"] = or_null(estimate.fits_up_to_tokens);
  json["step_s"] = estimate.step_s;
  json["tokens_per_s_per_card"] = estimate.tokens_per_s_per_card;
  json["mfu"] = estimate.mfu;
  json["time_s"] = estimate.time;
  json["memory_bytes"] = estimate.memory;
  json["sent_bytes"] = estimate.sent;
  json["host_capacity_bytes"] = host_bytes > 0 ? Json(host_bytes) : Json();
  json["load"] = or_null(estimate.load);
  json["ragged"] = or_null(estimate.ragged);
  json["bottleneck"] = estimate.bottleneck;
  json["findings"] = estimate.findings;
  json["training"] = {{"tokens", tokens}, {"days", estimate.days_to_train(static_cast<double>(tokens))}};
  json["likely_error"] = or_null(estimate.likely_error);
  json["out_of_memory"] = or_null(estimate.out_of_memory);
  add_job(json, scenario);
  add_assumptions(json, defaults_behind_estimate(scenario), notes_on_estimate(scenario));
  return written(json);
}

std::string run_json(const Scenario& scenario, const RunResult& result) {
  Json json = new_document();
  json["status"] = name_of(result.status);
  json["steps"] = result.steps;
  json["events"] = result.events;
  json["findings"] = result.findings;
  json["replica_losses"] = result.replica_losses;
  json["gradient_error"] = or_null(result.gradient_error);
  json["clock_s"] = result.clock;
  json["goodput"] = result.clock.goodput();
  json["gradients"] = result.gradients;
  json["weights_digest"] = result.weights_digest.empty() ? Json() : Json(result.weights_digest);
  json["miniature"] = or_null(result.miniature);
  json["memory_bytes"] = result.memory;
  json["sent_bytes"] = result.sent;
  json["out_of_memory"] = or_null(result.out_of_memory);
  json["data_entropy_nats"] = or_null(result.data_entropy_nats);
  json["routing"] = or_null(result.routing);
  add_job(json, scenario);
  add_assumptions(json, scenario.defaults, scenario.notes);
  return written(json);
}

std::string collective_json(const Cluster& cluster, const CollectiveTable& sweep) {
  Json json = cluster_document(cluster);
  json["collective"] = sweep.collective;
  json["dtype"] = name_of(sweep.dtype);
  json["rows"] = Json::array();
  for (const CollectiveRow& row : sweep.rows) {
    json["rows"].push_back({{"bytes", row.bytes},
                            {"elements", row.elements},
                            {"time_s", row.time_s},
                            {"algorithm_bytes_per_s", row.algorithm_bytes_per_s},
                            {"bus_bytes_per_s", row.bus_bytes_per_s},
                            {"algorithm", row.algorithm},
                            {"limiting_link", row.limiting_link},
                            {"wrong_elements", or_null(row.wrong_elements)}});
  }
  json["notes"] = sweep.notes;
  return written(json);
}

std::string link_matrix_json(const Cluster& cluster, const LinkMatrix& matrix) {
  Json json = cluster_document(cluster);
  json["matrix"] = matrix.labels;
  json["legend"] = Json::object();
  for (const Connection& connection : matrix.legend) {
    json["legend"][connection.label] = {
        {"meaning", connection.meaning}, {"bytes_per_s", connection.bytes_per_s}, {"latency_s", connection.latency_s}};
  }
  return written(json);
}

std::string error_json(const std::string& message, const InputPlace& place) {
  Json json = new_document();
  Json& error = json["error"] = {{"message", message}};
  if (!place.file.empty()) error["file"] = place.file;
  if (place.line > 0) error["line"] = place.line;
  if (!place.key.empty()) error["key"] = place.key;
  return written(json);
}

std::string presets_json(const std::vector<PresetGroup>& groups) {
  Json json = new_document();
  for (const PresetGroup& group : groups) {
    json[group.kind] = Json::array();
    for (const Preset& preset : group.presets) {
      json[group.kind].push_back({{"name", preset.name}, {"description", preset.description}});
    }
  }
  return written(json);
}

}  // namespace report
}  // namespace shardlab
