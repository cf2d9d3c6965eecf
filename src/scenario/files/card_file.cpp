#include "scenario/files/card_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/string/predicate.hpp>
#include <cmath>
#include <limits>
#include <ranges>
#include <utility>

#include "core/units.h"
#include "scenario/files/preset_file.h"

namespace shardlab {
namespace {

constexpr int kMostCardsPerNode = 1024;
constexpr int kMostNodesPerSwitch = 1024;

/// Fills in what `value` leaves out. Maps are merged key by key; anything else, a list included, replaces the base's.
void inherit(Value& value, const Value& base) {
  if (value.kind != Value::Kind::map || base.kind != Value::Kind::map) return;
  for (const Value& entry : base.children) {
    if (const Value* own = value.find(entry.key)) {
      inherit(value.children[own - value.children.data()], entry);
    } else {
      value.children.insert(value.children.begin(), entry);
    }
  }
}

void check_keys(const Value& document) {
  document.allow_only({"from", "cards_per_node", "most_cards_per_node", "compute", "cores", "memory", "card_links",
                       "pcie", "host", "network", "collectives", "years"});
  // A key with no value would pass for an absent one, and take the base's.
  for (const Value& entry : document.entries()) {
    if (entry.kind == Value::Kind::map) entry.require_values();
    if (entry.kind != Value::Kind::null) continue;
    if (boost::iequals(entry.key, "card_links")) entry.reject("write [] for none, or remove the key");
    if (boost::iequals(entry.key, "cards_per_node")) entry.reject("give the key a value, or remove it");
  }
}

/// A year's entry has the kernels and the host's stack of that time.
Value with_year(const Value& document, std::optional<int> year) {
  Value merged = document;
  for (const Value* entry : entries_for_year(document, year) | std::views::reverse) {
    const Value later = std::exchange(merged, *entry);
    inherit(merged, later);
  }
  return merged;
}

Value merged_document(const std::vector<PresetFile>& chain, std::optional<int> year) {
  for (const PresetFile& file : chain) check_keys(file.document);
  Value document = with_year(chain.front().document, year);
  for (std::size_t base = 1; base < chain.size(); ++base) inherit(document, with_year(chain[base].document, year));
  return document;
}

double rate(const Value& value) {
  const double bytes_per_s = value.bytes_per_s();
  if (bytes_per_s <= 0) value.reject("a rate must be above zero");
  return bytes_per_s;
}

double flops(const Value& tflops) { return tflops.number(1e-3, 1e6) * 1e12; }
double share(const Value& value) { return value.number(1e-3, 1); }
int count(const Value& value, int least, int most) { return static_cast<int>(value.integer(least, most)); }

int64_t bytes_or(const Value& map, std::string_view key, int64_t if_absent) {
  const Value* value = map.find(key);
  return value == nullptr ? if_absent : value->bytes();
}

/// Padding and alignment add to every block, so a slip in their unit would swamp all else.
int64_t block_overhead(const Value& map, std::string_view key, int64_t multiple) {
  constexpr int64_t kMostBytes = 1 << 20;
  const int64_t bytes = bytes_or(map, key, 0);
  if (bytes > kMostBytes) map.at(key).reject("it can be at most 1 MiB");
  if (bytes % multiple != 0) map.at(key).reject(fmt::format("it must be a multiple of {} B", multiple));
  return bytes;
}

void read_compute(const Value& map, CardSpec& card) {
  map.allow_only({"bf16", "mx", "saturates_fp16", "matrix_tflops", "matrix_fp8_tflops", "matrix_fp32_tflops",
                  "vector_fp32_tflops", "gemm_efficiency", "attention_efficiency", "ai_cpu_rate", "clock",
                  "sustained_clock", "launch", "host_launch", "attention_overlap", "spread", "misaligned_share"});
  card.has_bf16 = map.at("bf16").flag();
  if (const Value* mx = map.find("mx")) card.has_mx = mx->flag();
  if (const Value* saturates = map.find("saturates_fp16")) card.saturates_fp16 = saturates->flag();
  card.compute.matrix_16bit_flops = flops(map.at("matrix_tflops"));
  if (const Value* fp8 = map.find("matrix_fp8_tflops")) card.compute.matrix_fp8_flops = flops(*fp8);
  card.compute.matrix_fp32_flops = flops(map.at("matrix_fp32_tflops"));
  card.compute.vector_flops = flops(map.at("vector_fp32_tflops"));
  card.compute.gemm_efficiency = share(map.at("gemm_efficiency"));
  card.compute.attention_efficiency = share(map.at("attention_efficiency"));
  if (const Value* value = map.find("ai_cpu_rate")) card.compute.ai_cpu_bytes_per_s = rate(*value);
  if (const Value* clock = map.find("clock")) card.compute.clock_hz = clock->hertz();
  if (const Value* clock = map.find("sustained_clock")) card.compute.sustained_clock = share(*clock);
  if (const Value* overlap = map.find("attention_overlap")) card.compute.attention_overlap = overlap->number(0, 1);
  if (const Value* spread = map.find("spread")) card.compute.spread = spread->number(0, 1);
  if (const Value* most = map.find("misaligned_share")) card.compute.misaligned_share = share(*most);
  card.compute.launch_s = map.at("launch").seconds();
  card.host_launch_s = map.at("host_launch").seconds();
}

/// Cores like an Ascend 910B3's, as many as give the card's matrix peak.
CoreSpec default_cores(const ComputeSpec& compute) {
  constexpr double kCubeFlops = 1800e6 * 8192;
  CoreSpec cores;
  cores.count = std::max(1, static_cast<int>(std::ceil(compute.matrix_16bit_flops / kCubeFlops - 0.01)));
  cores.vector_count = 2 * cores.count;
  return cores;
}

void read_cores(const Value& map, CoreSpec& cores) {
  constexpr int kMostCores = 1 << 20;
  // The smallest tile of every kernel fits in buffers of this size.
  constexpr int64_t kLeastBufferBytes = 16 * kKiB;
  map.allow_only({"count", "vector_count", "l2", "l1", "l0_input", "l0_output", "vector_buffer", "l2_rate", "l1_rate",
                  "l2_sharing", "line", "aligned", "copy_latency", "handoff", "softmax_ops", "tile_start",
                  "early_copy_out"});
  const auto size = [&](std::string_view key, int64_t least, int64_t most, int64_t& bytes) {
    const Value* value = map.find(key);
    if (value == nullptr) return;
    bytes = value->bytes();
    if (bytes < least || bytes > most) {
      value->reject(fmt::format("it must be from {} to {}", format_bytes(least), format_bytes(most)));
    }
  };
  if (const Value* value = map.find("count")) cores.vector_count = cores.count = count(*value, 1, kMostCores);
  if (const Value* value = map.find("vector_count")) cores.vector_count = count(*value, 1, kMostCores);
  size("l2", kLeastBufferBytes, 1024 * kGiB, cores.l2_bytes);
  size("l1", kLeastBufferBytes, kGiB, cores.l1_bytes);
  size("l0_input", kLeastBufferBytes, kGiB, cores.l0_input_bytes);
  size("l0_output", kLeastBufferBytes, kGiB, cores.l0_output_bytes);
  size("vector_buffer", kLeastBufferBytes, kGiB, cores.vector_buffer_bytes);
  size("line", 1, 4 * kKiB, cores.line_bytes);
  size("aligned", 1, 4 * kKiB, cores.aligned_bytes);
  if (const Value* value = map.find("l2_rate")) cores.l2_bytes_per_s = rate(*value);
  if (const Value* value = map.find("l1_rate")) cores.l1_bytes_per_s = rate(*value);
  if (const Value* value = map.find("l2_sharing")) cores.l2_sharing = value->number(0, 1);
  if (const Value* value = map.find("copy_latency")) cores.copy_latency_s = value->seconds();
  if (const Value* value = map.find("handoff")) cores.handoff_s = value->seconds();
  if (const Value* value = map.find("softmax_ops")) cores.softmax_ops = value->number(0, 1000);
  if (const Value* value = map.find("tile_start")) cores.tile_start_s = value->seconds();
  if (const Value* value = map.find("early_copy_out")) cores.early_copy_out = value->flag();
}

void read_memory(const Value& map, CardSpec& card) {
  map.allow_only({"usable", "runtime", "rate", "efficiency", "padding", "expandable_alignment"});
  card.usable_hbm_bytes = map.at("usable").bytes();
  if (card.usable_hbm_bytes <= 0) map.at("usable").reject("a card needs some memory, such as 64 GiB");
  card.runtime_bytes = bytes_or(map, "runtime", 0);
  card.compute.hbm_bytes_per_s = rate(map.at("rate"));
  card.compute.hbm_efficiency = share(map.at("efficiency"));
  card.allocation_padding_bytes = block_overhead(map, "padding", 1);
  card.expandable_alignment_bytes = block_overhead(map, "expandable_alignment", 512);
}

CardLinkSpec read_card_link(const Value& map) {
  map.allow_only({"name", "label", "wiring", "cards", "nodes", "rate", "latency"});
  map.require_values();
  CardLinkSpec link{.name = map.at("name").text(),
                    .wiring = map.at("wiring").choice({"mesh", "switch"}) == 0 ? Wiring::mesh : Wiring::switched,
                    .bytes_per_s = rate(map.at("rate")),
                    .latency_s = map.at("latency").seconds()};
  if (const Value* label = map.find("label")) link.label = label->text();
  if (const Value* cards = map.find("cards")) link.cards = count(*cards, 2, kMostCardsPerNode);
  if (const Value* nodes = map.find("nodes")) {
    if (link.cards > 0) nodes->reject("give either cards or nodes, not both");
    if (link.wiring == Wiring::mesh) nodes->reject("only wiring: switch can join nodes");
    link.nodes = count(*nodes, 1, kMostNodesPerSwitch);
  }
  return link;
}

/// Whether each run of cards that `outer` joins is made of several whole runs of `inner`.
bool encloses(const CardLinkSpec& outer, const CardLinkSpec& inner) {
  if (outer.cards > 0) return inner.cards > 0 && outer.cards > inner.cards && outer.cards % inner.cards == 0;
  return inner.cards > 0 || (outer.nodes > inner.nodes && outer.nodes % inner.nodes == 0);
}

std::vector<CardLinkSpec> read_card_links(const Value& list) {
  std::vector<CardLinkSpec> links;
  for (const Value& item : list.items()) {
    const CardLinkSpec link = read_card_link(item);
    if (!links.empty() && !encloses(link, links.back())) {
      item.reject("list the nearest links first; each must join a multiple of the cards that the one before joins");
    }
    links.push_back(link);
  }
  return links;
}

PcieSpec read_pcie(const Value& map) {
  map.allow_only({"to_card", "from_card", "cards_per_uplink", "uplink_width", "latency"});
  return {.to_card_bytes_per_s = rate(map.at("to_card")),
          .from_card_bytes_per_s = rate(map.at("from_card")),
          .cards_per_uplink = count(map.at("cards_per_uplink"), 1, kMostCardsPerNode),
          .uplink_width = map.at("uplink_width").number(1e-3, kMostCardsPerNode),
          .latency_s = map.at("latency").seconds()};
}

HostSpec read_host(const Value& map, double launch_s) {
  map.allow_only({"sockets", "memory", "update_rate", "rank_update_rate", "eager_op", "read"});
  HostSpec host{count(map.at("sockets"), 1, kMostCardsPerNode), map.at("memory").bytes(), rate(map.at("update_rate"))};
  if (host.memory_bytes <= 0) map.at("memory").reject("a host needs some memory, such as 1024 GiB");
  if (const Value* value = map.find("rank_update_rate")) host.rank_bytes_per_s = rate(*value);
  if (const Value* value = map.find("read")) host.read_s = value->seconds();
  host.eager_op_s = map.find("eager_op") == nullptr ? launch_s : map.at("eager_op").seconds();
  return host;
}

void read_network(const Value& map, CardSpec& card) {
  map.allow_only({"name", "rate", "efficiency", "latency", "cards_per_nic", "nodes_per_leaf", "spread"});
  card.network_bytes_per_s = rate(map.at("rate"));
  card.network = {map.at("name").text(), share(map.at("efficiency")), map.at("latency").seconds()};
  if (const Value* spread = map.find("spread")) card.network.spread = spread->number(0, 1);
  if (const Value* cards = map.find("cards_per_nic")) card.network.cards_per_nic = count(*cards, 1, kMostCardsPerNode);
  if (const Value* nodes = map.find("nodes_per_leaf"))
    card.network.nodes_per_leaf = count(*nodes, 1, kMostNodesPerSwitch);
}

std::vector<Algorithm> read_algorithms(const Value& list) {
  constexpr std::array kChoices{Algorithm::ring, Algorithm::halving_doubling, Algorithm::nhr, Algorithm::bruck};
  std::vector<Algorithm> algorithms;
  for (const Value& item : list.items()) {
    algorithms.push_back(kChoices.at(item.choice({"ring", "halving-doubling", "nhr", "bruck"})));
  }
  if (std::ranges::all_of(algorithms, [](Algorithm each) { return each == Algorithm::halving_doubling; })) {
    list.reject("list one of ring, nhr or bruck, which suit any number of nodes");
  }
  return algorithms;
}

void read_collectives(const Value& map, CardSpec& card) {
  map.allow_only({"buffer", "p2p_buffer", "startup", "ramp", "ramp_size", "reduce_rate", "pipeline_from",
                  "pipeline_all_reduce_from", "across_nodes", "all_to_all", "overlapped_all_reduce", "fused_coc"});
  card.communicator_bytes = map.at("buffer").bytes();
  card.p2p_communicator_bytes = map.at("p2p_buffer").bytes();
  CollectiveLibrarySpec& library = card.collectives;
  library.startup_s = map.at("startup").seconds();
  if (map.find("ramp") != nullptr || map.find("ramp_size") != nullptr) {
    library.ramp_s = map.at("ramp").seconds();
    library.ramp_bytes = map.at("ramp_size").bytes();
  }
  if (const Value* reduce_rate = map.find("reduce_rate")) library.reduce_bytes_per_s = rate(*reduce_rate);
  constexpr int64_t kNever = std::numeric_limits<int64_t>::max();
  library.pipeline_bytes = bytes_or(map, "pipeline_from", kNever);
  library.pipeline_all_reduce_bytes = bytes_or(map, "pipeline_all_reduce_from", kNever);
  if (const Value* across = map.find("across_nodes")) library.across_nodes = read_algorithms(*across);
  if (const Value* overlapped = map.find("overlapped_all_reduce")) library.overlapped_all_reduce = overlapped->flag();
  if (const Value* fused = map.find("fused_coc")) library.has_fused_coc = fused->flag();
  if (const Value* style = map.find("all_to_all"))
    library.pairwise_all_to_all = style->choice({"mesh", "pairwise"}) == 1;
}

CardSpec read_card(const std::vector<PresetFile>& chain, std::optional<int> year) {
  const Value document = merged_document(chain, year);
  CardSpec card{.name = chain.front().name,
                .cards_per_node = count(document.at("cards_per_node"), 1, kMostCardsPerNode)};
  const Value* most = document.find("most_cards_per_node");
  card.most_cards_per_node = std::max(card.cards_per_node, most == nullptr ? 1 : count(*most, 1, kMostCardsPerNode));
  read_compute(document.at("compute"), card);
  card.compute.cores = default_cores(card.compute);
  if (const Value* cores = document.find("cores")) read_cores(*cores, card.compute.cores);
  read_memory(document.at("memory"), card);
  card.card_links = read_card_links(document.at("card_links"));
  card.pcie = read_pcie(document.at("pcie"));
  card.host = read_host(document.at("host"), card.host_launch_s);
  read_network(document.at("network"), card);
  read_collectives(document.at("collectives"), card);
  return card;
}

}  // namespace

CardSpec load_card(const Setting& name_or_path, std::optional<int> software_year) {
  const std::vector<PresetFile> chain = open_chain(name_or_path, "card");
  // A slip in an entry is found whichever year is asked for.
  for (const PresetFile& file : chain) {
    for (const Value* entry : entries_for_year(file.document, kEarliestYear)) {
      entry->allow_only({"until", "compute", "host", "collectives"});
      if (!file.is_preset) read_card(chain, static_cast<int>(entry->at("until").integer(kEarliestYear, kLatestYear)));
    }
  }
  return read_card(chain, software_year);
}

CardSpec load_card(const std::string& name_or_path, std::optional<int> software_year) {
  return load_card(Setting{{.kind = Value::Kind::scalar, .scalar = name_or_path, .origin = "card"}}, software_year);
}

}  // namespace shardlab
