// A LLaMA-Factory file: the user's own with the plan changed in it, or else a new one. Only one file is printed, so a
// DeepSpeed config that must change moves inside it.
#include <algorithm>

#include "core/errors.h"
#include "core/units.h"
#include "frameworks/reimport.h"
#include "scenario/keys/written.h"
#include "scenario/loading/unknown.h"

namespace shardlab::frameworks {
namespace {

namespace fs = std::filesystem;

constexpr const char* kNewFile = "the LLaMA-Factory file.yaml";

/// A file that differs in one of these trains something else, so no remark may stand in for it.
constexpr KeyPatterns kOptionKeys =
    "plan.micro_batch plan.recompute plan.flash plan.fuse_loss precision.dtype precision.master train.seq "
    "train.global_batch train.lora train.lora.rank train.lora.targets train.lora.also_train "
    "train.objective train.optimizer train.lora.quantize precision.gemm";

/// Compares them whatever the order of their keys.
bool is_same_config(const Value& left, const Value& right) {
  return nlohmann::json(json_from(left)) == nlohmann::json(json_from(right));
}

struct Rewriter {
  const Scenario& scenario;
  DocumentEdit file;
  Reimport reimport;
  std::optional<TrainerConfig> config;  ///< the DeepSpeed config that the job runs under, if it has one

  void write(const KeySet& keys) {
    write_config(keys);
    write_llamafactory_options(file, scenario, keys);
  }

  /// Edits until the file imports as the scenario. Gives the keys that still differ and that decide a figure.
  KeySet settle() {
    KeySet keys = reimport.settle(file, [&](const KeySet& differing) { write(differing); });
    std::erase_if(keys, [](KeyName key) { return !defines_job(key); });
    return keys;
  }

  /// Carries `keys` in comments, and refuses a file that would still be another job.
  void add_remarks(const KeySet& keys, const std::string& origin) {
    for (const KeyName key : keys) {
      const std::string value = remark_of(scenario, key);
      const bool has_option = kOptionKeys.contains(key) || kConfigKeys.contains(key);
      if (value.empty() || !file.takes_comments() || (has_option && !file.has_line(remark_start(key)))) {
        refuse_mismatch(origin, scenario, key);
      }
      file.set_line(remark_start(key), value);
    }
    for (const KeyName key : reimport.differing(file.text())) {
      if (keys.contains(key)) refuse_mismatch(origin, scenario, key);
    }
  }

  /// Where the job names a stock config, and the new one is exactly its neighbour, that is named in its place.
  void name_stock_config(const Value& named) {
    const std::map<std::string, Value> stock = stock_configs(Tool::llamafactory);
    const std::optional<Value> inside = file.find({"deepspeed"});
    const fs::path path = named.scalar;
    if (!inside || inside->kind != Value::Kind::map || !stock.contains(path.filename())) return;
    for (const auto& [name, settings] : stock) {
      const Value neighbour = Claims::with_text(named, (path.parent_path() / name).string());
      const std::optional<fs::path> found = locate(neighbour);
      if (found ? !is_same_config(read_document(*found), *inside)
                : !config->file.empty() || !is_same_config(settings, *inside)) {
        continue;
      }
      return file.set({"deepspeed"}, neighbour.scalar);
    }
  }

 private:
  void write_config(const KeySet& keys) {
    const std::optional<Value> named = file.find({"deepspeed"});
    const bool moves = std::ranges::any_of(keys, [](KeyName key) {
      return kConfigKeys.contains(key) || KeyPatterns("plan.overlap_dp precision.dtype precision.master").contains(key);
    });
    if (scenario.framework.memory.fp32_shards || (!named && !moves)) return;
    if (moves && !needs_deepspeed(scenario)) return file.remove({"deepspeed"});
    if (!named) return file.set({"deepspeed"}, new_deepspeed_config(scenario, true));
    if (named->kind == Value::Kind::map) return write_deepspeed_plan(file, {{"deepspeed"}, true}, scenario, keys);
    if (!config) return;
    const std::string before = dumped(json_from(config->settings));
    DocumentEdit edited(before, config->settings.origin);
    write_deepspeed_plan(edited, {.under_trainer = true}, scenario, keys);
    if (edited.text() != before) file.set({"deepspeed"}, Json::parse(edited.text()));
  }
};

std::string launch_line(const Cluster& cluster) {
  const int per_node = std::min(cluster.cards, cluster.cards_per_node);
  return fmt::format("FORCE_TORCHRUN=1 NNODES={} NPROC_PER_NODE={} llamafactory-cli train",
                     ceil_div(cluster.cards, per_node), per_node);
}

/// The options of a command line, as a file. A shell gives only text, so a name or a path stays text.
std::string options_as_file(const TrainerJob& job, Names& notes) {
  DocumentEdit file("do_train: true\n", kNewFile);
  for (const Value& option : job.options) {
    if (is_unknown(option.scalar)) {
      notes.push_back(fmt::format("{} is not carried, since only running the script would give it", option.place()));
      continue;
    }
    const bool is_text = is_listed("*dataset *_dir *_name *_path *template *_project *_revision *system", option.key);
    file.set({option.key}, is_text ? Json(option.scalar) : json_from(option));
  }
  return file.text();
}

void note_loose_ends(const Scenario& scenario, const KeySet& remarked, Names& notes) {
  if (loses_last_norm(scenario) && remarked.contains("train.freeze")) {
    notes.emplace_back("the last norm stays frozen, since LLaMA-Factory cannot name it without those of every layer");
  }
  note_assumed_figures(scenario, remarked, notes);
  for (const KeyName key : remarked) {
    if (!KeyPatterns("load.weights load.dtype plan.fuse plan.overlap_dp plan.bucket_elements precision.fp8_* "
                     "train.muon_* train.*_dropout")
             .contains(key))
      continue;
    notes.push_back(fmt::format("LLaMA-Factory has no setting for {}: {}, so the real job may differ from the estimate",
                                key, remark_of(scenario, key)));
  }
}

/// The keys that the user's options gave beside the job, and that the plan was found for.
KeySet premises_of(const Scenario& scenario, bool with_cluster) {
  KeySet keys;
  if (with_cluster && scenario.cluster.cards != Cluster().cards) keys.insert("cluster.cards");
  for (const WrittenKey& written : scenario.written) {
    if (!scenario.stated.contains(written.key) || written.json == dumped(profile_of(EmitFormat::llamafactory)))
      continue;
    if (kGivenBesideJob.contains(written.key) || (with_cluster && written.key.starts_with("cluster."))) {
      keys.insert(written.key);
    }
  }
  return keys;
}

Emitted edited_file(const Scenario& scenario, const Inputs& inputs, const std::vector<Source>& sources,
                    const Source& job) {
  Emitted emitted{.original_file = job.trainer->options_file};
  const bool has_file = !emitted.original_file.empty();
  const std::string origin = has_file ? emitted.original_file : kNewFile;
  if (has_file) emitted.original_text = file_bytes(origin);
  Inputs again{{has_file ? job.origin : origin}, has_file ? inputs.overrides : Names()};
  for (const Source& source : sources) {
    if (source.is_accelerate_config) again.sources.push_back(source.origin);
  }
  const Value* passed = deepspeed_in(sources);
  Rewriter rewriter{scenario,
                    {has_file ? emitted.original_text : options_as_file(*job.trainer, emitted.notes), origin},
                    {scenario, again, origin, kGivenBesideJob},
                    config_of(sources)};
  DocumentEdit& file = rewriter.file;
  const std::optional<Value> named = file.find({"deepspeed"});
  const bool names_file = named && named->kind == Value::Kind::scalar;
  if (passed != nullptr) {
    std::error_code error;
    const std::optional<fs::path> located = names_file ? locate(*named) : std::nullopt;
    if (!located || !fs::equivalent(*located, passed->origin, error)) file.set({"deepspeed"}, json_from(*passed));
  }

  KeySet keys = rewriter.settle();
  for (const KeyName key : KeyPatterns("*").keys()) {
    if ((scenario.stated.contains(key) || key == "cluster.cards") && file.has_line(remark_start(key))) keys.insert(key);
  }
  // A file that changes at all records its premises. A script gives its own cluster.
  if (file.text() != emitted.original_text && file.takes_comments()) {
    keys.merge(premises_of(scenario, job.origin == origin || !has_file));
  }
  rewriter.add_remarks(keys, origin);
  if (names_file && passed == nullptr) rewriter.name_stock_config(*named);
  note_loose_ends(scenario, keys, emitted.notes);
  emitted.text = file.text();
  if (emitted.text == emitted.original_text) return emitted;
  if (scenario.stated.contains("model.from")) emitted.notes.push_back(printable(origin) + " still names its own model");
  if (!scenario.framework.memory.fp32_shards) {
    emitted.notes.push_back(fmt::format("the plan is for {} cards; on each node, run {} FILE", scenario.cluster.cards,
                                        launch_line(scenario.cluster)));
  }
  return emitted;
}

std::string opening_lines(const Scenario& scenario) {
  const ModelShape& model = scenario.model;
  const bool has_folder = !model.weights_folder.empty();
  return fmt::format(
      "# On each node: {} FILE.yaml\n# Add your dataset, template and output_dir.\nmodel_name_or_path: {}{}\n"
      "stage: sft\ndo_train: true\n\n# What the estimate took as given, and LLaMA-Factory has no setting for.\n",
      launch_line(scenario.cluster), dumped(has_folder ? fs::absolute(model.weights_folder).string() : model.name),
      has_folder ? "" : "  # write its hub name or its folder here");
}

/// What another tool's job says in words that LLaMA-Factory has too, and that no key holds exactly.
void carry_options(const Source& job, DocumentEdit& file) {
  TrainerJob options = *job.trainer;
  for (const std::string name : {"model_name_or_path", "model", "lr_scheduler_type", "warmup_ratio", "warmup_steps"}) {
    const Value* option = options.find({name});
    if (option == nullptr || is_unknown(option->scalar)) continue;
    file.set({name == "model" ? "model_name_or_path" : name}, json_from(*option));
  }
  if (options.program.scalar == "pt") file.set({"stage"}, "pt");
}

Emitted new_file(const Scenario& scenario, const std::vector<Source>& sources, const Source* job) {
  if (scenario.framework.memory.fp32_shards) refuse("the llamafactory format cannot express the fp32 shards of FSDP");
  Emitted emitted{.notes = notes_on_new_file(scenario, sources, EmitFormat::llamafactory)};
  Rewriter rewriter{
      scenario, {opening_lines(scenario), kNewFile}, {scenario, {.sources = {kNewFile}}, kNewFile, ""}, {}};
  DocumentEdit& file = rewriter.file;
  file.set_line(remark_start("cluster.cards"), remark_of(scenario, "cluster.cards"));
  for (const WrittenKey& key : scenario.written) {
    if (KeyPatterns("cluster.card cluster.cards_per_node cluster.allocator cluster.*_mib cluster.host_memory "
                    "plan.software_year")
            .contains(key.key)) {
      file.set_line(remark_start(key.key), remark_of(scenario, key.key));
    }
  }
  if (const std::string profile = remark_of(scenario, "plan.framework");
      profile != dumped(profile_of(EmitFormat::llamafactory))) {
    file.set_line(remark_start("plan.framework"), profile);
  }
  KeySet keys = kJobKeys.keys();
  if (job != nullptr) carry_options(*job, file);
  if (file.find({"lr_scheduler_type"})) keys.erase("train.lr_schedule");
  if (scenario.plan.fuse_update) keys.erase("plan.fuse_update");
  // The config's other settings stay, and only those that differ are changed.
  if (const auto config = config_of(sources)) {
    file.set({"deepspeed"}, json_from(config->settings));
    write_llamafactory_options(file, scenario, keys);
    write_deepspeed_plan(
        file, {{"deepspeed"}, true}, scenario,
        {"precision.dtype", "train.lr", "train.betas", "train.eps", "train.weight_decay", "train.clip"});
  } else {
    rewriter.write(keys);
  }
  keys = rewriter.settle();
  rewriter.add_remarks(keys, "a LLaMA-Factory file");
  note_loose_ends(scenario, keys, emitted.notes);
  emitted.text = file.text();
  return emitted;
}

}  // namespace

Emitted llamafactory_file(const Scenario& scenario, const Inputs& inputs) {
  const std::vector<Source> sources = read_sources(inputs.sources, inputs.overrides);
  const Source* job = trainer_in(sources);
  const bool is_its_own = job != nullptr && job->trainer->tool == Tool::llamafactory;
  return is_its_own ? edited_file(scenario, inputs, sources, *job) : new_file(scenario, sources, job);
}

}  // namespace shardlab::frameworks
