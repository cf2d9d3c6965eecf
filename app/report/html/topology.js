/* exported drawTopology */
// A node's cards in a row, with their card links above, and PCIe and the network in bands below.

const kMargin = 110;
const kLeastPitch = 56;

function addShape(parent, tag, attributes, text) {
  const shape = parent.appendChild(document.createElementNS('http://www.w3.org/2000/svg', tag));
  for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, value);
  if (text !== undefined) shape.textContent = text;
  return shape;
}

function loadText(load) {
  if (load === 0) return 'idle';
  return load < 0.001 ? '<0.1%' : (100 * load).toFixed(load < 0.1 ? 1 : 0) + '%';
}

class Diagram {
  constructor(figure, spec) {
    this.spec = spec;
    this.svg = addShape(figure, 'svg', {role: 'img', 'aria-label': figure.querySelector('figcaption').textContent});
    this.wires = addShape(this.svg, 'g', {fill: 'none'});
    // As wide as the figure, so that text keeps its size on a narrow page, unless the cards need more.
    this.width = Math.max(figure.clientWidth, kMargin + kLeastPitch * Math.min(Math.max(spec.cards, 11), 18));
    this.pitch = (this.width - kMargin) / spec.cards;
  }

  x(card) {
    return kMargin + (card - this.spec.first + 0.5) * this.pitch;
  }
  linksOf(role) {
    return this.spec.links.filter((link) => link.role === role);
  }
  title(y, text, colour) {
    addShape(this.svg, 'text', {x: 0, y, fill: colour, style: 'text-anchor: start; font-weight: 600'}, text);
  }

  box(from, to, y, text) {
    const [left, right] = [this.x(from) - 0.38 * this.pitch, this.x(to) + 0.38 * this.pitch];
    addShape(this.svg, 'rect', {x: left, y, width: right - left, height: 24, rx: 4, fill: '#fff', stroke: '#555'});
    addShape(this.svg, 'text', {x: (left + right) / 2, y: y + 16}, text);
  }

  wire(link, path, colour, labelX, labelY) {
    const look = link.load > 0 ?
        {stroke: colour, 'stroke-width': 1.5 + 9 * link.load, opacity: link.load < 0.001 ? 0.2 : 1} :
        {stroke: '#aaa', 'stroke-dasharray': '3 4'};
    const cards = link.from === link.to ? `card ${link.from}` :
                                          `cards ${link.from} ${link.role === 'mesh' ? 'and' : 'to'} ${link.to}`;
    addShape(
        addShape(this.wires, 'path', Object.assign({d: path}, look)), 'title', {},
        `${link.name}, ${cards}: ${link.sent} a step, ${loadText(link.load)}`);
    if (labelX !== undefined)
      addShape(this.svg, 'text', {x: labelX, y: labelY, fill: link.load > 0 ? '#1b1b1b' : '#777'}, loadText(link.load));
  }

  drop(link, top, bottom, colour) {
    const x = (this.x(link.from) + this.x(link.to)) / 2;
    this.wire(link, `M${x} ${top}V${bottom}`, colour, x + 24, (top + bottom) / 2 + 4);
  }

  cards(y) {
    const {first, cards} = this.spec;
    const prefix = cards > 8 || first + cards > 1000 ? '' : 'card ';
    for (let card = first; card < first + cards; ++card) this.box(card, card, y, prefix + card);
  }

  span(y, text) {
    this.box(this.spec.first, this.spec.first + this.spec.cards - 1, y, text);
  }

  // Each of these draws one band from `y` down, and returns where it ends.
  meshBand(links, y) {
    const colour = this.spec.colours[0];
    const rise = (link) => Math.min(22, 170 / this.spec.cards) * (link.to - link.from) + 6;
    const base = y + 16 + Math.max(...links.map(rise));
    for (const link of links) {
      const [from, to] = [this.x(link.from), this.x(link.to)];
      const label = link.load >= 0.001 ? [(from + to) / 2, base - rise(link) - 3] : [];
      this.wire(link, `M${from} ${base}A${(to - from) / 2} ${rise(link)} 0 0 1 ${to} ${base}`, colour, ...label);
    }
    this.title(base + 16, links[0].name + ' mesh', colour);
    this.cards(base);
    return base + 50;
  }

  switchBand(links, y, colour, name) {
    for (const link of links) this.drop(link, y + 24, y + 64, colour);
    this.title(y + 16, links[0].name, colour);
    this.cards(y);
    this.span(y + 64, name);
    return y + 114;
  }

  treeBand(links, uplinks, y, colour, middle, top) {
    for (const link of links) this.drop(link, y + 24, y + 64, colour);
    for (const link of uplinks) {
      this.box(link.from, link.to, y + 64, middle);
      this.drop(link, y + 88, y + 128, colour);
    }
    this.title(y + 16, links[0].name, colour);
    this.cards(y);
    this.span(y + 128, top);
    return y + 178;
  }
}

function drawTopology(figure, spec) {
  const diagram = new Diagram(figure, spec);
  const [cardLink, pcie, network] = spec.colours;
  const tiers = (role) => [...new Set(diagram.linksOf(role).map((link) => link.name))].map(
      (name) => diagram.linksOf(role).filter((link) => link.name === name));
  let y = 8;
  for (const links of tiers('mesh')) y = diagram.meshBand(links, y);
  for (const links of tiers('switch')) y = diagram.switchBand(links, y, cardLink, links[0].name + ' switch');
  y = diagram.treeBand(diagram.linksOf('pcie'), diagram.linksOf('uplink'), y, pcie, 'switch', 'host');
  const [ports, leaves] = [diagram.linksOf('network'), diagram.linksOf('leaf')];
  if (leaves.length > 0) {
    y = diagram.treeBand(ports, leaves, y, network, 'leaf switch', 'the other leaves');
  } else if (ports.length > 0) {
    y = diagram.switchBand(ports, y, network, 'network, to the other nodes');
  }
  diagram.svg.setAttribute('viewBox', `0 0 ${diagram.width} ${y - 20}`);
}
