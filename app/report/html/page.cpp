#include "app/report/html/page.h"

#include <fmt/core.h>

#include <boost/algorithm/string/replace.hpp>
#include <boost/property_tree/detail/xml_parser_utils.hpp>

namespace shardlab::report {
namespace {

std::string escaped(const std::string& text) { return boost::property_tree::xml_parser::encode_char_entities(text); }

}  // namespace

Page::Page(const std::string& title, const std::string& subject)
    : title_(escaped(title + ": " + subject)),
      body_(fmt::format("<header><p>{}</p><h1>{}</h1></header>\n", escaped(title), escaped(subject))) {}

void Page::verdict(Tone tone, const std::string& verdict, const std::string& reason) {
  body_ += fmt::format("<div class=\"verdict {}\"><strong>{}</strong><p>{}</p></div>\n",
                       std::array{"good", "bad", "neutral"}.at(static_cast<std::size_t>(tone)), escaped(verdict),
                       escaped(reason));
}

void Page::headlines(const std::vector<Headline>& figures) {
  body_ += "<dl>";
  for (const Headline& figure : figures)
    body_ += fmt::format("<div><dt>{}</dt><dd>{}</dd></div>", escaped(figure.meaning), escaped(figure.value));
  body_ += "</dl>\n";
}

void Page::section(const std::string& title, Origin origin) {
  constexpr std::array kTags = {"", " <small>emulated, full size</small>",
                                " <small class=\"trained\">miniature, really trained</small>",
                                " <small class=\"trained\">really trained</small>"};
  body_ += fmt::format("<h2>{}{}</h2>\n", escaped(title), kTags.at(static_cast<std::size_t>(origin)));
}

void Page::paragraph(const std::string& text) { body_ += "<p>" + escaped(text) + "</p>\n"; }

void Page::verbatim(const std::string& text) { body_ += "<pre>" + escaped(text) + "</pre>\n"; }

void Page::table(const std::vector<Row>& rows, std::string_view alignment) {
  body_ += "<table>";
  for (const Row& row : rows) {
    body_ += "<tr>";
    for (std::size_t column = 0; column < row.size(); ++column) {
      body_ += fmt::format("<{0}{1}>{2}</{0}>", &row == rows.data() ? "th" : "td",
                           alignment.at(column) == 'r' ? " class=\"r\"" : "", escaped(row[column]));
    }
    body_ += "</tr>\n";
  }
  body_ += "</table>\n";
}

void Page::figure(const std::string& title, const std::string& spec) {
  // In JSON a "<" can only be inside a string, where its escape means the same and cannot end the element.
  body_ += fmt::format("<figure><figcaption>{}</figcaption><script type=\"application/json\">{}</script></figure>\n",
                       escaped(title), boost::replace_all_copy(spec, "<", "\\u003c"));
}

std::string Page::html(bool is_live) const {
  return fmt::format(fmt::runtime(page_frame()), fmt::arg("title", title_), fmt::arg("body", body_),
                     fmt::arg("connect", is_live ? "; connect-src 'self'" : ""),
                     fmt::arg("live", is_live ? " data-live" : ""), fmt::arg("style", page_style()),
                     fmt::arg("script", page_script()));
}

}  // namespace shardlab::report
