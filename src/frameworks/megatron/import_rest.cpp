// The options of Megatron that no key stands for.
#include "frameworks/megatron/import.h"
#include "frameworks/megatron/table.h"

namespace shardlab::import {

void read_megatron_rest(MegatronJob& job) {
  Flags& flags = job.flags;
  if (flags.find({"deepspeed-config"})) {
    job.claims.notes.emplace_back("the file that --deepspeed_config names counts only if it is passed as well");
  }
  for (const auto& [name, value] : flags.given()) {
    if (is_switch(name)) flags.mark_switch(name);
    if (value.empty()) job.claims.switches.insert("--" + name);
    const OptionRow* row = option_row(name);
    // A log lists what the framework works out too, under names that are no options.
    if (row == nullptr && !job.is_log && !name.empty()) {
      std::string guess = did_you_mean("--" + name, familiar_options());
      if (!guess.empty()) guess = fmt::format(" ({})", guess.substr(0, guess.size() - 1));
      job.leave_out(name, Difference::other_job, "is unfamiliar, and may change anything" + guess);
    }
    if (row == nullptr || !row->is_left_out(value) || (!row->with.empty() && !job.is_above_one(row->with))) continue;
    job.leave_out(name, row->difference, row->does, row->most_share);
  }
}

}  // namespace shardlab::import
