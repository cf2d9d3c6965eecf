#include <algorithm>
#include <boost/algorithm/string.hpp>

#include "app/cli/support/command.h"
#include "app/cli/support/console.h"
#include "app/report/json/json.h"
#include "core/errors.h"
#include "core/units.h"
#include "frameworks/load.h"
#include "scenario/files/card_file.h"

namespace shardlab::cli {
namespace {

using namespace microbench;

constexpr int64_t kLongestSide = 1 << 24;
constexpr int64_t kMostElements = int64_t{1} << 40;
constexpr int64_t kCubeSide = 16;

int64_t size_of(const Arguments& arguments, const std::string& option, int64_t unset, int64_t most = kLongestSide) {
  const std::optional<Value> value = arguments.option(option);
  return value ? value->integer(1, most) : unset;
}

void read_kind(const std::string& word, KernelRequest& request) {
  const Names names = {"gemm", "add", "attention", "matmul-bias-silu"};
  std::string name = boost::to_lower_copy(word);
  std::ranges::replace_if(name, boost::is_any_of("_+"), '-');
  const auto found = std::ranges::find(names, name == "matmul" ? "gemm" : name);
  if (found == names.end()) {
    refuse("'{}' is not a kernel: {}choose {}", printable(word), did_you_mean(word, names), one_of(names));
  }
  request.name = *found;
  request.kind = static_cast<KernelKind>(found - names.begin());
}

void refuse_options_of_other_kinds(const Arguments& arguments, const KernelRequest& request) {
  // In the order of KernelKind.
  const std::vector<Names> own = {{"m", "n", "k", "batch", "layout"},
                                  {"elements"},
                                  {"seq", "heads", "head-dim", "batch", "backward", "no-causal"},
                                  {"m", "n", "k", "unfused"}};
  const Names& allowed = own.at(static_cast<std::size_t>(request.kind));
  const auto flag = [](const std::string& option) { return (option.size() == 1 ? "-" : "--") + option; };
  for (const Names& options : own) {
    for (const std::string& option : options) {
      if (!arguments.has(option) || std::ranges::count(allowed, option) > 0) continue;
      refuse("{} has no effect on {}, which takes {}", flag(option), request.name, one_of(mapped(allowed, flag)));
    }
  }
}

DType dtype_of(const Arguments& arguments, const CardSpec& card) {
  const std::optional<Value> value = arguments.option("dtype");
  if (!value) return card.has_bf16 ? DType::bf16 : DType::fp16;
  const DType dtype = std::array{DType::fp32, DType::bf16, DType::fp16}.at(value->choice({"fp32", "bf16", "fp16"}));
  if (dtype == DType::bf16 && !card.has_bf16) value->reject(printable(card.name) + " has no bf16; use fp16");
  return dtype;
}

Tile tile_of(const Value& value, const KernelRequest& request) {
  const auto dimensions = static_cast<std::size_t>(request.tile_dimensions());
  Names parts = split(value.scalar, "xX,");
  const bool has_splits = dimensions == 3 && parts.size() == 4;
  std::vector<int64_t> sizes;
  for (std::string& part : parts) {
    boost::trim(part);
    constexpr std::size_t kMostDigits = 8;
    if (!part.empty() && part.size() <= kMostDigits && boost::all(part, boost::is_digit())) {
      sizes.push_back(std::stoll(part));
    }
  }
  if (sizes.size() != parts.size() || (sizes.size() != dimensions && !has_splits) || std::ranges::min(sizes) < 1) {
    const Names forms = {"a number of elements, such as 8192", "MxN, such as 128x512", "MxNxK, such as 128x256x64"};
    value.reject(fmt::format("a tile of {} is {}", request.name, forms.at(dimensions - 1)));
  }
  for (std::size_t index = 0; dimensions > 1 && index < dimensions; ++index) {
    if (sizes[index] % kCubeSide == 0) continue;
    value.reject(fmt::format("the cube takes blocks of {0}, so each side must be a multiple of {0}", kCubeSide));
  }
  if (has_splits && sizes.back() > ceil_div(request.gemm.k, kCubeSide)) {
    value.reject(fmt::format("k = {} cannot be split over {} cores", request.gemm.k, sizes.back()));
  }
  sizes.resize(4, 1);
  return {sizes[0], sizes[1], sizes[2], sizes[3]};
}

/// The count is in floating point, since it could overflow before it is checked.
int64_t bytes_in_hbm(double elements, const KernelRequest& request) {
  const double bytes = elements * static_cast<double>(element_bytes(request.dtype));
  if (bytes > static_cast<double>(request.card.usable_hbm_bytes)) {
    refuse("this {} reads and writes {:.4g} GiB, and {} has {}; make it smaller", request.name, bytes / kGiB,
           printable(request.card.name), format_bytes(request.card.usable_hbm_bytes));
  }
  return static_cast<int64_t>(bytes);
}

double product(int64_t a, int64_t b) { return static_cast<double>(a) * static_cast<double>(b); }

GemmWork gemm_of(const Arguments& arguments, const KernelRequest& request) {
  constexpr int64_t kSide = 2048;
  GemmWork work{size_of(arguments, "m", kSide), size_of(arguments, "n", kSide), size_of(arguments, "k", kSide),
                size_of(arguments, "batch", 1), request.dtype};
  if (const std::optional<Value> layout = arguments.option("layout")) {
    work.layout = static_cast<GemmLayout>(layout->choice({"nt", "nn", "tn"}));
  }
  const double each = product(work.m + work.n, work.k) + product(work.m, work.n);
  work.hbm_bytes = bytes_in_hbm(each * static_cast<double>(work.batch), request);
  return work;
}

AttentionWork attention_of(const Arguments& arguments, const KernelRequest& request) {
  constexpr int64_t kWidestHead = 1024;
  const int64_t seq = size_of(arguments, "seq", 4096);
  AttentionWork work{.heads = size_of(arguments, "heads", 32) * size_of(arguments, "batch", 1),
                     .queries = seq,
                     .keys = seq,
                     .head_dim = size_of(arguments, "head-dim", 128, kWidestHead),
                     .visible_share = request.causal ? 0.5 : 1,
                     .backward = arguments.has("backward"),
                     .dtype = request.dtype};
  // Queries, keys, values and output, and going backward the gradient of each.
  const double tensors = work.backward ? 8 : 4;
  work.hbm_bytes = bytes_in_hbm(tensors * product(work.heads, seq * work.head_dim), request);
  return work;
}

KernelRequest read_kernel_request(const Arguments& arguments) {
  KernelRequest request;
  read_kind(arguments.operand_or("gemm"), request);
  refuse_options_of_other_kinds(arguments, request);
  const std::optional<Value> card = arguments.option("card");
  request.card = card ? load_card(card->scalar) : load_cluster("", {}).card;
  request.dtype = dtype_of(arguments, request.card);
  request.options.double_buffer = !arguments.has("no-double-buffer");
  if (const std::optional<Value> clock = arguments.option("clock")) {
    const bool sustained = boost::iequals(clock->scalar, "sustained");
    request.options.clock = sustained ? request.card.compute.sustained_clock : clock->number(0.01, 2);
  }
  request.fused = !arguments.has("unfused");
  request.causal = !arguments.has("no-causal");
  if (request.kind == KernelKind::add) {
    const int64_t elements = size_of(arguments, "elements", 1 << 24, kMostElements);
    request.add = {elements, 1, bytes_in_hbm(product(3, elements), request)};
  } else if (request.kind == KernelKind::attention) {
    request.attention = attention_of(arguments, request);
  } else {
    request.gemm = gemm_of(arguments, request);
  }
  if (const std::optional<Value> tile = arguments.option("tile")) request.tile = tile_of(*tile, request);
  request.ranks_tilings = arguments.has("tune");
  request.checks_on_host = arguments.has("host");
  return request;
}

ExitStatus execute_kernel(const Arguments& arguments, Processes& /*processes*/) {
  const KernelRequest request = read_kernel_request(arguments);
  const KernelReport result = run_kernel_bench(request);
  print(arguments.has("json") ? report::kernel_json(request, result) : report::kernel_text(request, result));
  return result.host && !result.host->passed() ? ExitStatus::internal_error : ExitStatus::answered;
}

}  // namespace

Command kernel_command() {
  return {
      .name = "kernel",
      .summary = "Show how a card's cores run one kernel, and what limits it",
      .operand = "KIND",
      .operand_help = "KIND is gemm (the default), add, attention or matmul-bias-silu.",
      .examples = {"shardlab kernel gemm -m 4096 -n 512 -k 4096 --tune",
                   "shardlab kernel gemm --tile 128x128x64 --no-double-buffer",
                   "shardlab kernel attention --seq 8192 --heads 8 --backward --card a100-80g",
                   "shardlab kernel matmul-bias-silu -m 512 -n 512 --unfused --host"},
      .options = {{"card", "NAME", "a preset or a card file"},
                  {"m,m", "N", "rows of the product; 2048 by default"},
                  {"n,n", "N", "its columns; 2048 by default"},
                  {"k,k", "N", "terms in each sum; 2048 by default"},
                  {"layout", "NAME", "nt (a forward pass, the default), nn (input gradient) or tn (weight gradient)"},
                  {"batch", "N", "products of a gemm, or sequences of attention; 1 by default"},
                  {"elements", "N", "of an add; 16777216 by default"},
                  {"seq", "N", "tokens in a sequence; 4096 by default"},
                  {"heads", "N", "32 by default"},
                  {"head-dim", "N", "128 by default"},
                  {"dtype,d", "NAME", "bf16, fp16 or fp32; by default bf16 if the card has it, or else fp16"},
                  {"tile", "SIZES", "MxNxK or MxNxKxSPLITS for a product, MxN for attention, elements for an add"},
                  {"clock", "SHARE", "of the nominal clock, such as 0.8, or 'sustained'; 1 by default"},
                  {"backward", "", "attention's backward pass"},
                  {"no-causal", "", "attention with no mask"},
                  {"unfused", "", "matmul, bias and SiLU as three kernels"},
                  {"no-double-buffer", "", "copies and arithmetic take turns"},
                  {"tune", "", "rank the tilings that fit"},
                  {"host", "", "also compute it on this CPU, check the result, and compare fp16 with fp32 sums"}},
      .execute = execute_kernel};
}

}  // namespace shardlab::cli
