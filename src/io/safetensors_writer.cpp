#include "io/safetensors_writer.h"

#include <bit>
#include <nlohmann/json.hpp>

#include "core/errors.h"

namespace shardlab::checkpoint {

static_assert(std::endian::native == std::endian::little);

Checksum write_safetensors(const std::filesystem::path& path, const std::vector<NamedTensor>& tensors) {
  // transformers takes "pt" to mean PyTorch's layout of the weights.
  nlohmann::json header = {{"__metadata__", {{"format", "pt"}}}};
  std::vector<std::string_view> pieces(2);
  std::size_t offset = 0;
  for (const NamedTensor& tensor : tensors) {
    ensure(!header.contains(tensor.name), "{} would hold {} twice", path.string(), tensor.name);
    const std::size_t end = offset + tensor.values.size_bytes();
    header[tensor.name] = {{"dtype", "F32"}, {"shape", tensor.shape}, {"data_offsets", {offset, end}}};
    pieces.emplace_back(reinterpret_cast<const char*>(tensor.values.data()), tensor.values.size_bytes());
    offset = end;
  }
  std::string text = header.dump();
  text.append((8 - text.size() % 8) % 8, ' ');  // so that a reader that maps the file finds the data aligned
  const std::uint64_t header_bytes = text.size();
  pieces[0] = {reinterpret_cast<const char*>(&header_bytes), sizeof(header_bytes)};
  pieces[1] = text;
  return write_durably(path, pieces);
}

}  // namespace shardlab::checkpoint
