// What a page can draw. The scripts of this folder draw each.
#pragma once

#include <string>
#include <vector>

#include "training/predict/picture/step_picture.h"

namespace shardlab::report {

/// Okabe and Ito's colours, which stay apart under the common kinds of colour blindness, and three greys.
enum class Colour : std::uint8_t { blue, orange, green, vermilion, sky, purple, yellow, black, grey, pale };

/// For series that have no colour of their own.
constexpr Colour nth_colour(std::size_t index) { return static_cast<Colour>(index % 6); }
Colour colour_of(Activity activity);

struct Point {
  double x = 0;
  double y = 0;  ///< one that is not finite breaks the line
  std::string label;
};

enum class Stroke : std::uint8_t { line, dashed, dotted, stacked_area, dots };

struct Series {
  std::string name;
  Colour colour = Colour::blue;
  Stroke stroke = Stroke::line;
  std::vector<Point> points;
};

/// A vertical rule.
struct Mark {
  double x = 0;
  std::string label;
  Colour colour = Colour::vermilion;
};

enum class Scale : std::uint8_t { from_zero, fitted, logarithmic, whole_numbers };

struct ChartAxis {
  std::string title;  ///< with the unit
  Scale scale = Scale::fitted;
};

struct Plot {
  std::string title;
  ChartAxis x;
  ChartAxis y;
  std::vector<Series> series;
  std::vector<Mark> marks;
  int height_px = 300;
};

/// Horizontal and stacked.
struct Bars {
  struct Part {
    std::string name;
    Colour colour = Colour::blue;
    std::vector<double> values;  ///< one for each row
  };
  std::string title;
  std::string axis;
  std::vector<std::string> rows;
  std::vector<Part> parts;
};

/// A row of slices for each track. It opens on the first view.
struct Lanes {
  std::string title;
  std::vector<Track> tracks;
  std::vector<std::pair<std::string, Window>> views;
};

/// The unit in which a stretch of emulated time is easiest to read.
struct TimeUnit {
  explicit TimeUnit(double longest_s);

  [[nodiscard]] std::string axis(const std::string& quantity) const { return quantity + " (" + name + ", emulated)"; }

  std::string name;
  double seconds = 1;
};

/// JSON, for those scripts.
std::string chart_spec(const Plot& plot);
std::string chart_spec(const Bars& bars);
std::string chart_spec(const Lanes& lanes);
std::string chart_spec(const NodeLoads& node, double step_s);

}  // namespace shardlab::report
