// The kinds of job that are read as options, and written back into the user's own files.
#pragma once

#include "frameworks/job_edit.h"

namespace shardlab::frameworks {

struct JobFormat {
  std::string_view name;
  /// The formats of --emit, beside `job`, that mean it.
  std::string_view answers_to;
  bool (*is_command)(const ShellCommand&) = nullptr;
  /// The keys of a search that it has settings for. The others stay as the job has them.
  KeyPatterns writes;
  /// The values of those keys that it has none for.
  std::optional<std::string> (*fault)(const Scenario&) = nullptr;
  /// Changes what stands for `keys`.
  void (*write)(JobEdit&, const Scenario&, const KeySet& keys) = nullptr;
  bool has_megatron_flags = false;  ///< its command line has dashes between words, and switches with no value

  /// Among Scenario::switches for a job in this format.
  [[nodiscard]] std::string its_switch() const { return fmt::format("job of {}", name); }
  void mark(Claims& claims) const { claims.switches.insert(its_switch()); }
};

/// A format that is not the Trainer's or Megatron's own.
struct JobReader {
  const JobFormat* format = nullptr;
  std::string table;  ///< in configs/options
  bool (*is_document)(const Value&) = nullptr;
  void (*read)(OptionJob&) = nullptr;
};

const JobFormat& trainer_format();
const JobFormat& swift_format();
const JobFormat& megatron_swift_format();
const JobFormat& llamafactory_megatron_format();
const JobFormat& llamafactory_v1_format();
const JobReader& mindspeed_fsdp2_reader();
const JobReader& mindspeed_mm_fsdp2_reader();
const JobReader& mindspeed_mm_reader();
const JobReader& mindformers_reader();

const std::vector<JobReader>& job_readers();
/// That of the files that the scenario was loaded from, or null.
const JobFormat* job_format_of(const Scenario& scenario);

OptionJob read_job(const JobReader& reader, const ShellCommand& command, std::string_view script);
OptionJob read_job(const JobReader& reader, const Value& document, std::string_view text);

/// Whether the command's Python program ends so.
bool runs_program(const ShellCommand& command, std::string_view ending);
/// Whether any of the keys is among the patterns.
bool has_any_of(const KeySet& keys, KeyPatterns patterns);

}  // namespace shardlab::frameworks
