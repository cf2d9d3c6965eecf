// The folders of configs/lessons/. docs/lessons.md describes their files.
#pragma once

#include "io/document.h"

namespace shardlab {

struct LessonJob {
  std::string name;  ///< of its file, less the extension
  std::string text;  ///< the scenario
};

struct Lesson {
  std::string name;
  std::string topic;
  std::string title;
  std::string symptom;
  std::string cause;
  std::string fix;
  Names links;
  std::vector<LessonJob> jobs;       ///< each one change from the one before
  std::vector<LessonJob> estimated;  ///< too large to be worth a run
  int seeds = 1;
  Names figures;
  Names findings;      ///< that the first job raises and the last does not
  Names expectations;  ///< that the tests hold
};

/// In the order of the course.
std::vector<Lesson> shipped_lessons();

/// By its name, or by a finding that it explains. Throws InputError.
Lesson find_lesson(const std::string& name);

}  // namespace shardlab
