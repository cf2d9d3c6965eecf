#include "scenario/files/preset_file.h"

#include <fmt/format.h>

#include "core/shipped.h"

namespace shardlab {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kLongestChain = 8;

PresetFile open_named(const Setting& name, const std::string& kind) {
  const std::string presets_folder = kind + "s";
  if (const auto preset = find_shipped(presets_folder, name.text())) {
    const fs::path path(preset->path);
    return {parse_document(preset->text, path), path.stem(), {}, true};
  }
  std::error_code error;
  if (!fs::is_regular_file(name.file(), error)) {
    const Names presets = shipped_names(presets_folder);
    name.reject(fmt::format("there is no such {} or file; {}expected a file, {}", kind,
                            did_you_mean(name.text(), presets), one_of(presets)));
  }
  return {read_document(name.file()), name.file().stem(), name.file().parent_path()};
}

}  // namespace

std::vector<PresetFile> open_chain(const Setting& name, const std::string& kind) {
  std::vector<PresetFile> chain = {open_named(name, kind)};
  while (const Value* from = chain.back().document.find("from")) {
    if (chain.size() == kLongestChain) {
      from->reject(fmt::format("`from` leads in a circle, or through more than {} files", kLongestChain));
    }
    chain.push_back(open_named({*from, name.layer, chain.back().folder}, kind));
  }
  return chain;
}

}  // namespace shardlab
