// One HTML file that needs nothing else. Whatever is passed in is text, and is escaped here.
#pragma once

#include "app/report/html/charts.h"
#include "app/report/text/layout.h"

namespace shardlab::report {

/// Where a section's figures come from.
enum class Origin : std::uint8_t { none, emulated, miniature, trained };

enum class Tone : std::uint8_t { good, bad, neutral };

struct Headline {
  std::string value;
  std::string meaning;
};

class Page {
 public:
  Page(const std::string& title, const std::string& subject);

  void verdict(Tone tone, const std::string& verdict, const std::string& reason);
  void headlines(const std::vector<Headline>& figures);
  void section(const std::string& title, Origin origin = Origin::none);
  void paragraph(const std::string& text);
  /// As a terminal would show it.
  void verbatim(const std::string& text);
  /// The first row holds the titles. `alignment` has an 'l' or an 'r' for each column.
  void table(const std::vector<Row>& rows, std::string_view alignment);
  void chart(const auto& chart) { figure(chart.title, chart_spec(chart)); }
  void figure(const std::string& title, const std::string& spec);

  /// A live page fetches itself again every few seconds.
  [[nodiscard]] std::string html(bool is_live = false) const;

 private:
  std::string title_;
  std::string body_;
};

// Files that the build embeds.
std::string_view page_frame();
std::string_view page_script();
std::string_view page_style();

}  // namespace shardlab::report
