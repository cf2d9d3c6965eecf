// libFuzzer's entry. SHARDLAB_FUZZ names the kind of file, which is a folder of corpus/.
#include <cstdint>
#include <cstdlib>

#include "tests/fuzz/parsers.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer calls it by this name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const char* kind = std::getenv("SHARDLAB_FUZZ");
  shardlab::testing::is_accepted_as(kind != nullptr ? kind : "job", {reinterpret_cast<const char*>(data), size});
  return 0;
}
