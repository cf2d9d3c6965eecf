// Which paths belong to a job, so that no output overwrites them.
#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <span>

#include "app/cli/support/output_file.h"
#include "core/files_read.h"

namespace shardlab::cli {
namespace {

namespace fs = std::filesystem;

/// What transformers and peft save. They are protected even where only the config is read.
constexpr std::array kModelFiles = {
    "*config.json",   "*.safetensors",   "*.index.json", "*.bin",         "*.pt",
    "*.pth",          "*.gguf",          "tokenizer*",   "vocab.*",       "merges.txt",
    "*_tokens*.json", "chat_template.*", "*.tiktoken",   "modeling_*.py", "configuration_*.py"};
/// What a run makes in checkpoint.dir.
constexpr std::array kRunFiles = {"step-[0-9]*[0-9]", "damaged-step-*", ".shardlab-*"};

bool is_named_as(const fs::path& path, std::span<const char* const> patterns) {
  return std::ranges::any_of(patterns,
                             [&](const char* pattern) { return ::fnmatch(pattern, path.filename().c_str(), 0) == 0; });
}

/// Empty for what is no folder, or cannot be listed.
std::vector<fs::path> entries_of(const fs::path& folder) {
  std::error_code error;
  return {fs::directory_iterator(folder, error), fs::directory_iterator()};
}

/// Both paths must have been resolved.
bool lies_in(const fs::path& path, const fs::path& folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

/// A new file counts too, since it could be read in place of the weights.
bool belongs_to_model(const fs::path& path, const fs::path& folder) {
  std::error_code error;
  const bool is_new_in_it = is_same_place(path.parent_path(), folder);
  if (is_named_as(path, kModelFiles) && (is_new_in_it || fs::exists(path, error)) &&
      lies_in(path, resolved(folder, error))) {
    return true;
  }
  // The Hugging Face cache links each name to a blob elsewhere.
  return std::ranges::any_of(entries_of(folder), [&](const fs::path& entry) {
    return is_named_as(entry, kModelFiles) && fs::equivalent(entry, path, error);
  });
}

bool belongs_to_run(const fs::path& path, const fs::path& dir) {
  if (is_named_as(path, kRunFiles) && is_same_place(path.parent_path(), dir)) return true;
  std::error_code error;
  const auto is_it = [&](const fs::path& file) { return fs::equivalent(file, path, error); };
  return std::ranges::any_of(entries_of(dir), [&](const fs::path& entry) {
    return is_named_as(entry, kRunFiles) && std::ranges::any_of(entries_of(entry), is_it);
  });
}

}  // namespace

fs::path resolved(const fs::path& name, std::error_code& error) {
  constexpr int kMostLinks = 40;  // as Linux allows
  fs::path path = fs::absolute(name, error);
  for (int links = 0; links < kMostLinks && fs::is_symlink(path, error); ++links) {
    path = path.parent_path() / fs::read_symlink(path, error);
  }
  return fs::weakly_canonical(path, error);
}

bool is_same_place(const fs::path& one, const fs::path& other) {
  std::error_code error;
  return fs::equivalent(one, other, error) || resolved(one, error) / "" == resolved(other, error) / "";
}

const char* why_not_to_write(const fs::path& path, const std::vector<std::string>& inputs) {
  constexpr const char* kIsInput = "it is one of the inputs, which would be lost";
  constexpr const char* kIsInCheckpoint = "it belongs to a checkpoint";
  std::error_code error;
  if (was_read(path)) return kIsInput;
  if (fs::exists(path.parent_path() / "manifest.crc32", error)) return kIsInCheckpoint;
  for (const std::string& input : inputs) {
    if (is_same_place(input, path) || lies_in(resolved(input, error), path)) return kIsInput;
    if (belongs_to_run(path, input)) return kIsInCheckpoint;
  }
  for (const fs::path& file : files_read()) {
    const bool describes_folder = file.filename() == "config.json" || file.filename() == "adapter_config.json";
    if (describes_folder && belongs_to_model(path, file.parent_path())) {
      return "it belongs to the model, which is one of the inputs";
    }
  }
  return nullptr;
}

}  // namespace shardlab::cli
