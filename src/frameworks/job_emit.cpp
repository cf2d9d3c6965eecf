// The user's own files, with the options that the scenario needs.
#include <boost/algorithm/string/join.hpp>

#include "core/errors.h"
#include "frameworks/job_format.h"
#include "frameworks/reimport.h"
#include "frameworks/shell/launcher_edit.h"

namespace shardlab::frameworks {
namespace {

/// Files that differ in one of these describe another plan, or another job.
constexpr KeyPatterns kDecisiveKeys =
    "plan.tp plan.pp plan.vpp plan.cp plan.ep plan.zero plan.micro_batch plan.recompute* plan.offload "
    "plan.stage_layers "
    "train.seq train.global_batch";

/// Edits until the files import as the scenario, and gives the keys that still differ.
KeySet settle_edit(JobEdit& edit, const JobFormat& format, const Scenario& scenario, const Reimport& reimport,
                   bool is_resized) {
  constexpr int kMostPasses = 8;  // longer than any chain of defaults
  // What follows from the count of cards is written first, since the files need not agree with each other till then.
  if (is_resized) format.write(edit, scenario, {"cluster.cards", "train.global_batch"});
  for (int pass = 0;; ++pass) {
    const auto before = edit.texts();
    KeySet keys = reimport.differing(before);
    if (!keys.empty()) format.write(edit, scenario, keys);
    if (edit.texts() == before || pass == kMostPasses) return keys;
  }
}

void account_for_differences(const KeySet& keys, const Scenario& scenario, const Source& source, Names& notes) {
  Names unwritten;
  for (const KeyName key : keys) {
    const bool is_asked = scenario.stated.contains(key);
    if (kDecisiveKeys.contains(key) || (is_asked && defines_job(key))) {
      refuse("{} cannot be written so that {} is {}: {} has no such setting, or another of the job's decides it",
             printable(source.origin), key, remark_of(scenario, key).empty() ? "unset" : remark_of(scenario, key),
             job_format_of(scenario)->name);
    }
    if (is_asked || defines_job(key)) unwritten.push_back(key);
  }
  if (unwritten.empty()) return;
  notes.push_back(fmt::format("the files give another {} than the estimate took; estimate them once they are saved",
                              boost::join(unwritten, ", ")));
}

Emitted as_emitted(const std::map<std::string, std::string>& texts, const std::string& own_file) {
  Emitted emitted{texts.at(own_file), own_file, file_bytes(own_file)};
  for (const auto& [file, text] : texts) {
    if (std::string original = file_bytes(file); file != own_file && original != text)
      emitted.others.push_back({file, text, std::move(original)});
  }
  return emitted;
}

}  // namespace

Emitted edited_job(const Scenario& scenario, const Inputs& inputs) {
  const JobFormat& format = *job_format_of(scenario);
  const std::vector<Source> sources = read_sources(inputs.sources, inputs.overrides);
  const Source& source =
      *std::ranges::find_if(sources, [](const Source& each) { return each.trainer || each.options; });
  OptionJob job = source.options ? *source.options : editable_trainer_job(sources);
  std::optional<ScriptEditor> script;
  if (job.place.line > 0) script.emplace(file_bytes(source.origin), source.origin, source.variables, format.is_command);
  JobEdit edit(job, std::move(script), format.has_megatron_flags);

  const Reimport reimport(scenario, inputs, "", kGivenBesideJob);
  const bool is_resized = reimport.resizes();
  if (is_resized) {
    const bool starts_ranks = source.trainer && source.trainer->starts_ranks;
    edit.notes.push_back(edit.script() ? resize_launch(*edit.script(), scenario.cluster, starts_ranks)
                                       : where_to_start(scenario.cluster));
  }
  account_for_differences(settle_edit(edit, format, scenario, reimport, is_resized), scenario, source, edit.notes);
  Emitted emitted = as_emitted(edit.texts(), source.origin);
  if (scenario.stated.contains("model.from"))
    edit.notes.push_back(printable(source.origin) + " still names its own model");
  for (std::string& note : edit.notes) {
    if (std::ranges::count(emitted.notes, note) == 0) emitted.notes.push_back(std::move(note));
  }
  return emitted;
}

}  // namespace shardlab::frameworks
