// What each command prints. `run` prints as it goes, and has run_text.h.
#pragma once

#include "app/microbench/collective_sweep.h"
#include "app/microbench/kernel_bench.h"
#include "shardlab/plan.h"
#include "training/calibrate/calibrate.h"
#include "training/checkpoint/checkpoint_export.h"
#include "training/decode/check_decoding.h"
#include "training/decode/estimate_decoding.h"
#include "training/lessons/lesson.h"
#include "training/resilience/drills/drill.h"
#include "training/resilience/drills/goodput.h"

namespace shardlab::report {

inline constexpr int64_t kDefaultTrainingTokens = 1'000'000'000'000;

/// Whether an answer lists the defaults that decide it, or all that it relied on.
enum class Verbosity : std::uint8_t { brief, verbose };

/// "--set plan.zero=1", quoted where a shell would read the setting.
std::string set_option(const std::string& setting);

/// With the days to train on `tokens`.
std::string estimate_text(const Scenario& scenario, const Estimate& estimate, int64_t tokens = kDefaultTrainingTokens,
                          Verbosity verbosity = Verbosity::brief);
std::string decode_text(const DecodeEstimate& estimate, const std::optional<DecodeCheck>& check = {});
std::string plan_text(const PlanResult& report, Verbosity verbosity = Verbosity::brief);
/// What goes beside an emitted file: the lines in which it differs from the user's own, and its notes on launching.
std::string emitted_text(const JobFile& emitted);

struct DrillReport {
  Estimate estimate;
  std::optional<Drill> drill;
  std::optional<Projection> projection;
};

/// The scenario, its faults and its strategies, before anything runs.
std::string drill_header(const Scenario& scenario, const Estimate& estimate, bool runs, bool projects,
                         Verbosity verbosity = Verbosity::brief);
/// One line of progress.
std::string drill_run_line(const std::string& name, const DrillRun& run);
std::string drill_text(const Drill& drill);
std::string projection_text(const Projection& projection, const Estimate& estimate);

/// `files` are those that the figures were saved in. `with_rows` adds each row's figures.
std::string calibration_text(const calibrate::Calibration& calibration, const Names& files, bool with_rows);
std::string collective_text(const Cluster& cluster, const microbench::Sweep& sweep,
                            const std::vector<microbench::CollectiveRow>& sizes);
std::string kernel_text(const microbench::KernelRequest& request, const microbench::KernelReport& report);
std::string export_text(const ExportedModel& model, const std::string& out);
std::string lessons_text(const std::vector<Lesson>& lessons);
std::string symptoms_text(const std::vector<Lesson>& lessons);
std::string lesson_text(const LessonResult& result);

/// The name and the description of each preset in a folder of configs/, such as "cards".
std::vector<Names> shipped_presets(const std::string& kind);
std::string presets_text(const Names& kinds);

/// Its figures are for one copy, one way, on idle links.
struct Connection {
  std::string label;
  std::string meaning;
  double bytes_per_s = 0;
  double latency_s = 0;
};

/// What `smi --topo` prints: how each card reaches each other.
struct LinkMatrix {
  std::vector<std::vector<std::string>> labels;  ///< by sender and receiver, of the first two nodes at most
  std::vector<Connection> legend;                ///< of the whole cluster
};

LinkMatrix link_matrix(const Cluster& cluster);
std::string link_matrix_text(const Cluster& cluster);
std::string link_matrix_text(std::string heading, int cards, const LinkMatrix& matrix);

}  // namespace shardlab::report
