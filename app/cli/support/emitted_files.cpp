#include "app/cli/support/emitted_files.h"

#include "app/cli/support/console.h"
#include "io/document.h"

namespace shardlab::cli {

std::optional<std::string> emit_format_of(const Arguments& arguments) {
  return arguments.has("write") ? arguments.text("emit").value_or("job") : arguments.text("emit");
}

void deliver(const Arguments& arguments, const JobFile& job) {
  if (arguments.has("write")) {
    for (const std::string& copy : save_in_place(job))
      print("Saved; the file as it was is " + printable(copy) + "\n", stderr);
    return;
  }
  if (arguments.has("json")) return;
  print(job.text);
  for (const NamedFileEdit& other : job.other_files) {
    print_warnings({"only " + printable(job.original_file) + " is printed, and " + printable(other.file) +
                    " must change as shown; pass --write to save it"});
  }
}

}  // namespace shardlab::cli
