/* global Frame, kAxesHeightPx, nearestBox, numberText, rowAxes */
/* exported drawBars */
// A bar for each row, stacked from its parts.

function drawBars(figure, spec) {
  const frame = new Frame(figure, kAxesHeightPx + Math.min(28 * spec.rows.length, 480), ({pen}) => {
    const totals = spec.rows.map(() => 0);
    const spans = frame.shown(spec.parts).flatMap((part) => spec.rows.flatMap((_, row) => {
      const value = part.values[row];
      if (!(value > 0)) return [];
      totals[row] += value;
      return {part, row, value, end: totals[row]};
    }));
    const axis = {title: spec.axis, scale: 'from_zero'};
    const {x, band, rowAt} = rowAxes(frame, spec.rows, {axis, values: totals, margin: 0.05});
    for (const span of spans) {
      const left = x.px(span.end - span.value);
      span.box = {left, width: x.px(span.end) - left, ...band(span.row)};
      pen.fillStyle = span.part.colour;
      pen.fillRect(left, span.box.top, span.box.width, span.box.height);
    }
    return (xPx, yPx) => {
      const span = nearestBox(spans.filter(({row}) => row === rowAt(yPx)), xPx);
      return span && {
        box: span.box,
        title: spec.rows[span.row],
        lines: [{colour: span.part.colour, text: `${span.part.name}: ${numberText(span.value)}`}],
      };
    };
  });
  frame.setLegend(spec.parts);
  frame.draw();
}
