#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace shardlab {

struct CsvRow {
  std::vector<std::string> cells;  ///< unquoted, and without the blanks around them
  int lines = 1;                   ///< more where a quoted cell holds line ends
};

/// Takes the first row off `text`, which has Unix line ends. Quotes are read as in RFC 4180, and one that does not
/// enclose a whole cell is ordinary text.
CsvRow take_csv_row(std::string_view& text, char separator);

}  // namespace shardlab
