// --report and --trace, which several commands have.
#pragma once

#include <functional>

#include "app/cli/support/output_file.h"
#include "training/predict/picture/step_picture.h"

namespace shardlab::cli {

inline constexpr Option kReportOption = {"report", "FILE.html", "write a page of charts that works offline"};
inline constexpr Option kTraceOption = {"trace", "FILE.json",
                                        "write a step's trace, for Perfetto or MindStudio Insight"};

class Pictures {
 public:
  /// Only rank 0 writes, and so only it checks that it can.
  Pictures(const Arguments& arguments, const std::vector<std::string>& inputs, const Processes& processes);

  /// Does nothing where neither was asked for.
  void write(const Scenario& scenario, const std::function<std::string(const StepPicture&)>& page,
             const RunResult* run = nullptr) const;

 private:
  std::optional<OutputFile> report_;
  std::optional<OutputFile> trace_;
};

}  // namespace shardlab::cli
