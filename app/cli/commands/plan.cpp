#include "shardlab/plan.h"

#include <charconv>

#include "app/cli/support/arguments.h"
#include "app/cli/support/console.h"
#include "app/cli/support/emitted_files.h"
#include "app/cli/support/output_file.h"
#include "app/cli/support/sweeps.h"
#include "app/report/html/pages.h"
#include "app/report/json/json.h"
#include "core/errors.h"

namespace shardlab::cli {
namespace {

constexpr int kMostPlans = 100;

template <typename Number>
std::optional<Number> number_in(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

/// "5%" or "5"; and "0.05", which as a percentage would be no margin worth asking for.
double margin_in(const std::string& text) {
  const bool has_sign = text.ends_with('%');
  const double amount =
      number_in<double>(std::string_view(text).substr(0, text.size() - (has_sign ? 1 : 0))).value_or(-1);
  if (!(amount >= 0 && amount < 100))
    refuse("--margin {}: expected a share from 0% to below 100%, such as 10%", printable(text));
  return has_sign || amount >= 1 ? amount / 100 : amount;
}

PlanRequest request_of(const Arguments& arguments) {
  PlanRequest request{.sources = arguments.operands,
                      .overrides = arguments.overrides,
                      .search = {.keep = arguments.items("keep"), .free = arguments.items("free")},
                      .fewest_cards = arguments.has("fewest-cards"),
                      .compare = arguments.items("compare"),
                      .from = arguments.text("from"),
                      .emit = emit_format_of(arguments)};
  if (const auto margin = arguments.text("margin")) request.search.margin = margin_in(*margin);
  if (const auto top = arguments.text("top")) {
    const int plans = number_in<int>(*top).value_or(0);
    if (plans < 1 || plans > kMostPlans) refuse("--top {}: expected a count from 1 to {}", printable(*top), kMostPlans);
    request.search.plans = request.plans_each = plans;
  }
  for (const std::string& count : arguments.items("sweep")) {
    if (request.sweep.emplace_back(number_in<int>(count).value_or(0)) < 1)
      refuse("--sweep {}: expected card counts, such as 64,128,256", printable(count));
  }
  return request;
}

ExitStatus execute_plan(const Arguments& arguments, Processes& processes) {
  PlanRequest request = request_of(arguments);
  if (std::optional<SweepRequest> sweep = sweep_of(arguments)) {
    sweep->search = request.search;
    const report::SweepReport swept = print_sweep(
        arguments, *sweep, {"top", "from", "sweep", "compare", "emit", "write", "trace", "fewest-cards", "verbose"});
    return std::ranges::any_of(swept.rows, &SweepRow::fits) ? ExitStatus::answered : ExitStatus::job_failed;
  }
  std::optional<ReportFiles> report_files;
  request.on_start = [&](const std::vector<Job>& jobs) {
    Names inputs;
    for (const Job& job : jobs) std::ranges::copy(inputs_of(arguments, job.scenario()), std::back_inserter(inputs));
    report_files.emplace(arguments, inputs, processes);
  };
  const PlanResult result = plan_job(request);
  if (arguments.has("json")) {
    print(report::plan_json(result));
  } else {
    print(report::plan_text(result, verbosity_of(arguments)), request.emit ? stderr : stdout);
    if (result.emitted) {
      print("\n" + report::emitted_text(*result.emitted), stderr);
    }
  }
  if (result.emitted) deliver(arguments, *result.emitted);
  report_files->write(result.best().job.scenario(),
                      [&](const StepPicture& picture) { return report::plan_page(result, picture); });
  return result.has_winner() ? ExitStatus::answered : ExitStatus::job_failed;
}

}  // namespace

Command plan_command() {
  return {.name = "plan",
          .summary = "Find the fastest plans that fit, and write one as launch arguments",
          .operand = "SCENARIO...",
          .operand_help = std::string(kSourcesHelp) + kSweepHelp,
          .examples = {"shardlab plan --model llama-2-70b --cards 64 --framework mindspeed",
                       "shardlab plan --model llama-3-8b --compare a100-80g,ascend-910b3 --sweep 8,32",
                       "shardlab plan --model qwen2.5-32b --fewest-cards --offload none",
                       "shardlab plan pretrain.sh --from a100-80g --card ascend-910b3 --emit mindspeed"},
          .options =
              {list_option("keep", "KEYS", "hold these at their imported values, such as tp,pp"),
               list_option("free", "KEYS", "search these although they are set"),
               {"margin", "SHARE", "of each card's HBM budget to leave unreserved; 5% by default"},
               {"top", "N", "list this many plans; 5 by default"},
               {"from", "CARD", "also show the files' job as it runs today on this card"},
               list_option("sweep", "N,N", "find the best plan for each of these card counts"),
               list_option("compare", "CARDS", "find the best plan on each of these cards"),
               {"emit", "FORMAT",
                "the winner as job, in its own format, or as megatron, mindspeed, deepspeed, llamafactory or scenario"},
               kWriteOption,
               kReportOption,
               kTraceOption,
               {"fewest-cards", "", "find the fewest cards on which a plan fits"},
               kCsvOption,
               kVerboseOption},
          .keys = Keys::all,
          .execute = execute_plan};
}

}  // namespace shardlab::cli
