// The table that Megatron prints first, with a row such as "  num_layers ........ 32" for each argument.
#include <boost/algorithm/string.hpp>

#include "core/errors.h"
#include "frameworks/megatron/import.h"
#include "scenario/text.h"

namespace shardlab::frameworks {
namespace {

/// The row's name and value. A launcher may have put a rank or a time before it.
std::optional<std::pair<std::string, std::string>> row_of(const std::string& line) {
  const std::size_t dots = line.find(" ..");
  const std::size_t end = dots == std::string::npos ? dots : line.find_first_not_of('.', dots + 1);
  if (end == std::string::npos || dots == 0) return std::nullopt;
  const std::size_t start = line.find_last_of(" \t]:", dots - 1) + 1;
  return std::pair{boost::replace_all_copy(line.substr(start, dots - start), "_", "-"),
                   boost::trim_copy(line.substr(end))};
}

void add_row(Flags& flags, const std::string& name, const std::string& value, int line) {
  // The switches that turn an argument off.
  const bool is_on_by_default = is_one_of(name, {"bias-gelu-fusion", "bias-swiglu-fusion",
                                                 "gradient-accumulation-fusion", "yarn-correction-range-round-to-int"});
  if (value == "False" && is_on_by_default) flags.add("no-" + name, {}, line);
  if (value == "False" && name == "add-bias-linear") flags.add("disable-bias-linear", {}, line);
  if (is_one_of(value, {"False", "None", "[]", ""})) return;
  flags.add(name, value == "True" ? Names() : Names{value}, line);
}

}  // namespace

bool is_megatron_log(std::string_view text) {
  return text.find("num_layers ...") != std::string::npos || text.find("-- arguments --") != std::string::npos;
}

Flags megatron_log_flags(std::string_view text, const std::string& origin) {
  const Names lines = split_at(text, "\n");
  Flags flags(origin, 0);
  bool ended = false;
  for (int line = 1; line <= std::ssize(lines); ++line) {
    const std::string& written = lines[line - 1];
    constexpr std::string_view kVocabulary = "padded vocab (size: ";
    if (const std::size_t at = written.find(kVocabulary); at != std::string::npos) {
      const std::string rest = written.substr(at + kVocabulary.size());
      flags.add("vocab-size", {rest.substr(0, rest.find(')'))}, line);
    }
    ended = ended || boost::icontains(written, "end of arguments") || boost::icontains(written, "end of MindSpeed");
    if (const auto row = row_of(written); row && !ended) add_row(flags, row->first, row->second, line);
  }
  return flags;
}

Claims read_megatron_log(std::string_view text, const std::string& origin) {
  MegatronJob job{megatron_log_flags(text, origin)};
  job.is_log = true;
  job.dialect = boost::contains(text, "use_fused_rmsnorm ..") ? Dialect::mindspeed : dialect_of(job);
  // The rows are in alphabetical order, and this is among the last.
  const auto cards = job.find({"world-size"});
  if (!cards) refuse("{}: the table of arguments ends before world_size; pass the whole of it", printable(origin));
  job.claims.add("cluster.cards", *cards);
  return read_megatron(std::move(job));
}

}  // namespace shardlab::frameworks
