// Boost.Spirit reads RFC 4180's grammar. Boost.Tokenizer would drop a doubled quote, and let a stray one join cells.
#include "io/csv.h"

#include <algorithm>
#include <boost/algorithm/string/trim.hpp>
#include <boost/spirit/home/x3.hpp>

namespace shardlab {

CsvRow take_csv_row(std::string_view& text, char separator) {
  namespace x3 = boost::spirit::x3;
  const auto end = x3::lit(separator) | '\n' | x3::eoi;
  const auto blanks = *((x3::lit(' ') | '\t') - x3::lit(separator));
  const auto quoted = x3::rule<struct Quoted, std::string>() =
      blanks >> '"' >> *(~x3::char_('"') | ('"' >> x3::char_('"'))) >> '"' >> blanks >> &end;
  const auto plain = x3::rule<struct Plain, std::string>() = *(~x3::char_('\n') - end);
  const auto cell = (&quoted >> quoted) | plain;  // looks ahead, since a failed attempt would leave its text behind
  CsvRow row;
  const auto* rest = text.begin();
  x3::parse(rest, text.end(), cell % separator, row.cells);
  for (std::string& each : row.cells) boost::trim(each);
  row.lines += static_cast<int>(std::count(text.begin(), rest, '\n'));
  text = {rest == text.end() ? rest : rest + 1, text.end()};
  return row;
}

}  // namespace shardlab
