#include "shardlab/import.h"

#include <fmt/core.h>

#include <boost/algorithm/string.hpp>
#include <span>

#include <filesystem>
#include <fstream>
#include "core/errors.h"
#include "core/lists.h"
#include "frameworks/load.h"
#include "frameworks/scenario_file.h"
#include "frameworks/sources.h"
#include "io/text_file.h"
#include "io/text_sources.h"
#include "scenario/files/usual_framework.h"
#include "scenario/loading/unknown.h"
#include "scenario/rules/launches.h"
#include "training/api/describe.h"

namespace shardlab {
namespace {

using Lines = std::span<const std::string>;

Names lines_of(const std::string& text) { return split(boost::erase_all_copy(text, "\r"), "\n"); }

/// The fewest lines to pass over in each, until they agree again or both end. An edit touches few, so this is short.
std::pair<std::size_t, std::size_t> next_agreement(Lines before, Lines after) {
  for (std::size_t passed = 0; passed < before.size() + after.size(); ++passed) {
    for (std::size_t removed = 0; removed <= passed && removed < before.size(); ++removed) {
      const std::size_t added = passed - removed;
      if (added < after.size() && before[removed] == after[added]) return {removed, added};
    }
  }
  return {before.size(), after.size()};
}

std::string line_difference(const EditedFile& emitted) {
  if (emitted.file.empty()) return "";
  const Names original = lines_of(emitted.original_text);
  const Names edited = lines_of(emitted.text);
  std::string text;
  for (Lines before = original, after = edited; !before.empty() || !after.empty();) {
    auto [removed, added] = next_agreement(before, after);
    if (removed + added == 0) {
      removed = added = 1;
    } else {
      text += fmt::format("@@ line {}\n", original.size() - before.size() + 1);
      for (const std::string& line : before.first(removed)) text += "-" + line + "\n";
      for (const std::string& line : after.first(added)) text += "+" + line + "\n";
    }
    before = before.subspan(removed);
    after = after.subspan(added);
  }
  return text;
}

}  // namespace

JobFile describe_emitted(const Scenario& scenario, Emitted emitted) {
  std::string difference = line_difference({emitted.original_file, emitted.text, emitted.original_text});
  JobFile job{std::move(emitted.text), emitted.original_file, std::move(difference),
              emitted.notes,           scenario.notes,        unmodelled_sentences(scenario)};
  for (const EditedFile& other : emitted.others)
    job.other_files.push_back({other.file, other.text, line_difference(other)});
  return job;
}

Names save_in_place(const JobFile& job) {
  namespace fs = std::filesystem;
  if (job.original_file.empty())
    refuse("the job is a new file, and no edit of one of yours; redirect the output to save it");
  std::vector<NamedFileEdit> edits = job.other_files;
  if (!job.difference.empty()) edits.insert(edits.begin(), {job.original_file, job.text});
  for (const NamedFileEdit& edit : edits) {
    if (find_text_source(edit.file) != nullptr)
      refuse("{} is no file, so it cannot be changed; redirect the output to save it", printable(edit.file));
  }
  Names copies;
  try {
    // Every copy is made before any file changes.
    for (const NamedFileEdit& edit : edits) {
      std::string copy = edit.file + ".bak";
      for (int number = 2; fs::exists(fs::symlink_status(copy)); ++number)
        copy = fmt::format("{}.{}.bak", edit.file, number);
      fs::copy_file(edit.file, copies.emplace_back(copy));
    }
  } catch (const fs::filesystem_error& error) {
    refuse("{}: cannot be written ({}), so nothing was changed", printable(copies.back()), error.code().message());
  }
  for (const NamedFileEdit& edit : edits) {
    std::ofstream file(edit.file, std::ios::binary);
    if (!(file << edit.text).flush())
      refuse("{}: cannot be written; the files as they were are in {}", printable(edit.file),
             printable(boost::join(copies, ", ")));
  }
  return copies;
}

JobFile import_job(const Names& sources, const Names& overrides, ScenarioSyntax syntax) {
  const Scenario scenario = load_partial_scenario(sources, overrides);
  return describe_emitted(
      scenario, {syntax == ScenarioSyntax::json ? emitting::written_json(scenario) : emitting::written_yaml(scenario)});
}

std::map<std::string, Names> job_options(const Names& sources, const Names& overrides) {
  std::map<std::string, Names> options;
  for (const frameworks::Source& source : frameworks::read_sources(sources, overrides)) {
    if (!source.trainer && !source.options) continue;
    const frameworks::OptionJob& job = source.trainer ? *source.trainer : *source.options;
    options["shardlab.tool"] = {job.dialect};
    options["shardlab.notes"] = job.claims.notes;
    for (const Value& option : job.options) {
      if (option.kind == Value::Kind::null) continue;
      options[option.key] = mapped(one_or_many(option), [](const Value& item) {
        if (item.kind != Value::Kind::scalar) return item.shown();
        return is_unknown(item.scalar) ? unknown_name(item.scalar) : item.scalar;
      });
    }
  }
  if (options.empty())
    refuse("{}: is no job of LLaMA-Factory, ms-swift or another trainer", printable(boost::join(sources, ", ")));
  return options;
}

JobFile emit_job(const Names& sources, const Names& overrides, const std::string& format) {
  const EmitFormat named = emit_format(format);  // a slip in it is reported before any in the files
  Names settings = overrides;
  Scenario scenario = load_scenario(sources, settings);
  const EmitFormat target = emit_format(format, scenario);
  if (target == EmitFormat::job) return describe_emitted(scenario, emit(scenario, target, sources, settings));
  // A script that its framework would stop at is still the user's, and has a note that says so.
  const bool is_as_written =
      std::ranges::all_of(scenario.stated, [](const std::string& key) { return key == "cluster.card"; });
  if (named == EmitFormat::job && is_as_written && sources.size() == 1 && target != EmitFormat::scenario &&
      launch_fault(scenario))
    return describe_emitted(scenario, {file_bytes(sources[0]), sources[0], file_bytes(sources[0])});
  // The job runs under the framework that reads the format, unless the user names one or the files' is of its family.
  const bool is_foreign = target != EmitFormat::scenario && !scenario.stated.contains("plan.framework") &&
                          are_unrelated(scenario.framework, shipped_framework(profile_of(target)));
  if (target != EmitFormat::scenario && (!scenario.framework.is_named || is_foreign)) {
    settings.push_back("plan.framework=" + profile_of(target));
    scenario = load_scenario(sources, settings);
  }
  return describe_emitted(scenario, emit(scenario, target, sources, settings));
}

}  // namespace shardlab
