// Plain text for a terminal or a log.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/lists.h"

namespace shardlab::report {

using Row = std::vector<std::string>;

/// Indented, in columns. `alignment` has an 'l' or an 'r' for each.
std::string table(const std::vector<Row>& rows, std::string_view alignment);

/// `line`, and then the words with `mark` and a space between them. Further lines start with `indent` blanks.
std::string flowed(std::string line, const std::vector<std::string>& words, std::size_t indent,
                   std::string_view mark = "");

/// An indented label, and beside it the items separated by commas, on as many lines as they need. Nothing for no items.
std::string labelled(std::string_view label, const std::vector<std::string>& items);

/// Text broken into lines at spaces. The first line starts with `lead`, and the others with as many blanks.
std::string wrapped(const std::string& lead, const std::vector<std::string>& words);
std::string paragraph(const std::string& sentences, const std::string& lead = "");

/// "1 card", "8 cards"
std::string counted(long long count, std::string_view one, std::string_view many = "");

/// "12.5%" for 0.125.
std::string percent(double share);
/// "12%" for 0.123.
std::string whole_percent(double share);
/// "+25.0%" for 5 against 4.
std::string percent_over(double value, double base);

/// In seconds, minutes, hours, days or years.
std::string long_duration(double seconds);

double in_gib(std::int64_t bytes);

}  // namespace shardlab::report
