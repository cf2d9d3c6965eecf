/* global clamp */
/* exported Frame, addElement, kFont, nearestBox, refitFrames */
// What every chart has: a canvas that fits its figure, a legend that hides series, and a tooltip.

const kFont = 'system-ui, sans-serif';
const kReachPx = 3;  // so that a sliver can be pointed at
const frameOfCanvas = new WeakMap();

function addElement(parent, tag, className = '', text = '') {
  return parent.appendChild(Object.assign(document.createElement(tag), {className, textContent: text}));
}

// `look` is a class of page.css: a kind of line, a shape, or nothing for a block.
function addSwatch(parent, {colour, look = ''}) {
  addElement(parent, 'span', 'swatch ' + look).style.color = colour;
}

function placeAt(element, box) {
  for (const side of ['left', 'top', 'width', 'height']) element.style[side] = box[side] + 'px';
  element.hidden = false;
}

// Of pieces in one row, the one whose box is under `xPx`, or else nearest to it and within reach.
function nearestBox(pieces, xPx) {
  const missPx = ({box}) => Math.max(box.left - xPx, xPx - box.left - box.width, 0);
  return pieces.filter((piece) => missPx(piece) <= kReachPx).sort((a, b) => missPx(a) - missPx(b))[0];
}

class Frame {
  // `paint(frame)` draws with `frame.pen`, and returns a function that tells what lies at (xPx, yPx):
  // nothing, or {box, title, lines: [{colour, look, text}], footer}.
  constructor(figure, heightPx, paint) {
    Object.assign(this, {heightPx, paint, hiddenEntries: new Set(), describe: () => null});
    this.legend = addElement(figure, 'div', 'legend');
    const stage = addElement(figure, 'div', 'stage');
    this.canvas = addElement(stage, 'canvas');
    this.canvas.style.height = heightPx + 'px';
    this.canvas.setAttribute('role', 'img');
    this.canvas.setAttribute('aria-label', figure.querySelector('figcaption').textContent);
    this.pen = this.canvas.getContext('2d');
    this.outline = addElement(stage, 'div', 'outline');
    this.tooltip = addElement(stage, 'div', 'tooltip');
    this.tooltip.setAttribute('role', 'tooltip');
    this.unmark();
    this.canvas.onpointermove = this.canvas.onpointerdown = (event) => this.point(event);
    // A finger leaves as soon as it is lifted, which is when its owner can read.
    this.canvas.onpointerleave = (event) => event.pointerType === 'touch' || this.unmark();
    frameOfCanvas.set(this.canvas, this);
  }

  // Each entry has a name, a colour and perhaps a look.
  setLegend(entries) {
    this.legend.replaceChildren();
    for (const entry of entries) {
      const button = addElement(this.legend, 'button');
      addSwatch(button, entry);
      button.append(entry.name);
      button.setAttribute('aria-pressed', !this.hiddenEntries.has(entry));
      button.onclick = () => {
        if (!this.hiddenEntries.delete(entry)) this.hiddenEntries.add(entry);
        button.setAttribute('aria-pressed', !this.hiddenEntries.has(entry));
        this.draw();
      };
    }
  }

  shown(entries) {
    return entries.filter((entry) => !this.hiddenEntries.has(entry));
  }

  draw() {
    this.widthPx = this.canvas.clientWidth;
    this.density = window.devicePixelRatio;
    this.unmark();
    if (this.widthPx === 0) return;  // out of sight, as in a notebook's folded cell
    this.canvas.width = Math.round(this.widthPx * this.density);
    this.canvas.height = Math.round(this.heightPx * this.density);
    this.pen.scale(this.density, this.density);
    Object.assign(this.pen, {font: '13px ' + kFont, fillStyle: '#333', textBaseline: 'middle', lineJoin: 'round'});
    this.describe = this.paint(this);
  }

  pointerPx(event) {
    const {left, top} = this.canvas.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  }

  unmark() {
    this.outline.hidden = this.tooltip.hidden = true;
  }

  mark(box) {
    this.tooltip.hidden = true;
    placeAt(this.outline, box);
  }

  point(event) {
    const [xPx, yPx] = this.pointerPx(event);
    const found = this.describe(xPx, yPx);
    if (!found) return this.unmark();
    this.mark(found.box);
    const {tooltip} = this;
    tooltip.replaceChildren();
    addElement(tooltip, 'strong', '', found.title);
    for (const line of found.lines) {
      const row = addElement(tooltip, 'div');
      addSwatch(row, line);
      row.append(line.text);
    }
    if (found.footer) addElement(tooltip, 'div', '', found.footer);
    tooltip.hidden = false;
    const {offsetWidth: widthPx, offsetHeight: heightPx} = tooltip;
    const leftPx = xPx + 16 + widthPx <= this.widthPx ? xPx + 16 : xPx - 16 - widthPx;
    tooltip.style.left = Math.max(0, leftPx) + 'px';
    tooltip.style.top = clamp(yPx + 14, 0, this.heightPx - heightPx) + 'px';
  }
}

function refitFrames() {
  for (const canvas of document.querySelectorAll('canvas')) {
    const frame = frameOfCanvas.get(canvas);
    if (frame && (frame.widthPx !== canvas.clientWidth || frame.density !== window.devicePixelRatio)) frame.draw();
  }
}
