#include <nlohmann/json.hpp>

#include "app/monitor/monitor.h"
#include "app/report/text/layout.h"
#include "app/report/text/text.h"
#include "core/errors.h"
#include "core/units.h"
#include "io/document.h"

namespace shardlab::monitor {
namespace {

using Json = nlohmann::ordered_json;

/// Text from a socket is escaped before it reaches a terminal.
std::string word(const Json& value) { return printable(value.get<std::string>()); }
std::string whole(double value) { return fmt::format("{:.0f}", value); }
int64_t bytes(const Json& card, const char* field) { return card.at("hbm_bytes").at(field).get<int64_t>(); }
/// npu-smi's MB are MiB.
std::string megabytes(const Json& card, const char* field) { return std::to_string(bytes(card, field) / kMiB); }
std::string usage(const Json& card, const char* field) { return whole(100 * card.at("usage").at(field).get<double>()); }

std::string hbm_usage(const Json& card) {
  return whole(100.0 * static_cast<double>(bytes(card, "used")) / static_cast<double>(bytes(card, "capacity")));
}

std::string megahertz(const Json& card, const char* field) {
  const Json& hertz = card.at("clock_hz").at(field);
  return hertz.is_null() ? "NA" : whole(hertz.get<double>() / 1e6);
}

std::string banner(const Json& status) {
  return fmt::format("emulated: {}, step {} of {}, {}", word(status.at("model")), status.at("step").get<int>(),
                     status.at("steps").get<int>(), report::long_duration(status.at("clock_s").get<double>()));
}

std::string table_of(const Json& status) {
  const auto rule = [](char fill) {
    return fmt::format("+{}+{}+{}+\n", std::string(27, fill), std::string(18, fill), std::string(44, fill));
  };
  const auto line = [](const report::Row& cells) {
    return fmt::format("| {:<6}{:<19.19} | {:<16.16} | {:<12}{:<30} |\n", cells[0], cells[1], cells[2], cells[3],
                       cells[4]);
  };
  std::string text = fmt::format("+{:-<91}+\n| {:<89.89} |\n", "", "shardlab smi, " + banner(status)) + rule('-') +
                     line({"NPU", "Name", "Health", "", "Clock(MHz), current / nominal"}) +
                     line({"Stage", "", "Finding", "AICore(%)", "HBM-Usage(MB)"}) + rule('=');
  for (const Json& card : status.at("cards")) {
    text += line({card.at("card").dump(), word(status.at("card")), word(card.at("health")), "",
                  fmt::format("{:<5} / {}", megahertz(card, "current"), megahertz(card, "nominal"))});
    text += line({card.at("stage").dump(), "", card.at("finding").is_null() ? "" : word(card.at("finding")),
                  usage(card, "ai_core"),
                  fmt::format("{:<5} / {}", megabytes(card, "used"), megabytes(card, "capacity"))}) +
            rule('=');
  }
  return text;
}

std::vector<std::pair<const char*, std::string>> fields_of(const Json& card, SmiView view) {
  if (view == SmiView::memory) {
    return {{"HBM Capacity(MB)", megabytes(card, "capacity")},
            {"HBM Used(MB)", megabytes(card, "used")},
            {"Outside The Pool(MB)", megabytes(card, "outside")},
            {"Pool Reserved(MB)", megabytes(card, "reserved")},
            {"Allocated Between Steps(MB)", megabytes(card, "allocated")},
            {"Peak Allocated(MB)", megabytes(card, "peak_allocated")}};
  }
  if (view == SmiView::usages) {
    return {{"HBM Capacity(MB)", megabytes(card, "capacity")},
            {"HBM Usage Rate(%)", hbm_usage(card)},
            {"Aicore Usage Rate(%)", usage(card, "ai_core")},
            {"Aicube Usage Rate(%)", usage(card, "cube")},
            {"Aivector Usage Rate(%)", usage(card, "vector")},
            {"HBM Bandwidth Usage Rate(%)", usage(card, "hbm_bandwidth")}};
  }
  return {{"Health", word(card.at("health"))},
          {"HBM Usage Rate(%)", hbm_usage(card)},
          {"Aicore Usage Rate(%)", usage(card, "ai_core")},
          {"Aicore Freq(MHZ)", megahertz(card, "nominal")},
          {"Aicore curFreq(MHZ)", megahertz(card, "current")}};
}

std::string topology_of(const Json& status) {
  const Json& topology = status.at("topology");
  report::LinkMatrix matrix{topology.at("matrix").get<std::vector<Names>>()};
  for (const auto& [label, entry] : topology.at("legend").items()) {
    matrix.legend.push_back({label, entry.at("meaning"), entry.at("bytes_per_s"), entry.at("latency_s")});
  }
  return report::link_matrix_text(banner(status) + "\n", status.at("card_count"), matrix);
}

std::string text_of(const Json& status, SmiView view) {
  if (view == SmiView::topo) return topology_of(status);
  const Json& cards = status.at("cards");
  std::string text = view == SmiView::table ? table_of(status) : banner(status) + "\n";
  for (const Json& card : view == SmiView::table ? Json::array() : cards) {
    text += fmt::format("\n\t{:<30} : {}\n", "NPU ID", card.at("card").get<int>());
    for (const auto& [name, value] : fields_of(card, view)) text += fmt::format("\t{:<30} : {}\n", name, value);
  }
  const int unlisted = status.at("card_count").get<int>() - static_cast<int>(cards.size());
  if (cards.size() > 1 && unlisted > 0)
    text += fmt::format("The other {} are like the first of their stage; -i shows any card.\n", unlisted);
  return text;
}

}  // namespace

std::string smi_text(const std::string& status, SmiView view) {
  try {
    return text_of(Json::parse(status), view);
  } catch (const Json::exception&) {
    refuse("what answers there is not a shardlab monitor");
  }
}

}  // namespace shardlab::monitor
