#include "io/npy.h"

#include <algorithm>

#include "core/errors.h"
#include "io/document.h"

namespace shardlab {
namespace {

/// The header is a Python dict, which is YAML once its tuple is a list.
Value parse_header(std::string text, const std::string& file_name) {
  std::replace(text.begin(), text.end(), '(', '[');
  std::replace(text.begin(), text.end(), ')', ']');
  return parse_document(text, file_name, "header");
}

IntegerArray describe(const Value& descr, std::string_view data) {
  const std::string& code = descr.scalar;
  const auto is_in = [&](std::size_t at, std::string_view valid) {
    return valid.find(code[at]) != std::string_view::npos;
  };
  if (code.size() != 3 || !is_in(0, "<>|=") || !is_in(1, "iu") || !is_in(2, "1248")) {
    descr.reject("token ids must be integers; save them with array.astype(numpy.int32)");
  }
  return {.bytes = data, .width = code[2] - '0', .is_signed = code[1] == 'i', .big_endian = code[0] == '>'};
}

}  // namespace

int64_t IntegerArray::operator[](int64_t index) const {
  std::uint64_t bits = 0;
  for (int64_t i = 0; i < width; ++i) {
    bits = bits << 8U | static_cast<unsigned char>(bytes[index * width + (big_endian ? i : width - 1 - i)]);
  }
  const std::uint64_t sign = is_signed ? 1ULL << static_cast<unsigned>(8 * width - 1) : 0;
  return static_cast<int64_t>((bits ^ sign) - sign);
}

IntegerArray parse_npy(std::string_view file, const std::string& file_name) {
  const std::string name = printable(file_name);
  constexpr std::size_t kLengthAt = 8;
  if (!file.starts_with(kNpyMagic) || file.size() < kLengthAt + 4) {
    refuse("{}: does not start as a .npy file does; write it with numpy.save", name);
  }
  const int version = static_cast<unsigned char>(file[kNpyMagic.size()]);
  if (version < 1 || version > 3) refuse("{}: is .npy version {}; expected 1, 2 or 3", name, version);
  const IntegerArray length{file.substr(kLengthAt), version == 1 ? 2 : 4};
  const std::string_view rest = file.substr(kLengthAt + length.width);
  if (length[0] > std::ssize(rest)) refuse("{}: the header runs past the end of the file; it is truncated", name);

  const Value header = parse_header(std::string(rest.substr(0, length[0])), file_name);
  const IntegerArray array = describe(header.at("descr"), rest.substr(length[0]));
  double elements = 1;
  int long_dimensions = 0;
  for (Value dimension : header.at("shape").items()) {
    if (version < 3 && dimension.scalar.ends_with('L')) dimension.scalar.pop_back();  // a long, as Python 2 writes it
    const int64_t extent = dimension.integer(1, 1LL << 50);
    elements *= static_cast<double>(extent);
    long_dimensions += extent > 1 ? 1 : 0;
  }
  if (const Value& order = header.at("fortran_order"); order.flag() && long_dimensions > 1) {
    order.reject("rows must lie one after another; save numpy.ascontiguousarray(array)");
  }
  if (const double needed = elements * static_cast<double>(array.width);
      needed != static_cast<double>(array.bytes.size())) {
    refuse("{}: the header calls for {} bytes of data, but there are {}; it is truncated or damaged", name, needed,
           array.bytes.size());
  }
  return array;
}

}  // namespace shardlab
