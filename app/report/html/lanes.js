/* global Frame, addElement, clamp, kAxesHeightPx, nearestBox, numberText, rowAxes */
/* exported drawLanes */
// Rows of slices in time, seen through a window that buttons and dragging choose.

const kLeastDragPx = 5;
const kNarrowestWindow = 1e-8;  // of its end: the slices' times have seven digits

const slicesIn = (group, {from, to}) => group.slices.filter(([, start, end]) => end > from && start < to);

function paintSlices(pen, groups, view, {x, band}) {
  return groups.flatMap((group) => {
    pen.fillStyle = group.colour;
    return slicesIn(group, view).map((slice) => {
      const [row, start, end] = slice;
      const left = x.px(Math.max(start, view.from));
      const box = {left, width: x.px(Math.min(end, view.to)) - left, ...band(row)};
      // A hairline parts neighbours that are wide enough to spare it.
      pen.fillRect(left, box.top, box.width > 4 ? box.width - 1 : box.width, box.height);
      return {row, box, slice, colour: group.colour};
    });
  });
}

function describeSlice(spec, {box, colour, slice: [row, start, end, name, place]}) {
  const text = `${spec.names[name]}: ${numberText(end - start)} ${spec.unit}`;
  return {box, title: spec.rows[row], lines: [{colour, text}], footer: spec.names[place]};
}

// Calls `zoom` with the two times that a drag spans. `axes()` gives those last drawn.
function onDrag(frame, axes, zoom) {
  const {canvas} = frame;
  let startPx = null;
  const pointerPx = (event) => clamp(frame.pointerPx(event)[0], axes().area.left, axes().area.right);
  const endsPx = (event) => [startPx, pointerPx(event)].sort((a, b) => a - b);
  canvas.classList.add('zoomable');
  canvas.addEventListener('pointerdown', (event) => {
    if (event.button !== 0) return;
    startPx = pointerPx(event);
    canvas.setPointerCapture(event.pointerId);  // so that the drag may end outside
  });
  canvas.addEventListener('pointermove', (event) => {
    if (startPx === null) return;
    const [left, right] = endsPx(event);
    const {top, bottom} = axes().area;
    frame.mark({left, top, width: right - left, height: bottom - top});
  });
  canvas.addEventListener('pointerup', (event) => {
    if (startPx === null) return;
    const [left, right] = endsPx(event);
    if (right - left > kLeastDragPx) zoom(axes().x.valueAt(left), axes().x.valueAt(right));
  });
  canvas.addEventListener('lostpointercapture', () => (startPx = null));
}

function drawLanes(figure, spec) {
  const rows = spec.rows || [];
  const controls = addElement(figure, 'nav');
  let view;
  let axes;
  const frame = new Frame(figure, kAxesHeightPx + Math.min(30 * rows.length, 500), ({pen}) => {
    axes = rowAxes(frame, rows, {axis: {title: spec.axis}, values: [view.from, view.to]});
    const pieces = paintSlices(pen, frame.shown(spec.groups), view, axes);
    return (xPx, yPx) => {
      const row = axes.rowAt(yPx);
      const piece = nearestBox(pieces.filter((each) => each.row === row), xPx);
      return piece && describeSlice(spec, piece);
    };
  });
  const show = (chosen, pressed) => {
    view = chosen;
    for (const button of controls.children) button.setAttribute('aria-pressed', button === pressed);
    frame.setLegend(spec.groups.filter((group) => slicesIn(group, view).length > 0));
    frame.draw();
  };
  for (const each of spec.views) {
    const button = addElement(controls, 'button', '', each.name);
    button.onclick = () => show(each, button);
  }
  controls.append('Drag across the chart to zoom in.');
  onDrag(frame, () => axes, (from, to) => (to - from > kNarrowestWindow * to ? show({from, to}) : frame.unmark()));
  show(spec.views[0], controls.firstChild);
}
