// Reading the logs of real jobs. docs/internals/diagnosis.md describes the methods, and docs/reference/api.md the API.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "shardlab/errors.h"
#include "shardlab/results.h"

namespace shardlab {

/// A line of a log. Its text is valid UTF-8 with no control characters, and may be cut short.
struct Evidence {
  std::string file;
  std::int64_t line = 0;
  std::string text;
};

struct Advice {
  std::string action;              ///< a sentence; empty where `edits` say it all
  std::vector<std::string> edits;  ///< in the words of the job's own framework, where that is known
  std::optional<Remedy> checked;   ///< the emulated job's figures after the change, which fits
};

/// The tensor of the emulated job that is most like the request that the real one was refused.
struct RefusedTensor {
  std::string name;
  std::string shape;  ///< such as "8192 x 152064, fp32"
  std::string op;
  std::string phase;  ///< set-up, forward, backward or update
  std::int64_t bytes = 0;
  std::optional<std::int64_t> tokens;  ///< of a sequence, where the size depends on that
  std::int64_t allocated_bytes = 0;    ///< emulated, just before it, as are the holders; 0 if the moment is not known
  std::vector<MemoryHolder> holders;
};

/// A figure of the real job beside the estimate's.
struct MeasuredBeside {
  std::string name;  ///< step_s, resident_bytes, peak_allocated_bytes or peak_reserved_bytes
  double measured = 0;
  std::optional<double> emulated;
};

struct Diagnosis {
  std::string cause;  ///< docs/tasks/diagnosing.md lists them
  std::string title;  ///< the cause as a phrase
  bool is_certain = true;
  std::optional<int> rank;  ///< global
  std::optional<std::int64_t> step;
  std::vector<std::string> reasons;  ///< sentences
  std::vector<Evidence> evidence;
  std::vector<Advice> remedies;
  std::vector<std::string> possible;  ///< other causes that the evidence allows
  std::vector<Advice> checks;         ///< what to switch on or run to learn more
  std::string lesson;
  std::optional<RefusedTensor> refused;
  std::vector<MeasuredBeside> figures;
  std::vector<std::string> also;           ///< what else went wrong
  std::vector<std::string> disagreements;  ///< between the log and the job
  std::string framework;                   ///< empty where nothing shows it
  std::string job;                         ///< the one that was emulated, in a phrase; empty if none was
  std::vector<std::string> notes;
};

/// `files` are the logs of one job, as files, folders or "-", and any files of the job that Job::load() takes.
/// Throws InputError.
Diagnosis diagnose(const std::vector<std::string>& files, const std::vector<std::string>& overrides = {});

struct LoggedRun {
  std::vector<std::string> logs;
  std::vector<std::string> job;  ///< may be empty
};

/// A step that both runs logged. A value that was not logged is NaN, as is one that was logged so.
struct ComparedStep {
  std::int64_t step = 0;
  double loss_a = 0;
  double loss_b = 0;
  double grad_norm_a = 0;
  double grad_norm_b = 0;
  double noise = 0;  ///< the most of loss_b / loss_a - 1, either way, that rounding explains
};

/// Of |b / a - 1|, over the steps where both are finite.
struct RelativeError {
  double mean = 0;
  double worst = 0;
  std::int64_t worst_step = 0;
};

struct Suspect {
  std::string pitfall;
  std::string why;  ///< a sentence
  std::string lesson;
};

/// A setting that changes the arithmetic. A source says where a value came from, such as a framework's default.
struct SettingDifference {
  std::string key;
  std::string value_a;
  std::string value_b;
  std::string source_a;
  std::string source_b;
};

struct Comparison {
  std::string name_a;
  std::string name_b;
  bool differs = false;
  std::optional<std::int64_t> step;  ///< the first that leaves the noise
  std::string shape;                 ///< of the difference; docs/tasks/diagnosing.md lists them
  std::string description;           ///< a sentence
  std::vector<ComparedStep> steps;
  std::optional<RelativeError> loss_error;
  std::optional<RelativeError> grad_norm_error;
  std::optional<double> step_s_a;  ///< measured: the median of the steady steps
  std::optional<double> step_s_b;
  std::vector<Suspect> suspects;  ///< the likeliest first
  std::vector<Evidence> evidence;
  std::optional<std::vector<SettingDifference>> settings;  ///< nothing unless both jobs are known
  std::vector<std::string> notes;
};

/// `a` is the run that is trusted. Throws InputError.
Comparison compare(const LoggedRun& a, const LoggedRun& b);

}  // namespace shardlab
