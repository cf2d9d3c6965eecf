#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <limits>

#include "app/cli/support/arguments.h"
#include "app/cli/support/console.h"
#include "app/report/json/json.h"
#include "core/errors.h"
#include "core/units.h"
#include "frameworks/load.h"

namespace shardlab::cli {
namespace {

using namespace microbench;

constexpr int64_t kDefaultMinBytes = 8 * kKiB;
constexpr int64_t kDefaultMaxBytes = 64 * kMiB;
constexpr int64_t kLargestBytes = 1024 * kGiB;
constexpr int64_t kAnyCount = std::numeric_limits<int>::max();

/// Also takes the names of the programs of hccl_test and nccl-tests, such as all_reduce_test and alltoall_perf.
void read_kind(const std::string& word, Sweep& sweep) {
  using Kind = CollectiveKind;
  const auto letters = [](std::string text) {
    boost::to_lower(text);
    for (const char* noise : {"_test", "_perf", "_", "-"}) boost::erase_all(text, noise);
    return text;
  };
  Names names;
  for (const auto& [name, kind] : {std::pair{"all-reduce", Kind::all_reduce},
                                   {"reduce-scatter", Kind::reduce_scatter},
                                   {"all-gather", Kind::all_gather},
                                   {"all-to-all", Kind::all_to_all},
                                   {"broadcast", Kind::broadcast},
                                   {"send-recv", Kind::shift}}) {
    names.emplace_back(name);
    if (letters(name) != letters(word)) continue;
    sweep.name = name;
    sweep.kind = kind;
    return;
  }
  refuse("'{}' is not a collective: {}choose {}", printable(word), did_you_mean(word, names), one_of(names));
}

DType dtype_of(const Value& value) {
  const std::map<std::string, DType> dtypes = {
      {"fp32", DType::fp32}, {"float", DType::fp32}, {"float32", DType::fp32},
      {"fp16", DType::fp16}, {"half", DType::fp16},  {"float16", DType::fp16},
      {"bf16", DType::bf16}, {"bfp16", DType::bf16}, {"bfloat16", DType::bf16}};
  const auto found = dtypes.find(boost::to_lower_copy(value.scalar));
  if (found == dtypes.end()) value.reject("expected fp32, bf16 or fp16");
  return found->second;
}

/// Both tools read a bare number as bytes, and K, M and G as powers of two.
int64_t bytes_of(const Value& value) {
  Value spelled = value;
  const std::string last = value.scalar.substr(std::max<std::size_t>(value.scalar.size(), 1) - 1);
  if (boost::all(last, boost::is_digit())) spelled.scalar += "B";
  if (boost::all(last, boost::is_any_of("KkMmGgTt"))) spelled.scalar += "iB";
  constexpr std::string_view kExpected = "expected a size from 1 to 1024G, such as 4096, 8K or 64M";
  int64_t bytes = 0;
  try {
    bytes = spelled.bytes();
  } catch (const InputError&) {
    value.reject(kExpected);
  }
  if (bytes < 1 || bytes > kLargestBytes) value.reject(kExpected);
  return bytes;
}

void read_sizes(const Arguments& arguments, Sweep& sweep) {
  const std::optional<Value> min = arguments.option("minbytes");
  const std::optional<Value> max = arguments.option("maxbytes");
  sweep.min_bytes = min ? bytes_of(*min) : kDefaultMinBytes;
  sweep.max_bytes = max ? bytes_of(*max) : std::max(kDefaultMaxBytes, sweep.min_bytes);
  if (min && max && sweep.min_bytes > sweep.max_bytes) max->reject("this is less than --minbytes; swap the two");
  sweep.min_bytes = std::min(sweep.min_bytes, sweep.max_bytes);

  const std::optional<Value> step = arguments.option("stepbytes");
  const std::optional<Value> factor = arguments.option("stepfactor");
  if (step && factor) refuse("--stepbytes and --stepfactor both say how the size grows; keep one");
  if (step) sweep.step_bytes = bytes_of(*step);
  if (factor) sweep.step_factor = factor->number(1.001, 1e12);
}

Sweep read_sweep(const Arguments& arguments) {
  Sweep sweep;
  read_kind(arguments.operand_or("all-reduce"), sweep);
  read_sizes(arguments, sweep);
  if (const auto dtype = arguments.option("datatype")) sweep.dtype = dtype_of(*dtype);
  if (const auto check = arguments.option("check")) sweep.check = check->integer(0, kAnyCount) > 0;
  if (const auto op = arguments.option("op"); op && !boost::iequals(op->scalar, "sum")) {
    op->reject("only sum is modelled");
  }
  if (const auto root = arguments.option("root"); root && root->scalar != "0") root->reject("only 0 is modelled");
  for (const std::string option : {"iters", "warmup_iters"}) {
    const std::optional<Value> count = arguments.option(option);
    if (!count) continue;
    sweep.notes.push_back(fmt::format("--{} {} has no effect: an emulated time is the same every time", option,
                                      count->integer(0, kAnyCount)));
  }
  return sweep;
}

ExitStatus execute_collective(const Arguments& arguments, Processes& processes) {
  const Sweep sweep = read_sweep(arguments);
  const Cluster cluster = load_cluster("", arguments.overrides);
  require_same_arguments(arguments, processes);
  const std::vector<CollectiveRow> rows = run_sweep(sweep, cluster, processes);
  const auto describe = arguments.has("json") ? report::collective_json : report::collective_text;
  if (processes.rank() == 0) print(describe(cluster, sweep, rows));
  const bool wrong = std::ranges::any_of(rows, [](const auto& row) { return row.wrong_elements > 0; });
  return wrong ? ExitStatus::internal_error : ExitStatus::answered;
}

}  // namespace

Command collective_command() {
  return {.name = "collective",
          .summary = "Time a collective over a range of sizes, as hccl_test and nccl-tests do",
          .operand = "KIND",
          .operand_help =
              "KIND is all-reduce (the default), reduce-scatter, all-gather, all-to-all, broadcast or send-recv.",
          .examples = {"shardlab collective all-reduce -b 8K -e 1G -f 2",
                       "shardlab collective all-gather --card a100-80g --cards 32 --algorithm ring",
                       "mpirun --oversubscribe -np 4 shardlab collective all-to-all -e 1M -d bf16 --check"},
          .options = {{"minbytes,b", "SIZE", "the first size, such as 4096, 8K or 1G; 8K by default"},
                      {"maxbytes,e", "SIZE", "the last size; 64M by default"},
                      {"stepfactor,f", "X", "multiply the size by this; 2 by default"},
                      {"stepbytes,i", "SIZE", "add this to the size instead"},
                      {"datatype,dtype,d", "TYPE", "fp32, bf16 or fp16; fp32 by default"},
                      {"op,o", "sum", "the reduction"},
                      {"root,r", "0", "the card that broadcasts"},
                      {"iters,n", "N", "accepted with a note: an emulated time is the same every time"},
                      {"warmup_iters,w", "N", "likewise"},
                      {"check,c", "0|1", "really move the data and verify it, alone or under mpirun", "1"}},
          .keys = Keys::cluster,
          .spans_processes = true,
          .execute = execute_collective};
}

}  // namespace shardlab::cli
