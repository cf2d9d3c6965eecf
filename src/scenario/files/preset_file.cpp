#include "scenario/files/preset_file.h"

#include <map>

#include <fmt/format.h>

#include "core/shipped.h"
#include "io/shipped_document.h"
#include "scenario/text.h"

namespace shardlab {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kLongestChain = 8;

PresetFile open_named(const Setting& name, const std::string& kind) {
  const std::string presets_folder = kind + "s";
  if (const auto preset = find_shipped(presets_folder, kind == "card" ? card_named(name) : name.text())) {
    const fs::path path(preset->path);
    return {shipped_document(*preset), path.stem(), {}, true};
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

const Value& other_names() {
  static const Value names = parse_document(find_shipped("rules", "names").value().text, "names.yaml");
  return names;
}

std::string card_named(const Setting& name) {
  std::error_code error;
  if (fs::is_regular_file(name.file(), error)) return name.text();
  const std::string plain = boost::join(words_in(boost::to_lower_copy(name.text()), " _-"), "-");
  for (const Value& card : other_names().at("cards").entries()) {
    if (plain == card.key || std::ranges::count(words_in(card.text()), plain) > 0) return card.key;
  }
  return name.text();
}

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

std::vector<const Value*> entries_for_year(const Value& document, std::optional<int> year) {
  const Value* years = document.find("years");
  if (years == nullptr) return {};
  std::map<int64_t, const Value*> by_last_year;
  for (const Value& entry : years->items()) {
    const Value& until = entry.at("until");
    if (!by_last_year.try_emplace(until.integer(kEarliestYear, kLatestYear), &entry).second)
      until.reject("this year is listed twice");
  }
  std::vector<const Value*> holding;
  for (const auto& [last_year, entry] : by_last_year) {
    if (year && *year <= last_year) holding.push_back(entry);
  }
  return holding;
}

}  // namespace shardlab
