#include "app/cli/support/piped_job.h"

#include <algorithm>
#include <cstdio>

#include "core/errors.h"
#include "core/files_read.h"
#include "io/text_file.h"

namespace shardlab::cli {

std::unique_ptr<TextSource> read_piped_job(Names& operands, Processes& processes) {
  const auto dash = std::ranges::find(operands, "-");
  if (dash == operands.end()) return nullptr;
  if (std::ranges::count(operands, "-") > 1) refuse("only one file can be standard input");
  // The byte past the limit lets each reader see that there was more.
  std::string text(processes.rank() == 0 ? kHeadBytes + 1 : 0, '\0');
  text.resize(std::fread(text.data(), 1, text.size(), stdin));
  if (std::ferror(stdin) != 0) refuse("standard input cannot be read: {}", std::generic_category().message(errno));
  record_read("/dev/stdin");
  *dash = "<stdin>";
  return std::make_unique<TextSource>(*dash, processes.share(text).front());
}

}  // namespace shardlab::cli
