#include "frameworks/sources.h"

#include <algorithm>
#include <boost/algorithm/string.hpp>

#include "core/errors.h"
#include "core/shipped.h"
#include "frameworks/deepspeed/import.h"
#include "frameworks/job_format.h"
#include "frameworks/megatron/import.h"
#include "io/file_overlay.h"
#include "io/shipped_document.h"
#include "io/text_file.h"
#include "io/text_sources.h"
#include "logs/log_files.h"
#include "logs/read_log.h"
#include "scenario/keys/keys.h"
#include "scenario/rules/unmodelled_rules.h"
#include "scenario/text.h"

namespace shardlab::frameworks {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kScriptPrefix = "script.";

/// A document opens with a bracket, a rule or `key:`. A script opens with a command or an assignment.
bool is_script(const std::string& text, const fs::path& file) {
  const std::string extension = boost::to_lower_copy(file.extension().string());
  if (extension == ".json" || extension == ".yaml" || extension == ".yml") return false;
  if (extension == ".sh" || text.starts_with("#!") || mentions_trainer_command(text)) return true;
  return boost::contains(text, " --") && !boost::trim_left_copy(text).starts_with('{') && boost::contains(text, ".py");
}

Source model_source(const fs::path& path) {
  Source source{path};
  source.claims.add("model.from", {.origin = path},
                    path.has_parent_path() || path.has_extension() ? path.string() : "./" + path.string());
  return source;
}

[[noreturn]] void refuse_missing(const std::string& operand) {
  if (find_shipped("models", operand)) refuse("{0} is a model and not a scenario; pass --model {0}", operand);
  if (find_shipped("cards", operand)) refuse("{0} is a card and not a scenario; pass --card {0}", operand);
  if (boost::contains(operand, "=")) refuse("{}: each setting needs a --set of its own", printable(operand));
  const Names names = shipped_names("scenarios");
  refuse("{}: there is no such file or shipped scenario; {}expected a YAML or JSON file, {}", printable(operand),
         did_you_mean(operand, names), one_of(names));
}

/// A job's own file may quote an error in a comment, or name a loss.
void refuse_log(const std::string& text, const fs::path& file) {
  if (import::has_overlay(file) || (logs::is_job_operand(file) && find_text_source(file) == nullptr)) return;
  const logs::Log log = logs::parse_log(text, file);
  const auto is_own_line = [](const logs::Failure& failure) { return !boost::contains(failure.quote.text, "#"); };
  if (log.steps.size() < 2 && std::ranges::none_of(log.failures, is_own_line)) return;
  const std::string name = printable(file.string());
  refuse("{}: is a log, and no job; try `shardlab diagnose {}`", name, find_text_source(file) != nullptr ? "-" : name);
}

Source read_source(const std::string& operand, const Names& overrides) {
  const fs::path file(operand);
  std::error_code error;
  if (const auto shipped = find_shipped("scenarios", operand); shipped && !fs::is_regular_file(file, error)) {
    Source source = read_scenario(shipped_document(*shipped));
    source.name = fs::path(shipped->path).stem();
    return source;
  }
  if (!fs::exists(file, error) && !import::has_overlay(file) && find_text_source(file) == nullptr)
    refuse_missing(operand);
  if (fs::is_directory(file, error)) {
    if (fs::exists(file / "config.json", error)) return model_source(file);
    refuse("{}: is a folder; expected a file, or a model's folder with a config.json", printable(operand));
  }
  const std::string text = import::read_job_text(file);
  if (boost::all(text, boost::is_space())) refuse("{}: the file is empty", printable(operand));
  if (is_megatron_log(text) && !text.starts_with("#!")) return {operand, file.stem(), read_megatron_log(text, operand)};
  refuse_log(text, file);
  refuse_toml(text, operand);
  if (is_script(text, file)) {
    require_read_whole(file);
    return read_script(text, operand, overrides);
  }
  const Value document = parse_document(text, operand);
  refuse_unread_document(document, text);
  for (const JobReader& reader : job_readers()) {
    if (!reader.is_document(document)) continue;
    OptionJob job = read_job(reader, document, text);
    return {.origin = operand, .name = file.stem(), .claims = job.finish(), .text = text, .options = job};
  }
  if (is_accelerate(document)) {
    Source source{.origin = operand, .is_accelerate_config = true};
    source.claims.add("plan.framework", {.origin = operand}, "transformers", Basis::by_default);
    source.claims.switches.insert(kEditsFsdp);
    read_accelerate(document.entries(), source.claims);
    return source;
  }
  if (is_trainer(document))
    return {.origin = operand, .name = file.stem(), .trainer = trainer_job(document, text), .text = text};
  if (document.find("model_type") != nullptr || document.find("architectures") != nullptr) return model_source(file);
  if (is_deepspeed(document)) return {.origin = operand, .deepspeed = document, .text = text};
  Source source = read_scenario(document, file.parent_path());
  source.name = file.stem();
  if (source.claims.claims.empty()) source.claims.notes.push_back(fmt::format("{} sets nothing", printable(operand)));
  return source;
}

}  // namespace

Source read_scenario(const Value& document, const fs::path& folder) {
  Value keys = document;
  std::erase_if(keys.children, [](const Value& entry) {
    return is_one_of(boost::to_lower_copy(entry.key), {"imported", "schema", "unmodelled"});
  });
  Settings settings;
  settings.add("", keys, Layer::scenario_file, folder);
  if (const Value* schema = document.find("schema")) std::ignore = schema->integer(1, 1);
  std::set<std::string> imported;
  if (const Value* list = document.find("imported")) {
    for (const Value& item : list->items()) {
      // A listed key may since have been deleted from the file, but a name that is no key is a mistake.
      const auto is_named = [&](const Key& key) { return (key.path + ".").starts_with(item.text() + "."); };
      if (std::ranges::none_of(scenario_keys(), is_named)) item.reject("expected a key or a section, such as plan.tp");
      imported.insert(item.text());
    }
  }
  Source source{document.origin};
  if (const Value* list = document.find("unmodelled")) source.claims.unmodelled = read_unmodelled(*list);
  for (auto [key, setting] : settings.all()) {
    if (imported.contains(key) || imported.contains(std::string(key.substr(0, key.find('.')))))
      setting.layer = Layer::imported_file;
    source.claims.claims.push_back({key, setting});
  }
  return source;
}

bool is_script_variable(const std::string& assignment) {
  return assignment.starts_with(kScriptPrefix) && assignment.find('=') != std::string::npos;
}

ScriptVariables script_variables(const Names& overrides) {
  ScriptVariables given;
  for (const std::string& assignment : overrides) {
    if (!is_script_variable(assignment)) continue;
    const std::size_t equals = assignment.find('=');
    given[assignment.substr(kScriptPrefix.size(), equals - kScriptPrefix.size())] = assignment.substr(equals + 1);
  }
  return given;
}

std::vector<Source> read_sources(const Names& operands, const Names& overrides) {
  const ScriptVariables given = script_variables(overrides);
  std::vector<Source> sources;
  for (const std::string& operand : operands) sources.push_back(read_source(operand, overrides));
  const bool has_launcher_config = std::ranges::any_of(sources, &Source::is_accelerate_config);
  for (Source& source : sources) {
    if (source.trainer && !has_launcher_config) adopt_commented_launch(*source.trainer, source.text);
  }
  for (const auto& variable : given) {
    const auto uses = [&](const Source& source) { return source.script_words.contains(variable.first); };
    if (std::ranges::any_of(sources, uses)) continue;
    refuse("--set script.{0}: no launch script among the files mentions {0}", printable(variable.first));
  }
  return sources;
}

const Source* trainer_in(const std::vector<Source>& sources) {
  const auto job = std::ranges::find_if(sources, [](const Source& source) { return source.trainer.has_value(); });
  return job == sources.end() ? nullptr : &*job;
}

const Value* deepspeed_in(const std::vector<Source>& sources) {
  const auto config = std::ranges::find_if(sources, [](const Source& source) { return source.deepspeed.has_value(); });
  return config == sources.end() ? nullptr : &*config->deepspeed;
}

OptionJob editable_trainer_job(const std::vector<Source>& sources) {
  TrainerJob job = trainer_in(sources)->trainer.value();
  const std::optional<TrainerConfig> config = config_of(sources);
  if (config && !config->file.empty()) job.documents.push_back({config->file, kDeepSpeedPrefix});
  const auto passed = std::ranges::find_if(sources, &Source::is_accelerate_config);
  const std::string launcher = passed != sources.end() ? passed->origin : job.accelerate_file;
  if (!launcher.empty()) job.documents.push_back({launcher, kAcceleratePrefix});
  return job;
}

std::optional<TrainerConfig> config_of(const std::vector<Source>& sources) {
  const Source* job = trainer_in(sources);
  TrainerJob options = job == nullptr ? TrainerJob() : *job->trainer;
  return trainer_deepspeed(options, deepspeed_in(sources));
}

}  // namespace shardlab::frameworks
