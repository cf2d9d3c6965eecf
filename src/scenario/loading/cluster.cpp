// The card and the count of cards, where options and files give them in other words.
#include <boost/algorithm/string/predicate.hpp>

#include "scenario/files/card_file.h"
#include "scenario/files/preset_file.h"
#include "scenario/keys/keys.h"
#include "scenario/keys/sections.h"
#include "scenario/loading/merge.h"
#include "scenario/loading/unknown.h"

namespace shardlab {
namespace {

constexpr int64_t kMostNodeCards = 4096;
constexpr int64_t kCardsOfAnA3 = 16;

std::optional<int64_t> count_of(const Settings& settings, KeyName key) {
  const Setting* count = settings.find(key);
  return count == nullptr || is_unknown(count->scalar) ? std::nullopt
                                                       : std::optional(count->integer(1, fields::kMaxCards));
}

void settle_card(MergedFiles& merged) {
  const Setting* card = merged.settings.find("cluster.card");
  const auto per_node = count_of(merged.settings, "cluster.cards_per_node");
  if (card == nullptr) {
    if (per_node != kCardsOfAnA3) return;
    merged.notes.emplace_back("a node of 16 cards is taken as an Atlas A3, with ascend-910c; --card chooses another");
    return merged.settings.put(
        "cluster.card",
        {Claims::with_text(*merged.settings.find("cluster.cards_per_node"), "ascend-910c"), Layer::imported_file});
  }
  const std::string preset = card_named(*card);
  if (preset == "ascend-910b3" && !boost::icontains(card->text(), "910b3")) {
    merged.notes.push_back(
        fmt::format("{} is taken as ascend-910b3; if npu-smi shows a 910B1, 910B2 or 910B4, name that", card->shown()));
  }
  if (!per_node) return;
  const CardSpec spec = load_card(*card);
  const bool is_resized = merged.nodes || merged.overridden.contains("cluster.cards");
  if (*per_node > spec.cards_per_node && is_resized &&
      merged.settings.is_from("cluster.cards_per_node", Layer::imported_file)) {
    merged.notes.push_back(
        fmt::format("the job's nodes of {} cards become nodes of {}", *per_node, spec.cards_per_node));
    merged.settings.erase("cluster.cards_per_node");
  } else if (*per_node > spec.cards_per_node && *per_node <= spec.most_cards_per_node) {
    merged.notes.push_back(fmt::format(
        "{} links {} cards, so PCIe joins the parts of a node of {}, as in an Atlas 200T A2 Box16; an A3 is --card a3",
        printable(spec.name), spec.cards_per_node, *per_node));
  }
}

void settle_nodes(MergedFiles& merged, const Setting& nodes) {
  Settings& settings = merged.settings;
  const int64_t count = nodes.integer(1, fields::kMaxCards);
  const auto cards = count_of(settings, "cluster.cards");
  auto per_node = count_of(settings, "cluster.cards_per_node");
  const Setting* card = settings.find("cluster.card");
  const int64_t usual = (card == nullptr ? load_card(kDefaultCard) : load_card(*card)).cards_per_node;
  if (settings.is_from("cluster.cards", Layer::command_line)) {
    const bool is_fixed = settings.is_from("cluster.cards_per_node", Layer::command_line);
    if (cards.value() % count != 0 || *cards / count > kMostNodeCards ||
        (is_fixed && *cards != count * per_node.value()))
      nodes.reject(fmt::format("{} cards do not fill so many nodes alike; give only one of the two", *cards));
    per_node = *cards / count;
  }
  // A script for one node says how many processes it starts there.
  const bool is_one_node = cards && settings.find("cluster.cards")->path == "nodes x processes";
  if (!per_node) per_node = is_one_node ? std::min(*cards, usual) : usual;
  if (*per_node != usual) settings.put("cluster.cards_per_node", {Claims::with_text(nodes, *per_node)});
  settings.put("cluster.cards", {Claims::with_text(nodes, count * *per_node)});
  merged.overridden.insert("cluster.cards");
}

}  // namespace

void settle_cluster(MergedFiles& merged) {
  settle_card(merged);
  if (merged.nodes) settle_nodes(merged, *merged.nodes);
}

}  // namespace shardlab
