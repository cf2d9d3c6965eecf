#include <algorithm>
#include <boost/algorithm/string/predicate.hpp>

#include "frameworks/shell/interpreter.h"
#include "scenario/loading/unknown.h"

namespace shardlab::frameworks {

namespace fs = std::filesystem;

bool is_toolkit_file(const std::string& path) {
  const fs::path known = without_unknowns(path);
  const std::string name = known.filename();
  const Names shells = {"activate", "conda.sh", ".bashrc", "bashrc", ".bash_profile", ".profile"};
  if (std::ranges::count(shells, name) > 0 || path.starts_with("/etc/profile")) return true;
  // People give their own files this name too, so the folder must be the toolkit's.
  const std::string folder = known.parent_path().string() + (is_unknown(path) ? unknown_name(path) : "");
  return (name == "set_env.sh" || name == "set_env.bash" || name == "setenv.bash") &&
         std::ranges::any_of(Names{"ascend", "cann", "nnal", "atb", "toolkit"},
                             [&](const std::string& word) { return boost::icontains(folder, word); });
}

std::optional<fs::path> sourced_file(const std::string& path, const fs::path& script) {
  const bool is_beside = is_unknown(path) && boost::contains(unknown_name(path), "dirname");
  if (is_toolkit_file(path) || (is_unknown(path) && !is_beside)) return std::nullopt;
  const fs::path known = without_unknowns(path);
  std::vector<fs::path> places = {script.parent_path() / (is_beside ? known.relative_path() : known)};
  if (!is_beside) places.push_back(known);
  std::error_code error;
  const auto file = std::ranges::find_if(places, [&](const fs::path& at) { return fs::is_regular_file(at, error); });
  return file == places.end() ? std::nullopt : std::optional(*file);
}

std::string shown_path(const std::string& path) {
  std::string known = without_unknowns(path);
  if (!is_unknown(path)) return known;
  return known.empty() ? unknown_name(path) : "..." + known;
}

}  // namespace shardlab::frameworks
