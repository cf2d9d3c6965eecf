// The folders of configs/lessons/. docs/internals/extending.md describes their files.
#pragma once

#include "collectives/transport/processes.h"
#include "io/document.h"
#include "scenario/scenario.h"
#include "shardlab/results.h"
#include "training/decode/estimate_decoding.h"

namespace shardlab {

struct LessonJob {
  std::string name;  ///< of its file, less the extension
  std::string text;  ///< the scenario
};

struct Lesson {
  std::string name;
  std::string topic;
  std::string title;
  std::string symptom;
  std::string cause;
  std::string fix;
  Names links;
  std::vector<LessonJob> jobs;       ///< each one change from the one before
  std::vector<LessonJob> estimated;  ///< too large to be worth a run
  int seeds = 1;
  bool decodes = false;  ///< its jobs go to `decode`, and do not train
  Names figures;
  Names findings;      ///< that the first job raises and the last does not
  Names expectations;  ///< that the tests hold
  Names keywords;      ///< other words for its symptom
};

/// In the order of the course.
std::vector<Lesson> shipped_lessons();

/// By its name, or by a finding that it explains.
std::optional<Lesson> find_lesson(const std::string& name);
/// Those whose symptoms have the words, the best first.
std::vector<Lesson> search_lessons(const Names& words);

struct KeyChange {
  std::string key;
  std::string before;  ///< empty where the scenario leaves it out
  std::string after;
};

struct TrainedJob {
  std::string name;
  Scenario scenario;
  std::vector<KeyChange> changes;  ///< from the job before
  Estimate estimate;
  std::vector<RunResult> runs;  ///< one for each seed, or one that is empty if it decodes
  std::optional<DecodeEstimate> decoding;

  [[nodiscard]] const RunResult& run() const { return runs.front(); }
  /// The first finding or detector's event of each kind, from the first seed's run.
  [[nodiscard]] std::vector<Event> evidence() const;
};

/// A job that is only estimated, and the fewest nodes on which the same plan fits.
struct EstimatedJob {
  Scenario scenario;
  Estimate estimate;
  int fewest_cards = 0;
  Estimate on_fewest;
};

struct LessonResult {
  Lesson lesson;
  std::vector<TrainedJob> jobs;
  std::vector<EstimatedJob> estimated;
};

/// Runs the lesson's jobs as any user's would be run. Every process calls it.
LessonResult run_lesson(const Lesson& lesson, Processes& processes);

enum class FigureUnit : std::uint8_t { count, number, share, seconds, bytes };

struct FigureRow {
  std::string name;
  std::string label;
  FigureUnit unit = FigureUnit::number;
  bool is_emulated = true;     ///< or else of what was really trained
  std::vector<double> values;  ///< by job; NaN where one has none
};

/// The figures that the lesson names.
std::vector<FigureRow> figures_of(const LessonResult& result);

}  // namespace shardlab
