#include "training/checkpoint/run_folder.h"

#include <fcntl.h>

#include <algorithm>
#include <charconv>

#include "core/errors.h"
#include "io/document.h"

namespace shardlab::checkpoint {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kStep = "step-";
constexpr std::string_view kDraft = ".shardlab-partial-";
constexpr std::string_view kReplaced = ".shardlab-replaced-";
constexpr const char* kLockFile = ".shardlab-lock";

std::string numbered(std::string_view prefix, int step) { return fmt::format("{}{:08}", prefix, step); }

std::optional<int> number_in(std::string_view name, std::string_view prefix) {
  if (!name.starts_with(prefix)) return std::nullopt;
  int step = -1;
  std::from_chars(name.data() + prefix.size(), name.data() + name.size(), step);
  return step >= 0 && name == numbered(prefix, step) ? std::optional(step) : std::nullopt;
}

std::vector<std::string> names_in(const fs::path& dir) {
  std::vector<std::string> names;
  for (const fs::directory_entry& entry : fs::directory_iterator(dir)) names.push_back(entry.path().filename());
  return names;
}

}  // namespace

fs::path step_folder(const fs::path& dir, int step) { return dir / numbered(kStep, step); }

std::vector<int> saved_steps(const fs::path& dir) {
  std::vector<int> steps;
  for (const std::string& name : names_in(dir)) {
    if (const std::optional<int> step = number_in(name, kStep)) steps.push_back(*step);
  }
  std::ranges::sort(steps, std::greater());
  return steps;
}

RunFolder::RunFolder(fs::path dir) : dir_(std::move(dir)) {
  if (fs::create_directories(dir_)) sync_folder(dir_ / "..");
  if (!lock_.emplace(dir_ / kLockFile, O_RDWR | O_CREAT).try_lock()) {
    refuse("{} is in use by a run that is still going; stop that run, or choose another checkpoint.dir",
           printable(dir_.string()));
  }
  clean_up();
}

fs::path RunFolder::begin_draft() const {
  // A rank that outlives a killed run cannot write into a draft whose name it does not know.
  fs::path draft = unique_path(dir_, kDraft);
  fs::create_directory(draft);
  return draft;
}

void RunFolder::commit(const fs::path& draft, int step) const {
  sync_folder(draft);
  for (const int other : saved_steps(dir_)) {
    if (other < step) break;
    discard(step_folder(dir_, other));
    sync_folder(dir_);
  }
  fs::rename(draft, step_folder(dir_, step));
  sync_folder(dir_);
}

void RunFolder::keep_last(int64_t count, const std::vector<int>& spared) const {
  for (const int step : saved_steps(dir_)) {
    if (--count < 0 && std::ranges::count(spared, step) == 0) discard(step_folder(dir_, step));
  }
}

void RunFolder::set_aside(int step) const {
  fs::rename(step_folder(dir_, step), unique_path(dir_, numbered("damaged-step-", step) + "-"));
}

void RunFolder::clean_up() const {
  for (const std::string& name : names_in(dir_)) {
    if (name.starts_with(kDraft)) fs::remove_all(dir_ / name);
    const std::optional<int> step = number_in(name, kReplaced);
    if (!step) continue;
    if (fs::exists(step_folder(dir_, *step))) {
      discard(dir_ / name);
    } else {
      fs::rename(dir_ / name, step_folder(dir_, *step));
    }
  }
}

void RunFolder::discard(const fs::path& folder) const {
  const fs::path hidden = unique_path(dir_, kDraft);
  fs::rename(folder, hidden);
  fs::remove_all(hidden);
}

}  // namespace shardlab::checkpoint
