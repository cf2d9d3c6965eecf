#include "frameworks/job_format.h"

#include <algorithm>

#include "core/lists.h"
#include "frameworks/remarks.h"
#include "frameworks/shell/launcher.h"

namespace shardlab::frameworks {
namespace {

OptionJob finished(const JobReader& reader, OptionJob job) {
  reader.read(job);
  job.account_for_rest();
  reader.format->mark(job.claims);
  return job;
}

}  // namespace

const std::vector<JobReader>& job_readers() {
  static const std::vector<JobReader> readers = {mindspeed_mm_fsdp2_reader(), mindspeed_mm_reader(),
                                                 mindspeed_fsdp2_reader(), mindformers_reader()};
  return readers;
}

const JobFormat* job_format_of(const Scenario& scenario) {
  // A search asks this of every plan.
  static const auto by_switch = [] {
    std::vector formats = {&trainer_format(), &swift_format(), &megatron_swift_format(),
                           &llamafactory_megatron_format(), &llamafactory_v1_format()};
    for (const JobReader& reader : job_readers()) formats.push_back(reader.format);
    return mapped(formats, [](const JobFormat* format) { return std::pair{format->its_switch(), format}; });
  }();
  for (const auto& [its_switch, format] : by_switch) {
    if (scenario.switches.contains(its_switch)) return format;
  }
  return nullptr;
}

OptionJob read_job(const JobReader& reader, const ShellCommand& command, std::string_view script) {
  const ShellCommand& plain = command.at_face_value();
  OptionJob job{.table = &option_list(reader.table, "job"), .place = {.origin = command.origin, .line = command.line}};
  const std::span<const std::string> words = program_arguments(plain);
  if (const std::size_t start = program_arguments_start(plain); start > 0)
    job.program = Claims::with_text(job.place, plain.words[start - 1]);
  const bool has_file = !words.empty() && !words.front().starts_with("--");
  const Flags flags(job.place.origin, job.place.line, words.subspan(has_file ? 1 : 0));
  for (const Value& option : flags.all()) job.put(option);
  flags.account_for_strays(job.claims.notes);
  if (has_file) {
    Value named = Claims::with_text(job.place, words.front());
    named.path = "the job's file";
    job.add_named_file(named);
  }
  job.remarks.push_back(remarks_in(script, command.origin));
  read_launcher(plain, script, job.launch);
  read_environment(plain, job.launch);
  if (command.unread_source) {
    const bool counts_cards = job.launch.find("cluster.cards") != nullptr;
    account_for_source(*command.unread_source, counts_cards ? std::nullopt : std::optional("the count of cards"),
                       job.launch);
  }
  return finished(reader, std::move(job));
}

OptionJob read_job(const JobReader& reader, const Value& document, std::string_view text) {
  OptionJob job{.table = &option_list(reader.table, "job"), .place = {.origin = document.origin}};
  job.add_sections(document, text);
  return finished(reader, std::move(job));
}

bool runs_program(const ShellCommand& command, std::string_view ending) {
  const std::size_t start = program_arguments_start(command);
  return start > 0 && command.words[start - 1].ends_with(ending);
}

bool has_any_of(const KeySet& keys, KeyPatterns patterns) {
  return std::ranges::any_of(keys, [&](KeyName key) { return patterns.contains(key); });
}

}  // namespace shardlab::frameworks
