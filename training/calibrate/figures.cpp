#include "training/calibrate/figures.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/errors.h"
#include "core/lists.h"
#include "scenario/files/preset_file.h"

namespace shardlab::calibrate {
namespace {

std::optional<int> year_of(const Measurement& row) {
  return row.run() == nullptr ? std::nullopt : row.run()->scenario.plan.software_year;
}

/// The keys under which a file may state a figure for this row, most specific first, each with what it adds to its
/// owner's name. A user's card also matches the preset that it is `from`.
std::vector<std::pair<std::string, std::string>> keys_in(const ConfigFile& file, const FigureKind& kind,
                                                         const Measurement& row) {
  std::vector<std::pair<std::string, std::string>> keys;
  const auto add_cards = [&](const std::string& section, const std::string& scope) {
    if (kind.owner != Owner::framework) return;
    for (const ConfigFile& card : with_bases("cards", row.card_source)) {
      keys.emplace_back(fmt::format("{}cards.{}.{}", section, card.name(), kind.key),
                        fmt::format("@{}{}", card.name(), scope));
      if (card.is_preset()) break;
    }
  };
  add_cards("", "");
  const Value document = file.document();
  for (const Value* entry : entries_for_year(document, year_of(row))) {
    const std::string section = fmt::format("years.{}.", entry - document.at("years").items().data());
    const std::string scope = "@" + entry->at("until").text();
    add_cards(section, scope);
    keys.emplace_back(section + kind.key, scope);
  }
  keys.emplace_back(kind.key, "");
  return keys;
}

/// The figure of this kind for a row's card and profile, with `start` as it was before any fit.
Figure locate(const FigureKind& kind, const Measurement& row) {
  Figure figure{.kind = &kind, .key = kind.key, .start = kind.neutral};
  const bool of_profile = kind.owner == Owner::framework;
  const std::vector<ConfigFile> files = with_bases(figure.folder(), of_profile ? row.profile_source : row.card_source);
  const ConfigFile* owner = &files.front();
  std::string scope;
  for (const ConfigFile& file : files) {
    const auto keys = keys_in(file, kind, row);
    const auto key = std::ranges::find_if(keys, [&](const auto& each) { return file.find(each.first).has_value(); });
    if (key == keys.end()) continue;
    std::tie(figure.key, scope) = *key;
    figure.start = kind.parse(starting_value(file, figure.key).value());
    if (!of_profile || !scope.empty() || owner->is_preset()) owner = &file;
    break;
  }
  figure.source = owner->source;
  figure.owner = owner->name() + scope;
  if (of_profile && scope.empty()) figure.heirs = {files.front().name()};
  return figure;
}

bool is_named(const Figure& figure, const Names& words) {
  Names names = {figure.kind->name};
  for (const std::string& owner : chained({figure.owner}, figure.heirs)) {
    names.insert(names.end(), {owner, owner + ":" + figure.kind->name});
  }
  return std::ranges::find_first_of(words, names) != words.end();
}

void require_known(const std::vector<Figure>& figures, const Names& words, const char* option) {
  std::set<std::string> kinds;
  std::set<std::string> owners;
  for (const Figure& figure : figures) {
    kinds.insert(figure.kind->name);
    owners.insert(figure.owner);
  }
  const Names names(kinds.begin(), kinds.end());
  for (const std::string& word : words) {
    if (std::ranges::any_of(figures, [&](const Figure& figure) { return is_named(figure, {word}); })) continue;
    refuse("{} '{}': these measurements fit no such figure; {}name a figure ({}), an owner ({}), or owner:figure",
           option, printable(word), did_you_mean(word, names), one_of(names), one_of({owners.begin(), owners.end()}));
  }
}

}  // namespace

std::vector<Figure> find_figures(const std::vector<Measurement>& rows, const FigureSelection& choice) {
  std::map<std::tuple<std::string, std::string, Names, std::optional<int>>, std::vector<int>> rows_by_sources;
  for (int row = 0; row < std::ssize(rows); ++row) {
    rows_by_sources[{rows[row].card_source, rows[row].profile_source, rows[row].overridden_keys, year_of(rows[row])}]
        .push_back(row);
  }
  std::vector<Figure> figures;
  for (const auto& [sources, alike] : rows_by_sources) {
    const Measurement& first = rows[alike.front()];
    Machine machine = first.machine;
    for (const FigureKind& kind : figure_kinds()) {
      if (kind.field(machine) == nullptr || (kind.owner == Owner::framework && first.run() == nullptr)) continue;
      if (std::ranges::count(first.overridden_keys, kind.key) > 0) continue;
      const Figure located = locate(kind, first);
      auto figure = std::ranges::find_if(figures, [&](const Figure& known) {
        return known.kind == &kind && known.source == located.source && known.key == located.key;
      });
      if (figure == figures.end()) figure = figures.insert(figure, located);
      figure->before = *kind.field(machine);
      figure->heirs = chained(figure->heirs, located.heirs);
      figure->rows.insert(figure->rows.end(), alike.begin(), alike.end());
    }
  }
  std::erase_if(figures, [&](const Figure& figure) {
    return std::ranges::none_of(figure.rows, [&](int row) {
      return rows[row].is_fitted() && std::ranges::count(figure.kind->fitted_to, rows[row].kind()) > 0;
    });
  });
  require_known(figures, choice.fit, "--fit");
  require_known(figures, choice.hold, "--hold");
  for (Figure& figure : figures) {
    figure.held = is_named(figure, choice.hold) || (!choice.fit.empty() && !is_named(figure, choice.fit));
    if (figure.held || !choice.from_neutral) figure.start = figure.before;
    figure.held = figure.held || (figure.kind->moves_by_factors() && figure.start == 0);
    figure.after = figure.start;
  }
  std::ranges::stable_sort(figures, {}, [](const Figure& f) { return std::tuple(f.folder(), f.owner, f.kind); });
  return figures;
}

}  // namespace shardlab::calibrate
