#include "logs/log_files.h"

#include <re2/re2.h>

#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <fstream>
#include <set>

#include "core/errors.h"
#include "core/shipped.h"
#include "io/text_file.h"
#include "io/text_sources.h"
#include "logs/line_stream.h"

namespace shardlab::logs {
namespace {

namespace fs = std::filesystem;

bool is_named_as_log(const fs::path& file) {
  static const RE2 kLogName(R"((?i)(.*\.(log|out|err|txt|jsonl)([._-][\d._-]+)?|trainer_state\.json|[^.]+)(\.gz)?)");
  static const RE2 kTokenizerFile(R"((merges|vocab)\.txt|latest|LICENSE)");
  return RE2::FullMatch(file.filename().string(), kLogName) &&
         !RE2::FullMatch(file.filename().string(), kTokenizerFile);
}

/// In order of name. Each checkpoint of the Trainer repeats the history of the one before, and does no harm.
Names logs_in(const fs::path& folder, Names& others) {
  Names files;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    std::error_code unknown;
    if (entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (entry->is_regular_file(unknown)) {
      (is_named_as_log(entry->path()) ? files : others).push_back(entry->path().string());
    }
  }
  if (error) refuse("{}: cannot be listed: {}", printable(folder.string()), error.message());
  std::ranges::sort(files);
  std::ranges::sort(others);
  return files;
}

}  // namespace

bool is_job_operand(const std::string& operand) {
  if (find_text_source(operand) != nullptr) return true;
  const fs::path path(operand);
  std::error_code error;
  if (fs::is_directory(path, error)) {
    Names others;
    return fs::exists(path / "config.json", error) && logs_in(path, others).empty();
  }
  if (!fs::exists(path, error) && find_shipped("scenarios", operand)) return true;
  const std::string extension = boost::to_lower_copy(path.extension().string());
  if (std::set<std::string>{".yaml", ".yml", ".sh", ".bash", ".slurm", ".sbatch", ".toml"}.contains(extension))
    return true;
  if (!fs::is_regular_file(path, error)) return false;
  if (extension == ".json") {
    const std::string text = read_text(path);
    return !boost::contains(text, "\"log_history\"") && !boost::contains(text, "\"loss\":");
  }
  std::string opening(2, '\0');
  std::ifstream(path).read(opening.data(), 2);
  return opening == "#!";
}

Names log_files(const Names& operands, Names& notes) {
  Names files;
  for (const std::string& operand : operands) {
    std::error_code error;
    if (operand != kStandardInput && !fs::exists(operand, error)) {
      refuse("{}: there is no such file{}", printable(operand),
             boost::contains(operand, " ") ? "; to paste a message, name `-` and end it with Ctrl-D" : "");
    }
    Names others;
    const Names found = fs::is_directory(operand, error) ? logs_in(operand, others) : Names{operand};
    if (found.empty()) refuse("{}: has no file that is named as a log, such as *.log or *.jsonl", printable(operand));
    if (!others.empty()) {
      notes.push_back(fmt::format("passed over what is not named as a log in {}: {}{}", printable(operand),
                                  printable(fs::relative(others[0], operand, error).string()),
                                  others.size() > 1 ? fmt::format(" and {} more", others.size() - 1) : ""));
    }
    files.insert(files.end(), found.begin(), found.end());
  }
  std::set<fs::path> seen;
  std::erase_if(files,
                [&](const std::string& file) { return !seen.insert(fs::absolute(file).lexically_normal()).second; });
  return files;
}

std::optional<int> rank_in_name(const std::string& file) {
  static const RE2 kRanked(R"((?i)(?:^|/)(?:[^/]*[._-])?(?:worker_|rank[_-]?)(\d{1,6})(?:[._-][^/]*)?(?:/[^/]*)?$)");
  static const RE2 kOfNode("(?i)(node|local)[_-]?rank");
  int rank = 0;
  return RE2::PartialMatch(file, kRanked, &rank) && !RE2::PartialMatch(file, kOfNode) ? std::optional(rank)
                                                                                      : std::nullopt;
}

}  // namespace shardlab::logs
