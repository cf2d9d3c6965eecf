#include "app/cli/support/console.h"
#include "app/cli/support/output_file.h"
#include "app/report/html/pages.h"
#include "app/report/json/json.h"
#include "core/errors.h"
#include "io/durable_file.h"
#include "io/mapped_file.h"

namespace shardlab::cli {
namespace {

namespace fs = std::filesystem;

/// A file that the user has changed since an earlier export is never overwritten.
void export_scenarios(const Lesson& lesson, const Value& folder) {
  const std::vector<LessonJob> jobs = chained(lesson.jobs, lesson.estimated);
  const auto path_of = [&](const LessonJob& job) { return fs::path(folder.scalar) / (job.name + ".yaml"); };
  for (const LessonJob& job : jobs) {
    if (fs::exists(path_of(job)) && MappedFile(path_of(job)).bytes() != job.text)
      folder.reject(fmt::format("it holds another {}.yaml; choose a new folder", job.name));
  }
  try {
    fs::create_directories(folder.scalar);
    for (const LessonJob& job : jobs) {
      if (!fs::exists(path_of(job))) checkpoint::write_durably(path_of(job), job.text);
      print(fmt::format("Wrote {}\n", path_of(job).string()), stderr);
    }
  } catch (const fs::filesystem_error& error) {
    folder.reject("it cannot be written: " + error.code().message());
  }
}

void list_by_symptom(const Arguments& arguments) {
  const std::string words = boost::join(arguments.operands, " ");
  const std::vector<Lesson> found = search_lessons(arguments.operands);
  if (found.empty() || !arguments.values.empty()) {
    refuse("there is no lesson '{}': {}`shardlab lesson` lists them, and `shardlab diagnose` reads an error's own log",
           printable(words), did_you_mean(words, mapped(shipped_lessons(), &Lesson::name)));
  }
  print(arguments.has("json") ? report::lessons_json(found) : report::symptoms_text(found));
}

ExitStatus execute_lesson(const Arguments& arguments, Processes& processes) {
  const bool json = arguments.has("json");
  if (arguments.operands.empty()) {
    if (!arguments.values.empty())
      refuse("--{} needs a lesson's name; `shardlab lesson` lists them", arguments.values.begin()->first);
    print(json ? report::lessons_json(shipped_lessons()) : report::lessons_text(shipped_lessons()));
    return ExitStatus::answered;
  }
  const std::optional<Lesson> named = find_lesson(boost::join(arguments.operands, "-"));
  if (!named) {
    list_by_symptom(arguments);
    return ExitStatus::answered;
  }
  const Lesson& lesson = *named;
  const std::optional<OutputFile> page = OutputFile::of(arguments, kReportOption.names, {});
  if (const std::optional<Value> folder = arguments.option("export")) export_scenarios(lesson, *folder);
  const LessonResult result = run_lesson(lesson, processes);
  print(json ? report::lesson_json(result) : report::lesson_text(result));
  if (page) page->replace(report::lesson_page(result));
  return ExitStatus::answered;
}

}  // namespace

Command lesson_command() {
  return {.name = "lesson",
          .summary = "Learn a migration pitfall by running a broken job and its fix",
          .operand = "WORDS...",
          .operand_help =
              "WORDS name a lesson, or the kind of a finding that one explains, and it is run. Any others describe "
              "a\nsymptom, and its lessons are listed. With none, all are listed.",
          .examples = {"shardlab lesson", "shardlab lesson clip-before-unscale", "shardlab lesson nan in fp16",
                       "shardlab lesson fragmentation --export play", "shardlab lesson migration --report ladder.html"},
          .options = {kReportOption, {"export", "DIR", "also write the lesson's scenarios there, to play with"}},
          .execute = execute_lesson,
          .operand_names = [] { return mapped(shipped_lessons(), &Lesson::name); }};
}

}  // namespace shardlab::cli
