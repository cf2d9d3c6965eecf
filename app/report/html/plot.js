/* global Frame, kFont, numberText, plotAxes, strokeLine */
/* exported drawPlot */
// Lines, stacked areas and dots against two axes.

const kDashesPx = {
  dashed: [8, 5],
  dotted: [2, 3]
};
const kShapes = ['circle', 'square', 'triangle', 'diamond'];
const kMostBeadedPoints = 60;  // a line with no more shows where its points are
const kMostTooltipLines = 8;

// Gives each point the `base` and `top` that it is drawn between. Areas stand on those before them.
function stacked(allSeries) {
  const heights = new Map();
  return allSeries.map((series) => {
    const points = series.points.map(([x, y, label]) => {
      if (x === null || y === null) return null;
      if (series.stroke !== 'area') return {x, y, label, top: y};
      const base = heights.get(x) || 0;
      heights.set(x, base + y);
      return {x, y, label, base, top: base + y};
    });
    return {...series, points};
  });
}

function unbrokenRuns(points) {
  const runs = [[]];
  for (const point of points) {
    if (point) {
      runs[runs.length - 1].push(point);
    } else {
      runs.push([]);
    }
  }
  return runs.filter((run) => run.length > 0);
}

function paintDot(pen, {xPx, yPx}, shape, radiusPx) {
  const corners = {
    square: [[-0.8, -0.8], [0.8, -0.8], [0.8, 0.8], [-0.8, 0.8]],
    triangle: [[0, -1.2], [1.1, 0.8], [-1.1, 0.8]],
    diamond: [[0, -1.2], [1.2, 0], [0, 1.2], [-1.2, 0]],
  }[shape];
  pen.beginPath();
  if (corners) {
    for (const [right, down] of corners) pen.lineTo(xPx + right * radiusPx, yPx + down * radiusPx);
  } else {
    pen.arc(xPx, yPx, radiusPx, 0, 2 * Math.PI);
  }
  pen.fill();
}

function paintSeries(pen, series, y) {
  pen.save();
  Object.assign(pen, {fillStyle: series.colour, strokeStyle: series.colour, lineWidth: 2});
  pen.setLineDash(kDashesPx[series.stroke] || []);
  for (const run of unbrokenRuns(series.points)) {
    if (series.stroke === 'dots') {
      for (const point of run) paintDot(pen, point, series.look, 6);
      continue;
    }
    pen.beginPath();
    for (const point of run) pen.lineTo(point.xPx, point.yPx);
    if (series.stroke === 'area') {
      for (const point of [...run].reverse()) pen.lineTo(point.xPx, y.px(point.base));
      pen.fill();
    } else {
      pen.stroke();
    }
    // A lone point has no line to be seen by.
    if (run.length === 1 || (series.stroke === 'line' && series.points.length <= kMostBeadedPoints))
      for (const point of run) paintDot(pen, point, 'circle', 3);
  }
  pen.restore();
}

// Each label takes the first line on which it has room, and is left out if there is none.
function paintMarks(pen, marks, area, x) {
  const lines = [[], [], []];
  pen.save();
  Object.assign(pen, {font: '12px ' + kFont, textAlign: 'left', lineWidth: 1.7});
  pen.setLineDash([3, 3]);
  for (const mark of marks) strokeLine(pen, mark.colour, x.px(mark.x), area.top, x.px(mark.x), area.bottom);
  for (const mark of marks.filter((each) => each.label)) {
    const xPx = x.px(mark.x);
    const widthPx = pen.measureText(mark.label).width + 6;
    const leftPx = xPx + widthPx > area.right ? xPx - widthPx - 1 : xPx + 1;
    const line = lines.findIndex((taken) => taken.every(([from, to]) => to < leftPx || from > leftPx + widthPx));
    if (line < 0) continue;
    lines[line].push([leftPx, leftPx + widthPx]);
    pen.fillStyle = '#ffffffdd';
    pen.fillRect(leftPx, area.top + 16 * line, widthPx, 16);
    pen.fillStyle = mark.colour;
    pen.fillText(mark.label, leftPx + 3, area.top + 16 * line + 8);
  }
  pen.restore();
}

// Each label takes the nearest place beside its dot that is free of dots and labels. The tooltip names the rest.
function paintLabels(pen, points, area) {
  const overlap = (a, b) => a.left < b.right && b.left < a.right && Math.abs(a.yPx - b.yPx) < 13;
  const labelled = points.filter((point) => point.label);
  const taken = labelled.map(({xPx, yPx}) => ({left: xPx - 6, right: xPx + 6, yPx}));
  const isFree = (box) => box.left >= area.left && box.right <= area.right && box.yPx >= area.top &&
      box.yPx <= area.bottom - 6 && !taken.some((other) => overlap(box, other));
  Object.assign(pen, {font: '600 13px ' + kFont, fillStyle: '#1b1b1b', textAlign: 'left'});
  for (const {xPx, yPx, label} of labelled) {
    const widthPx = pen.measureText(label).width + 3;
    const sides =
        (downPx) => [xPx + 8, xPx - 6 - widthPx].map((left) => ({left, right: left + widthPx, yPx: yPx + downPx}));
    const box = [-8, 8, -22, 22, -36, 36, -50, 50, -64, 64].flatMap(sides).find(isFree);
    if (!box) continue;
    taken.push(box);
    pen.fillText(label, box.left, box.yPx);
  }
}

// Dots are picked by distance. Curves are read at one x, so that they can be compared there.
function describeNearest(points, spec, isScatter, xPx, yPx) {
  if (points.length === 0) return null;
  const distancePx = (point) => Math.hypot(point.xPx - xPx, point.yPx - yPx);
  const missPx = isScatter ? distancePx : (point) => Math.abs(point.xPx - xPx);
  const best = points.reduce((a, b) => (missPx(b) < missPx(a) ? b : a));
  const tied = points.filter((point) => point.x === best.x && (!isScatter || point.y === best.y));
  const closest = [...tied].sort((a, b) => distancePx(a) - distancePx(b)).slice(0, kMostTooltipLines);
  const lineOf = ({series: {name, colour, look}, label, y}) =>
      ({colour, look, text: `${label ? label + ', ' : ''}${name}: ${numberText(y, 5)}`});
  return {
    box: {left: closest[0].xPx - 5, top: closest[0].yPx - 5, width: 10, height: 10},
    title: `${spec.x.title}: ${numberText(best.x, 5)}`,
    lines: tied.filter((point) => closest.includes(point)).map(lineOf),
    footer: tied.length > closest.length ? `and ${tied.length - closest.length} more` : '',
  };
}

function drawPlot(figure, spec) {
  const lookOf = ({stroke}, index) => (stroke === 'dots' ? kShapes[index % kShapes.length] : stroke);
  const entries = spec.series.map((series, index) => ({...series, look: lookOf(series, index)}));
  const isScatter = entries.some((series) => series.stroke === 'dots' && series.points.some((point) => point[2]));
  const marks = spec.marks.filter((mark) => mark.x !== null);
  const hasLegend = entries.length > 1;
  const frame = new Frame(figure, spec.height - (hasLegend ? 16 : 0), ({pen}) => {
    const shown = stacked(frame.shown(entries));
    const points =
        shown.flatMap((series) => series.points.filter(Boolean).map((each) => Object.assign(each, {series})));
    // A gap at either end still takes its place on the axis.
    const xs = [...frame.shown(entries).flatMap((series) => series.points.map(([x]) => x)), ...marks.map(({x}) => x)];
    const ys = [...points.map((point) => point.top), ...points.map((point) => point.base)];
    const {area, x, y} = plotAxes(
        frame, {axis: spec.x, values: xs, margin: isScatter ? 0.05 : 0}, {axis: spec.y, values: ys, margin: 0.05});
    for (const point of points) Object.assign(point, {xPx: x.px(point.x), yPx: y.px(point.top)});
    // Areas lie below dashes, and dashes above the full lines that would hide them.
    for (const stroke of ['area', 'line', 'dashed', 'dotted', 'dots'])
      for (const series of shown.filter((each) => each.stroke === stroke)) paintSeries(pen, series, y);
    paintMarks(pen, marks, area, x);
    paintLabels(pen, points, area);
    return (xPx, yPx) => {
      const isOnAxes = xPx < area.left - 8 || yPx > area.bottom + 8;
      return isOnAxes ? null : describeNearest(points, spec, isScatter, xPx, yPx);
    };
  });
  if (hasLegend) frame.setLegend(entries);
  frame.draw();
}
