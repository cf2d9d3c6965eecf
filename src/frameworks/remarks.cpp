#include "frameworks/remarks.h"

#include <boost/algorithm/string/join.hpp>

#include "core/errors.h"
#include "frameworks/formats.h"
#include "scenario/keys/written.h"
#include "scenario/text.h"

namespace shardlab::frameworks {

constexpr std::string_view kRemarkMark = "# shardlab: ";

std::string remark_start(KeyName key) { return fmt::format("{}{}: ", kRemarkMark, key); }

Value remarks_in(std::string_view text, const std::string& origin) {
  Names lines = split_at(text, "\n");
  for (std::string& line : lines) line = line.starts_with(kRemarkMark) ? line.substr(kRemarkMark.size()) : "";
  return parse_document(boost::join(lines, "\n"), origin);
}

std::string remark_of(const Scenario& scenario, KeyName key) {
  if (key == "load.dtype") return dumped(name_of(scenario.load.dtype.value_or(scenario.precision.dtype)));
  const WrittenKey* written = find_written(scenario, key);
  const bool is_as_given = written != nullptr && KeyPatterns("cluster.* !cluster.cards load.storage").contains(key);
  return is_as_given || names_file(written) ? written->json : json_of(key_at(key), scenario);
}

void refuse_mismatch(const std::string& file, const Scenario& wanted, KeyName key) {
  const std::string value = remark_of(wanted, key);
  refuse("{} cannot be written so that {} is {}; another of the job's settings decides it, so change it there",
         printable(file), key, value.empty() ? "unset" : printable(value));
}

void note_assumed_figures(const Scenario& scenario, const KeySet& remarked, Names& notes) {
  constexpr KeyPatterns kImplied =
      "profile.memory.reduce_buffers profile.memory.*_copies profile.memory.fused_swiglu profile.memory.copies_*";
  Names figures;
  for (const KeyName key : remarked) {
    if (kImplied.contains(key) && !scenario.stated.contains(key)) figures.push_back(key);
  }
  if (figures.empty()) return;
  notes.push_back(fmt::format(
      "the file's settings give another {} than the estimate took; without that remark it is estimated as it will run",
      boost::join(figures, " and ")));
}

}  // namespace shardlab::frameworks
