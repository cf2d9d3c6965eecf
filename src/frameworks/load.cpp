#include "frameworks/load.h"

#include <boost/algorithm/string.hpp>

#include "core/errors.h"
#include "frameworks/deepspeed/import.h"
#include "frameworks/sources.h"
#include "scenario/loading/merge.h"
#include "scenario/loading/unknown.h"

namespace shardlab {
namespace {

MergedFiles merge_files(const Names& operands, Names overrides) {
  const std::vector<frameworks::Source> sources = frameworks::read_sources(operands, overrides);
  std::erase_if(overrides, frameworks::is_script_variable);
  const bool has_trainer = frameworks::trainer_in(sources) != nullptr;
  const Value* config = frameworks::deepspeed_in(sources);
  const bool has_launcher_config = std::ranges::any_of(sources, &frameworks::Source::is_accelerate_config);
  std::vector<FileClaims> files;
  for (const frameworks::Source& source : sources) {
    Claims& claims = files.emplace_back(FileClaims{source.origin, source.name, source.claims}).claims;
    if (source.trainer) {
      claims = frameworks::read_trainer(*source.trainer, config);
      if (has_launcher_config) claims.switches.erase(frameworks::kFactoryFile);
    } else if (source.deepspeed && !(has_trainer && &*source.deepspeed == config)) {
      claims = frameworks::read_deepspeed(*source.deepspeed);
      claims.switches.insert(frameworks::kDeepSpeedFile);
    }
  }
  MergedFiles merged = merge(files, overrides);
  // A Trainer job may leave its model to a variable, which an option or another file may since have replaced.
  const Setting* model = merged.settings.find("model.from");
  if (model != nullptr && is_unknown(model->scalar)) ask_for(*model, "model.from");
  return merged;
}

Names operands_of(const std::string& source) { return source.empty() ? Names() : Names{source}; }

}  // namespace

Scenario load_scenario(const std::string& source, const std::vector<std::string>& overrides) {
  return load_scenario(operands_of(source), overrides);
}

Scenario load_scenario(const std::vector<std::string>& sources, const std::vector<std::string>& overrides) {
  return resolve(merge_files(sources, overrides), Purpose::job);
}

Scenario load_for_search(const std::vector<std::string>& sources, const std::vector<std::string>& overrides) {
  return resolve(merge_files(sources, overrides), Purpose::search);
}

Scenario load_for_decoding(const std::vector<std::string>& sources, const std::vector<std::string>& overrides) {
  return resolve(merge_files(sources, overrides), Purpose::decoding);
}

Scenario load_partial_scenario(const std::vector<std::string>& sources, const std::vector<std::string>& overrides) {
  return resolve(merge_files(sources, overrides), Purpose::printing);
}

Cluster load_cluster(const std::string& source, const std::vector<std::string>& overrides) {
  MergedFiles merged = merge_files(operands_of(source), overrides);
  for (const std::string& assignment : overrides) {
    const std::string setting = boost::trim_copy(assignment);
    if (boost::istarts_with(setting, "cluster") || setting.starts_with("script.")) continue;
    refuse("--set {}: only the keys of cluster have an effect here", printable(assignment));
  }
  return resolve_cluster(std::move(merged));
}

Scenario parse_scenario(const std::string& text, const std::vector<std::string>& overrides) {
  const frameworks::Source source = frameworks::read_scenario(parse_document(text, "scenario"));
  return resolve(merge({{source.origin, source.name, source.claims}}, overrides), Purpose::job);
}

}  // namespace shardlab
