// What `lesson` prints.
#pragma once

#include "app/report/text/layout.h"
#include "training/lessons/figures.h"

namespace shardlab::report {

std::string lessons_text(const std::vector<Lesson>& lessons);
std::string lessons_json(const std::vector<Lesson>& lessons);

std::string lesson_text(const Taught& taught);
std::string lesson_json(const Taught& taught);
std::string lesson_page(const Taught& taught);

// Parts that the text and the page share
std::vector<Row> comparison_rows(const Taught& taught);
/// "plan.zero: 2 -> 3"
std::string change_text(const KeyChange& change);
std::string evidence_text(const Event& event);
std::string sized_text(const SizedJob& sized);

}  // namespace shardlab::report
