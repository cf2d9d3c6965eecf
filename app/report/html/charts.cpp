#include "app/report/html/charts.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <span>

#include "app/report/json/json_parts.h"
#include "core/units.h"

namespace shardlab::report {
namespace {

constexpr std::size_t kMostPoints = 30'000;  // in a plot
constexpr std::size_t kMostPointsInSeries = 1'500;

const char* css_of(Colour colour) {
  return std::array{"#0072b2", "#e69f00", "#009e73", "#d55e00", "#56b4e9",
                    "#cc79a7", "#f0e442", "#1b1b1b", "#8a8a8a", "#dcdcdc"}
      .at(static_cast<std::size_t>(colour));
}

/// Seven digits are finer than a pixel, and half the text.
double rounded(double value) { return std::isnormal(value) ? std::stod(fmt::format("{:.7g}", value)) : value; }

/// Of each run of points it keeps the lowest, the highest and a break, so that no spike is lost.
std::vector<Point> thinned(const std::vector<Point>& points, std::size_t most) {
  if (points.size() <= most) return points;
  const std::size_t run = 2 * points.size() / most + 1;
  std::vector<Point> kept;
  for (std::size_t first = 0; first < points.size(); first += run) {
    const auto part = std::span(points).subspan(first, std::min(run, points.size() - first));
    const auto finite_or = [](double other) {
      return [=](const Point& point) { return std::isfinite(point.y) ? point.y : other; };
    };
    std::set chosen = {std::ranges::min_element(part, {}, finite_or(INFINITY)),
                       std::ranges::max_element(part, {}, finite_or(-INFINITY)),
                       std::ranges::find_if(part, [](const Point& point) { return !std::isfinite(point.y); })};
    chosen.erase(part.end());
    for (const auto point : chosen) kept.push_back(*point);
  }
  return kept;
}

Json json_of(const ChartAxis& axis) {
  return {{"title", axis.title},
          {"scale",
           std::array{"from_zero", "fitted", "logarithmic", "whole_numbers"}.at(static_cast<std::size_t>(axis.scale))}};
}

}  // namespace

Colour colour_of(Activity activity) {
  using enum Colour;
  return std::array{sky, purple, blue, green, yellow, vermilion, pale, black, orange, grey}.at(
      static_cast<std::size_t>(activity));
}

TimeUnit::TimeUnit(double longest_s) {
  for (const auto& [unit, length_s, from_s] : {std::tuple{"µs", 1e-6, 0.0},
                                               {"ms", 1e-3, 2e-3},
                                               {"s", 1.0, 2.0},
                                               {"min", 60.0, 600.0},
                                               {"h", 3600.0, 36'000.0}}) {
    if (longest_s < from_s) break;
    name = unit;
    seconds = length_s;
  }
}

std::string chart_spec(const Plot& plot) {
  Json json = {{"kind", "plot"},       {"height", plot.height_px}, {"x", json_of(plot.x)},
               {"y", json_of(plot.y)}, {"series", Json::array()},  {"marks", Json::array()}};
  for (const Series& series : plot.series) {
    Json points = Json::array();
    for (const Point& point : thinned(series.points, std::min(kMostPointsInSeries, kMostPoints / plot.series.size()))) {
      Json& entry = points.emplace_back(Json::array({rounded(point.x), rounded(point.y)}));
      if (!point.label.empty()) entry.push_back(point.label);
    }
    json["series"].push_back(
        {{"name", series.name},
         {"colour", css_of(series.colour)},
         {"stroke", std::array{"line", "dashed", "dotted", "area", "dots"}.at(static_cast<std::size_t>(series.stroke))},
         {"points", std::move(points)}});
  }
  for (const Mark& mark : plot.marks)
    json["marks"].push_back({{"x", mark.x}, {"label", mark.label}, {"colour", css_of(mark.colour)}});
  return json_text(json);
}

std::string chart_spec(const Bars& bars) {
  Json json = {{"kind", "bars"}, {"axis", bars.axis}, {"rows", bars.rows}, {"parts", Json::array()}};
  for (const Bars::Part& part : bars.parts) {
    if (std::ranges::none_of(part.values, [](double value) { return value > 0; })) continue;
    json["parts"].push_back({{"name", part.name}, {"colour", css_of(part.colour)}, {"values", part.values}});
  }
  return json_text(json);
}

std::string chart_spec(const Lanes& lanes) {
  const TimeUnit unit(
      std::ranges::max(lanes.views, {}, [](const auto& view) { return view.second.end_s; }).second.end_s);
  Json json = {{"kind", "lanes"},
               {"axis", unit.axis("time in the step")},
               {"unit", unit.name},
               {"groups", Json::array()},
               {"names", Json::array()}};
  std::map<std::string, std::size_t> names;
  const auto number_of = [&](const std::string& name) {
    const auto [entry, is_new] = names.try_emplace(name, names.size());
    if (is_new) json["names"].push_back(name);
    return entry->second;
  };
  std::map<Activity, Json> groups;
  for (std::size_t row = 0; row < lanes.tracks.size(); ++row) {
    json["rows"].push_back(lanes.tracks[row].name);
    for (const Slice& slice : lanes.tracks[row].slices) {
      groups[slice.activity].push_back({row, rounded(slice.start_s / unit.seconds), rounded(slice.end_s / unit.seconds),
                                        number_of(slice.name), number_of(slice.place)});
    }
  }
  for (auto& [activity, slices] : groups) {
    json["groups"].push_back(
        {{"name", name_of(activity)}, {"colour", css_of(colour_of(activity))}, {"slices", std::move(slices)}});
  }
  for (const auto& [name, window] : lanes.views) {
    json["views"].push_back(
        {{"name", name}, {"from", window.start_s / unit.seconds}, {"to", window.end_s / unit.seconds}});
  }
  return json_text(json);
}

std::string chart_spec(const NodeLoads& node, double step_s) {
  Json json = {{"kind", "topology"},
               {"first", node.first_card},
               {"cards", node.cards},
               {"colours", {css_of(Colour::blue), css_of(Colour::vermilion), css_of(Colour::green)}}};
  for (const LinkLoad& link : node.links) {
    const char* role =
        std::array{"mesh", "switch", "pcie", "uplink", "network", "leaf"}.at(static_cast<std::size_t>(link.role));
    json["links"].push_back({{"role", role},
                             {"name", link.name},
                             {"from", link.card},
                             {"to", link.last_card},
                             {"load", rounded(link.busy_s() / step_s)},
                             {"sent", format_bytes(link.bytes)}});
  }
  return json_text(json);
}

}  // namespace shardlab::report
