#include "io/mapped_file.h"

#include <bit>
#include <boost/interprocess/file_mapping.hpp>
#include <boost/interprocess/mapped_region.hpp>

#include "core/errors.h"
#include "core/files_read.h"
#include "io/document.h"

namespace shardlab {

static_assert(std::endian::native == std::endian::little);

UnreadableFile::UnreadableFile(const std::filesystem::path& path, std::string_view cause)
    : InputError(fmt::format("{}: cannot be read: {}", printable(path.string()), cause)) {}

MappedFile::MappedFile(const std::filesystem::path& path) {
  namespace ipc = boost::interprocess;
  std::error_code error;
  const auto size = std::filesystem::file_size(path, error);
  if (error) refuse("{}: cannot be read: {}", printable(path.string()), error.message());
  record_read(path);
  if (size == 0) refuse("{}: the file is empty", printable(path.string()));
  try {
    const auto region =
        std::make_shared<ipc::mapped_region>(ipc::file_mapping(path.c_str(), ipc::read_only), ipc::read_only);
    bytes_ = {static_cast<const char*>(region->get_address()), region->get_size()};
    mapping_ = region;
  } catch (const ipc::interprocess_exception& failure) {
    throw UnreadableFile(path, failure.what());
  }
}

}  // namespace shardlab
