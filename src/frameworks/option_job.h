// A job that is a set of named options, on a command line, in YAML and JSON files, or both.
#pragma once

#include "frameworks/option_lists.h"
#include "frameworks/shell/reader.h"

namespace shardlab::frameworks {

/// A file whose settings are options of the job, with `prefix` before each name.
struct JobDocument {
  std::string file;
  std::string prefix;
};

struct OptionJob {
  const OptionList* table = nullptr;
  std::string dialect;  ///< chooses among the table's rows and defaults
  Value place;          ///< of the file or the command
  /// In the order written. The key of each is its name, with a dot after each section and _ for any -.
  std::vector<Value> options;
  std::vector<Value> remarks;  ///< scenario keys, from `# shardlab:` comments
  std::vector<JobDocument> documents;
  Value program;  ///< the Python file or the subcommand
  Claims launch;  ///< what the launcher and the environment say
  Claims claims;
  std::set<std::string, std::less<>> read;  ///< the names that have been asked for

  /// A later value replaces an earlier one.
  void put(const Value& option);
  /// Adds a document's settings, but for those that are given already. A section that the table lists stays whole.
  void add_sections(const Value& document, std::string_view text, const std::string& prefix = "");
  /// Likewise for the file that the value names, which must exist.
  void add_named_file(const Value& named, const std::string& prefix = "");

  /// The first of the spellings that has a value, which may be an unknown.
  const Value* find(const Spellings& names);
  /// Likewise, but an unknown is asked for.
  const Value* known(const Spellings& names);
  bool flag(const Spellings& names, bool if_absent = false);
  int64_t count(const Spellings& names, int64_t if_absent, int64_t least = 1);
  double share(const Spellings& names, double if_absent);
  /// In lower case.
  std::string word(const Spellings& names, const std::string& if_absent = "");
  /// As `word`, but refuses any other than these.
  std::string choice(const Spellings& names, const Names& words, const std::string& if_absent = "");
  /// For each of those keys' rows, claims the option's value or else the tool's default.
  void read_rows(KeyPatterns keys);
  /// Claims what the option, or its absence, means.
  void imply(KeyName key, const Spellings& names, const std::string& value);
  /// The option's place, whether it is given or not.
  Value place_of(const Spellings& names);

  /// tp x cp x pp, as claimed so far.
  [[nodiscard]] int64_t cards_in_replica() const;

  void claim_betas(const Spellings& first, const Spellings& second, double usual_second);
  /// A warm-up that is a share of the steps.
  void claim_warmup_share(const Value& place_of_share, double share);
  /// Records the options that nothing has read, unless they are harmless.
  void account_for_rest();
  /// The claims, with those of the remarks and the launch.
  Claims finish();
};

/// Whether the word is the name of a YAML or JSON file.
bool names_document(const std::string& word);

/// A path in a job starts where the job is launched: here, beside its file, or in a folder above that.
std::optional<std::filesystem::path> locate(const Value& path);
/// Likewise, but it must be found.
std::filesystem::path locate_file(const Value& path);
/// As read_document, for a file that an emitted text may stand in for.
Value read_job_document(const std::filesystem::path& file);

/// The model is claimed as a default, so that a config.json passed beside the job takes its place.
void claim_model(OptionJob& job, const Value& path);

}  // namespace shardlab::frameworks
