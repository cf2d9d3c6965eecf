#include "io/safetensors.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "core/errors.h"
#include "core/units.h"
#include "io/document.h"
#include "kernels/elementwise.h"

namespace shardlab {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

constexpr const char* kSingleFile = "model.safetensors";
constexpr const char* kIndexFile = "model.safetensors.index.json";
constexpr std::size_t kMaxHeaderBytes = 16 * kMiB;

json parse_header(std::string_view text, const std::string& file_name) {
  if (text.size() > kMaxHeaderBytes)
    refuse("{}: the JSON is over the limit of {}", file_name, format_bytes(kMaxHeaderBytes));
  // A first pass that keeps nothing, since the parser takes quadratic time to build a tree under a callback.
  std::vector<std::set<std::string>> keys_by_depth;
  std::ignore = json::parse(text, [&](int depth, json::parse_event_t event, const json& value) {
    if (depth > 8) refuse("{}: the JSON is nested more than 8 deep", file_name);
    if (event == json::parse_event_t::object_start) keys_by_depth.resize(depth);
    if (event != json::parse_event_t::key) return false;
    keys_by_depth.resize(depth);
    if (!keys_by_depth.back().insert(value.get<std::string>()).second) {
      refuse("{}: the key {} is written twice", file_name, printable(value.get<std::string>()));
    }
    return false;
  });
  return json::parse(text);
}

std::vector<int64_t> read_counts(const json& list, const std::string& place) {
  const auto is_count = [](const json& item) {
    return item.is_number_unsigned() && item.get<std::uint64_t>() < (1ULL << 62U);
  };
  if (!list.is_array() || !std::all_of(list.begin(), list.end(), is_count)) {
    refuse("{} has {} where a list of sizes belongs", place, printable(list.dump()));
  }
  return list.get<std::vector<int64_t>>();
}

StoredTensor read_entry(const json& entry, std::string_view data, const MappedFile& file, const std::string& file_name,
                        const std::string& name) {
  const std::string place = fmt::format("{}: tensor {}", file_name, printable(name));
  const std::vector<int64_t> range = read_counts(entry.at("data_offsets"), place);
  if (range.size() != 2 || range[0] > range[1]) refuse("{} needs data_offsets of the form [begin, end]", place);
  if (range[1] > std::ssize(data)) {
    refuse("{} ends at byte {}, but the file has {} bytes of data; it is truncated, so fetch it again", place, range[1],
           data.size());
  }
  StoredTensor tensor{entry.at("dtype").get<std::string>(), read_counts(entry.at("shape"), place),
                      data.substr(range[0], range[1] - range[0]), file, file_name};
  double needed_bytes = tensor.dtype == "F32" ? 4 : 2;
  for (const int64_t extent : tensor.shape) needed_bytes *= static_cast<double>(extent);
  if (tensor.is_readable() && needed_bytes != static_cast<double>(tensor.bytes.size())) {
    refuse("{} has {} bytes, but its shape and dtype need {}", place, tensor.bytes.size(), needed_bytes);
  }
  return tensor;
}

/// The format has the tensors fill the data, with no gap and no overlap.
void require_contiguous(const StoredTensors& tensors, std::string_view data, const std::string& file_name) {
  std::multiset<std::pair<int64_t, int64_t>> ranges = {{std::ssize(data), 0}};
  for (const auto& [name, tensor] : tensors)
    ranges.emplace(tensor.bytes.data() - data.data(), std::ssize(tensor.bytes));
  int64_t end = 0;
  for (const auto& [begin, size] : ranges) {
    if (begin != end)
      refuse("{}: the tensors overlap or leave a gap at byte {} of the data", file_name, std::min(begin, end));
    end += size;
  }
}

std::map<std::string, std::string> read_weight_map(const fs::path& index) {
  try {
    return parse_header(MappedFile(index).bytes(), printable(index.string())).at("weight_map");
  } catch (const json::exception& error) {
    refuse("{}: expected a weight_map from tensor names to files: {}", printable(index.string()),
           printable(error.what()));
  }
}

StoredTensors open_indexed(const fs::path& index) {
  const std::string index_name = printable(index.string());
  const auto weight_map = read_weight_map(index);
  std::set<fs::path> shards;
  for (const auto& [name, shard] : weight_map) {
    // The name is checked and not its target, because the Hugging Face cache links each file to a blob elsewhere.
    const fs::path relative = fs::path(shard).lexically_normal();
    if (relative.empty() || relative.is_absolute() || *relative.begin() == "..") {
      refuse("{}: {} is said to be in {}, which is outside the folder", index_name, printable(name), printable(shard));
    }
    shards.insert(relative);
  }
  StoredTensors tensors;
  for (const fs::path& shard : shards) {
    StoredTensors more = open_safetensors_file(index.parent_path() / shard);
    tensors.merge(more);
    if (!more.empty()) refuse("{}: {} is in two of the files", index_name, printable(more.begin()->first));
  }
  for (const auto& [name, shard] : weight_map) {
    if (!tensors.contains(name))
      refuse("{}: lists {}, which {} does not hold", index_name, printable(name), printable(shard));
  }
  return tensors;
}

std::vector<fs::path> safetensors_in(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(folder, error)) {
    if (entry.path().extension() == ".safetensors") files.push_back(entry.path());
  }
  return files;
}

bool has_index(const fs::path& folder) {
  std::error_code error;
  return fs::exists(folder / kIndexFile, error);
}

}  // namespace

void StoredTensor::read(int64_t first, int64_t stride, std::span<float> out) const {
  const DType stored = dtype == "F32" ? DType::fp32 : dtype == "F16" ? DType::fp16 : DType::bf16;
  const int64_t rows = stride == 1 ? 1 : std::ssize(out);
  const int64_t cols = stride == 1 ? std::ssize(out) : 1;
  const std::byte* start = std::as_bytes(std::span(bytes)).data() + first * element_bytes(stored);
  kernels::convert({start, stored, rows, cols, stride * cols}, kernels::matrix_of(out.data(), rows, cols));
}

bool holds_safetensors(const fs::path& folder) { return has_index(folder) || !safetensors_in(folder).empty(); }

StoredTensors open_safetensors_file(const fs::path& path) {
  const MappedFile file(path);
  const std::string file_name = printable(path.string());
  const std::string_view bytes = file.bytes();
  if (bytes.starts_with("version https://git-lfs")) refuse("{}: is a Git LFS pointer; run `git lfs pull`", file_name);
  constexpr std::size_t kLengthBytes = sizeof(std::uint64_t);
  if (bytes.size() < kLengthBytes || load_unaligned<std::uint64_t>(bytes.data()) > bytes.size() - kLengthBytes) {
    refuse("{}: the header runs past the file's {} bytes; it is truncated or not safetensors", file_name, bytes.size());
  }
  const auto header_bytes = load_unaligned<std::uint64_t>(bytes.data());
  const std::string_view data = bytes.substr(kLengthBytes + header_bytes);
  StoredTensors tensors;
  try {
    const json header = parse_header(bytes.substr(kLengthBytes, header_bytes), file_name);
    for (const auto& [name, entry] : header.get_ref<const json::object_t&>()) {
      if (name != "__metadata__") tensors.emplace(name, read_entry(entry, data, file, file_name, name));
    }
  } catch (const json::exception& error) {
    refuse("{}: not a safetensors header: {}", file_name, printable(error.what()));
  }
  require_contiguous(tensors, data, file_name);
  return tensors;
}

StoredTensors open_safetensors(const fs::path& folder) {
  const std::vector<fs::path> files = safetensors_in(folder);
  if (std::find(files.begin(), files.end(), folder / kSingleFile) != files.end())
    return open_safetensors_file(folder / kSingleFile);
  if (has_index(folder)) return open_indexed(folder / kIndexFile);
  if (files.size() != 1) {
    refuse("{}: holds {} safetensors files; expected one, or several with {}", printable(folder.string()), files.size(),
           kIndexFile);
  }
  return open_safetensors_file(files.front());
}

}  // namespace shardlab
