#include "app/cli/support/pictures.h"

#include "app/report/trace/trace.h"
#include "training/resilience/compiled.h"

namespace shardlab::cli {

Pictures::Pictures(const Arguments& arguments, const std::vector<std::string>& inputs, const Processes& processes) {
  if (processes.rank() != 0) return;
  report_ = OutputFile::of(arguments, kReportOption.names, inputs);
  trace_ = OutputFile::of(arguments, kTraceOption.names, inputs);
}

void Pictures::write(const Scenario& scenario, const std::function<std::string(const StepPicture&)>& page,
                     const RunResult* run) const {
  if (!report_ && !trace_) return;
  const StepPicture picture = picture_step(scenario);
  if (report_) report_->replace(page(picture));
  if (trace_) trace_->replace(report::trace_json(scenario, picture, run));
}

}  // namespace shardlab::cli
