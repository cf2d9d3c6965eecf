#include "app/cli/support/sweeps.h"

#include <algorithm>
#include <boost/algorithm/string.hpp>

#include "app/cli/support/arguments.h"
#include "app/cli/support/console.h"
#include "app/cli/support/output_file.h"
#include "app/report/html/sweep_page.h"
#include "app/report/json/sweep_json.h"
#include "core/errors.h"
#include "frameworks/load.h"
#include "io/quoted_setting.h"
#include "scenario/keys/keys.h"
#include "scenario/text.h"

namespace shardlab::cli {
namespace {

/// A comma in the value of any other key belongs to that value, as in plan.offload=optimizer,weights.
bool takes_one_word(const std::string& name) {
  constexpr KeyPatterns kWithNoDomain =
      "model.from cluster.card cluster.hbm cluster.network_per_node cluster.algorithm cluster.host_memory "
      "plan.framework plan.recompute_* plan.swap_attention plan.shard_group load.storage "
      "!plan.recompute_layers";
  const std::optional<KeyName> key = KeyName::parse(name);
  return name == "cluster.nodes" || (key && (key_at(*key).field.domain || kWithNoDomain.contains(*key)));
}

/// Empty for a setting that has one value.
Names listed_values(const std::string& key, const std::string& value) {
  if (!takes_one_word(key) || value.starts_with('[') || value.starts_with('{')) return {};
  const std::string text = report::unquoted(value);
  std::error_code error;
  Names values = split(with_plain_commas(text), ",");
  if (values.size() < 2 || std::filesystem::exists(text, error)) return {};
  for (std::string& each : values) {
    boost::trim(each);
    // As in 4,096 and 0,001, which are one number each.
    if (each.size() > 1 && each[0] == '0' && boost::is_digit()(each[1]))
      refuse("{}={}: write a number with no comma in it; commas part the values of a sweep", key, printable(text));
    if (const std::size_t equals = each.find('=');
        KeyName::parse(each.substr(0, equals)) && equals != std::string::npos)
      refuse("{}={}: each setting needs a --set of its own", key, printable(text));
    if (each.empty()) refuse("{}={}: one of the values to sweep is empty", key, printable(text));
    if (text != value) each = quoted_setting(each);
  }
  return values;
}

/// No path of data or checkpoints can be swept, so any row that was answered has those of all.
Names inputs_of_rows(const Arguments& arguments, const SweepRequest& request, const report::SweepReport& swept) {
  const SweepRow& row = *std::ranges::find_if(swept.rows, &std::string::empty, &SweepRow::error);
  Names overrides = request.overrides;
  for (std::size_t key = 0; key < swept.keys.size(); ++key)
    overrides.push_back(swept.keys[key] + "=" + row.values[key]);
  return inputs_of(arguments, load_for_search(request.sources, overrides));
}

}  // namespace

std::optional<SweepRequest> sweep_of(const Arguments& arguments) {
  SweepRequest request{.sources = arguments.operands};
  for (const std::string& setting : arguments.overrides) {
    const std::size_t equals = std::min(setting.find('='), setting.size());
    const std::string key = boost::to_lower_copy(boost::trim_copy(setting.substr(0, equals)));
    if (std::ranges::count(request.keys, key, &SweptKey::key) > 0)
      refuse("{} is swept, and then set again; list all its values once", key);
    Names values = listed_values(key, boost::trim_copy(setting.substr(std::min(equals + 1, setting.size()))));
    if (values.empty()) {
      request.overrides.push_back(setting);
    } else {
      request.keys.push_back({key, std::move(values)});
    }
  }
  if (request.keys.empty() && !arguments.has("csv")) return std::nullopt;
  require_scenario(arguments);
  return request;
}

report::SweepReport print_sweep(const Arguments& arguments, const SweepRequest& request, const Names& for_one_job,
                                int64_t tokens) {
  for (const std::string& option : for_one_job) {
    if (!arguments.has(option)) continue;
    if (option == "sweep" || option == "compare")
      refuse("--{} cannot go with --csv or other swept values; list its values after --{}", option,
             option == "sweep" ? "cards" : "card");
    refuse("--{} is for one job, and cannot go with --csv or swept values", option);
  }
  if (arguments.has("csv") && arguments.has("json")) refuse("--csv and --json each choose what is printed; keep one");
  std::optional<OutputFile> page = OutputFile::of(arguments, kReportOption.names, arguments.operands);
  report::SweepReport swept(request, tokens);
  if (page) page = OutputFile::of(arguments, kReportOption.names, inputs_of_rows(arguments, request, swept));
  print(arguments.has("json")  ? report::sweep_json(swept)
        : arguments.has("csv") ? report::sweep_csv(swept)
                               : report::sweep_text(swept));
  if (page) page->replace(report::sweep_page(swept));
  return swept;
}

}  // namespace shardlab::cli
