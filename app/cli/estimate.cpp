#include <boost/algorithm/string.hpp>
#include <cmath>
#include <map>

#include "app/cli/arguments.h"
#include "app/cli/console.h"
#include "app/report/estimate_text.h"
#include "app/report/json.h"
#include "core/errors.h"
#include "scenario/document.h"

namespace shardlab::cli {
namespace {

/// "1.4T", "300B", "2e12"
int64_t tokens_of(const Arguments& arguments) {
  constexpr double kMostTokens = 1e18;
  const auto given = arguments.values.find("tokens");
  if (given == arguments.values.end()) return report::kDefaultTrainingTokens;
  const std::map<std::string, double> scales = {{"", 1}, {"K", 1e3}, {"M", 1e6}, {"B", 1e9}, {"G", 1e9}, {"T", 1e12}};
  char* suffix = nullptr;
  const double amount = std::strtod(given->second.c_str(), &suffix);
  const auto scale = scales.find(boost::to_upper_copy(boost::trim_copy(std::string(suffix))));
  const double tokens = scale == scales.end() || !std::isfinite(amount) ? 0 : amount * scale->second;
  if (tokens < 1 || tokens > kMostTokens) {
    refuse("--tokens {}: expected a count from 1 to 1e18, such as 300B, 1.4T or 2e12", printable(given->second));
  }
  return std::llround(tokens);
}

ExitStatus execute(const Arguments& arguments, Processes& /*processes*/) {
  const int64_t tokens = tokens_of(arguments);
  const Job job = load_job(arguments);
  const Estimate estimate = job.estimate();
  print(arguments.switches.contains("json") ? report::estimate_json(job.scenario(), estimate, tokens)
                                            : report::estimate_text(job.scenario(), estimate, tokens));
  return !estimate.fits && arguments.switches.contains("require-fit") ? ExitStatus::job_failed : ExitStatus::answered;
}

}  // namespace

Command estimate_command() {
  return {.name = "estimate",
          .summary = "Predict fit, memory, step time and traffic, with no training",
          .operand = "SCENARIO...",
          .operand_help = kSourcesHelp,
          .examples = {"shardlab estimate --model llama-2-7b --cards 8 --zero 3",
                       "shardlab estimate llama2-7b-zero3 --card a100-80g --recompute full",
                       "shardlab estimate --model llama-2-70b --cards 64 --tp 8 --sp --pp 4 --zero 1 --tokens 2T",
                       "shardlab estimate llama2-7b-zero3 --set cluster.hbm=48GiB --require-fit --json"},
          .switches = {{"require-fit", "exit with status 3 if the job does not fit"}},
          .options = {{"tokens", "COUNT", "give the days to train on this many, such as 300B; 1T by default"}},
          .keys = Keys::all,
          .execute = execute};
}

}  // namespace shardlab::cli
