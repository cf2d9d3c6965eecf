// Reading the files that a job already has, and writing a job for a framework. docs/reference/api.md describes the API.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "shardlab/errors.h"

namespace shardlab {

/// A file that the job names, as it must be for the job to be right.
struct NamedFileEdit {
  std::string file;
  std::string text;
  std::string difference;
};

/// A job as the text of a scenario, a launch script or a config.
struct JobFile {
  std::string text;
  std::string original_file;              ///< the user's file that `text` is an edit of; empty for a new one
  std::string difference;                 ///< the lines that the edit removes and adds, each hunk under its line number
  std::vector<std::string> launch_notes;  ///< what the user must know or do before launching it
  std::vector<std::string> notes;         ///< see Job::notes()
  std::vector<std::string> unmodelled;    ///< see Job::unmodelled()
  std::vector<NamedFileEdit> other_files;
};

/// Saves each changed text over its file, after a copy of that file under a name that ends in .bak and is free. Gives
/// the copies' names. Throws InputError for a job that is no edit of a file.
std::vector<std::string> save_in_place(const JobFile& job);

enum class ScenarioSyntax { yaml, json };

/// The scenario for what Job::load() takes. The sources need not name a model. Throws InputError.
JobFile import_job(const std::vector<std::string>& sources, const std::vector<std::string>& overrides = {},
                   ScenarioSyntax syntax = ScenarioSyntax::yaml);

/// A trainer's options as its files give them, with _ for any - in a name. A single value is a list of one, and
/// one that only running a script would give is named, as "$DATA" is. "shardlab.tool" has the trainer's own name, and
/// "shardlab.notes" the warnings from reading it. Throws InputError if no source is a trainer's job.
std::map<std::string, std::vector<std::string>> job_options(const std::vector<std::string>& sources,
                                                            const std::vector<std::string>& overrides = {});

/// The job of those sources for "megatron", "mindspeed", "deepspeed" or "llamafactory", or as a "scenario" with its
/// whole plan. A source of that format is edited, and not written anew. Throws InputError if the format cannot express
/// the job.
JobFile emit_job(const std::vector<std::string>& sources, const std::vector<std::string>& overrides,
                 const std::string& format);

}  // namespace shardlab
