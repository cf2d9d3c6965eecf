#include <boost/algorithm/string/trim.hpp>
#include <thread>

#include "app/cli/support/command.h"
#include "app/cli/support/console.h"
#include "app/monitor/monitor.h"
#include "app/report/json/json.h"
#include "core/errors.h"
#include "frameworks/load.h"

namespace shardlab::cli {
namespace {

constexpr const char* kClearScreen = "\x1b[H\x1b[2J";

bool is_endpoint(const std::string& word) {
  const std::string port = boost::trim_right_copy_if(word.substr(word.rfind(':') + 1), boost::is_any_of("/"));
  return !port.empty() && port.find_first_not_of("0123456789") == std::string::npos;
}

monitor::SmiView view_of(const Arguments& arguments) {
  const std::optional<Value> type = arguments.option("type");
  const auto view = type ? static_cast<monitor::SmiView>(type->choice({"memory", "usages", "common", "topo"}))
                         : monitor::SmiView::table;
  if (!arguments.has("topo")) return view;
  if (type && view != monitor::SmiView::topo) refuse("--topo and -t each choose what to show; keep one");
  return monitor::SmiView::topo;
}

void show_links(const Arguments& arguments) {
  if (arguments.option("watch")) refuse("--watch needs the port of a `shardlab run --monitor PORT`");
  const Cluster cluster = load_cluster(arguments.operand_or(""), arguments.overrides);
  print(arguments.has("json") ? report::link_matrix_json(cluster) : report::link_matrix_text(cluster));
}

void show_run(const Arguments& arguments, monitor::SmiView view) {
  if (!arguments.overrides.empty())
    refuse("smi shows a run's own cards, so {} has no place beside a port", printable(arguments.overrides[0]));
  const monitor::Endpoint endpoint = monitor::Endpoint::parse(arguments.operands[0], "smi");
  const std::optional<Value> card = arguments.option("id");
  const std::optional<Value> watch = arguments.option("watch");
  const bool json = arguments.has("json");
  if (watch && json) refuse("--json prints one document, and --watch many; keep one");
  const std::chrono::duration<double> interval(watch ? watch->number(0.1, 3600) : 0);
  const std::string target =
      card ? fmt::format("/status?card={}", card->integer(0, std::numeric_limits<int>::max())) : "/status";
  for (bool has_shown = false;;) {
    monitor::Reply reply;
    try {
      reply = monitor::get(endpoint, target);
    } catch (const std::system_error& error) {
      if (has_shown) return print("The run no longer answers.\n");
      refuse("no monitor answers on {}: {}; start one with `shardlab run SCENARIO --monitor {} --pace`",
             printable(endpoint.text()), error.code().message(), endpoint.port);
    }
    if (reply.status == 503 && reply.body == monitor::kNotSetUp) {
      std::this_thread::sleep_for(std::chrono::milliseconds(200));
      continue;
    }
    if (reply.status != 200)
      refuse("{} says: {}", printable(endpoint.text()),
             printable(reply.body.substr(0, reply.body.find_first_of(";\n"))));
    const std::string text = monitor::smi_text(reply.body, view);
    print(json ? reply.body : (watch && is_terminal(stdout) ? kClearScreen : "") + text);
    if (!watch) return;
    has_shown = true;
    std::this_thread::sleep_for(interval);
  }
}

ExitStatus execute_smi(const Arguments& arguments, Processes& /*processes*/) {
  const monitor::SmiView view = view_of(arguments);
  if (view == monitor::SmiView::topo && arguments.option("id"))
    refuse("-i picks one card, and the topology is of all of them");
  if (is_endpoint(arguments.operand_or(""))) {
    show_run(arguments, view);
  } else if (view == monitor::SmiView::topo) {
    show_links(arguments);
  } else {
    refuse("name the port of a `shardlab run --monitor PORT`, as in `shardlab smi 9100`; only --topo needs no run");
  }
  return ExitStatus::answered;
}

}  // namespace

Command smi_command() {
  return {.name = "smi",
          .summary = "Show a running job's emulated cards, or their links, as npu-smi info does",
          .operand = "PORT",
          .operand_help =
              "PORT, or HOST:PORT, is that of `shardlab run --monitor`. With --topo a scenario may stand in its place.",
          .examples = {"shardlab smi 9100", "shardlab smi 9100 -t usages -i 3 --watch",
                       "shardlab smi --topo --card ascend-910a --cards 16", "shardlab smi --topo pcie-only --json"},
          .options = {{"type,t", "VIEW", "memory, usages, common or topo, in place of the table"},
                      {"id,i", "CARD", "show this card alone"},
                      {"watch", "SECONDS", "show it again and again until the run ends; every 2 s by default", "2"},
                      {"topo", "", "print the card-to-card matrix, as -t topo does"}},
          .keys = Keys::cluster,
          .execute = execute_smi};
}

}  // namespace shardlab::cli
