/* global Scale */
/* exported plotAxes, rowAxes, strokeLine, kAxesHeightPx */
// The grid, ticks and titles around a chart's data. Both layouts return the data's `area` and its scales.

const kTopPx = 8;
const kBottomPx = 46;
const kRightPx = 16;
const kAxesHeightPx = kTopPx + kBottomPx;
const kPlotLeftPx = 76;  // the same for all whose labels fit, so that plots in a column line up
const kLineHeightPx = 15;
const kGridColour = '#e4e4e4';

const widest = (pen, texts) => texts.reduce((most, text) => Math.max(most, pen.measureText(text).width), 0);

// Upright or level, and on whole pixels to be sharp.
function strokeLine(pen, colour, ...ends) {
  const [x0, y0, x1, y1] = ends.map((px) => Math.floor(px) + 0.5);
  pen.strokeStyle = colour;
  pen.beginPath();
  pen.moveTo(x0, y0);
  pen.lineTo(x1, y1);
  pen.stroke();
}

function shortened(pen, text, widthPx) {
  if (pen.measureText(text).width <= widthPx) return text;
  const letters = Array.from(text).slice(0, 200);
  while (letters.length > 1 && pen.measureText(letters.join('') + '…').width > widthPx) letters.pop();
  return letters.join('') + '…';
}

function paintXAxis(pen, area, axis, values, margin) {
  const place = (pitchPx) => new Scale(axis, values, {fromPx: area.left, toPx: area.right, pitchPx, margin});
  const x = place(Math.max(70, 24 + widest(pen, place(70).ticks.map((tick) => tick.text))));
  pen.textAlign = 'center';
  let takenPx = -Infinity;
  for (const {value, text} of x.ticks) {
    const halfPx = pen.measureText(text).width / 2;
    const middlePx = Math.min(x.px(value), area.right + kRightPx - halfPx);
    strokeLine(pen, kGridColour, x.px(value), area.top, x.px(value), area.bottom + 5);
    if (middlePx - halfPx < takenPx + 6) continue;
    pen.fillText(text, middlePx, area.bottom + 16);
    takenPx = middlePx + halfPx;
  }
  strokeLine(pen, '#bbb', area.left, area.bottom, area.right, area.bottom);
  pen.fillText(x.title, (area.left + area.right) / 2, area.bottom + 36, area.right - area.left);
  return x;
}

function paintYAxis(pen, area, y) {
  pen.textAlign = 'right';
  let takenPx = Infinity;
  for (const {value, text} of y.ticks) {
    strokeLine(pen, kGridColour, area.left - 5, y.px(value), area.right, y.px(value));
    if (y.px(value) > takenPx - kLineHeightPx) continue;
    takenPx = y.px(value);
    pen.fillText(text, area.left - 9, takenPx);
  }
  strokeLine(pen, '#bbb', area.left, area.top, area.left, area.bottom);
  const heightPx = area.bottom + kBottomPx;
  const lengthPx = Math.min(pen.measureText(y.title).width, heightPx);
  pen.save();
  pen.textAlign = 'center';
  pen.translate(10, Math.max((area.top + area.bottom) / 2, lengthPx / 2));
  pen.rotate(-Math.PI / 2);
  pen.fillText(y.title, 0, 0, heightPx);
  pen.restore();
}

function areaOf({widthPx, heightPx}, left) {
  return {left, right: Math.max(left + 1, widthPx - kRightPx), top: kTopPx, bottom: heightPx - kBottomPx};
}

// `across` and `up` are each {axis, values, margin}.
function plotAxes(frame, across, up) {
  const {pen} = frame;
  const {top, bottom} = areaOf(frame, 0);
  const y = new Scale(up.axis, up.values, {fromPx: bottom, toPx: top, pitchPx: 26, margin: up.margin});
  const area = areaOf(frame, Math.max(kPlotLeftPx, 32 + Math.ceil(widest(pen, y.ticks.map((tick) => tick.text)))));
  paintYAxis(pen, area, y);
  return {area, x: paintXAxis(pen, area, across.axis, across.values, across.margin), y};
}

// Named rows against a scale. `band(row)` is where a row's bars go, and `rowAt(yPx)` which row is there.
function rowAxes(frame, rows, across) {
  const {pen} = frame;
  const names = rows.map((name) => shortened(pen, name, frame.widthPx / 3));
  const area = areaOf(frame, 12 + Math.ceil(widest(pen, names)));
  const pitchPx = (area.bottom - area.top) / rows.length;
  const stride = Math.ceil(kLineHeightPx / pitchPx);
  pen.textAlign = 'right';
  names.forEach((name, row) => {
    if (row % stride === 0) pen.fillText(name, area.left - 9, area.top + (row + 0.5) * pitchPx);
  });
  const bandPx = Math.max(1, Math.round(0.8 * pitchPx));
  return {
    area,
    x: paintXAxis(pen, area, across.axis, across.values, across.margin),
    band: (row) => ({top: Math.round(area.top + (row + 0.1) * pitchPx), height: bandPx}),
    rowAt: (yPx) => Math.floor((yPx - area.top) / pitchPx),
  };
}
