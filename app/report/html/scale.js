/* exported Scale, clamp, numberText */
// Where on an axis a value lies, and which values get a tick.

const kLargest = 1e300;   // so that the width of a range cannot overflow
const kZeroStripPx = 24;  // a logarithmic axis keeps this much of its start for zeros, if there are any

const clamp = (value, low, high) => Math.max(low, Math.min(value, high));
const exponentOf = (value) => Math.floor(Math.log10(value) + 1e-9);
const wholeNumbers = (first, last) => Array.from({length: last - first + 1}, (_, index) => first + index);

function numberText(value, digits = 4) {
  const size = Math.abs(value);
  if (size === 0) return '0';
  if (size >= 1e9 || size < 1e-4) return value.toExponential(digits - 1).replace(/\.?0*e\+?/, 'e');
  return value.toLocaleString('en-US', {maximumSignificantDigits: Math.max(digits, exponentOf(size) + 1)});
}

// The least of 1, 2 or 5 times a power of ten that is at least `least`.
function roundStep(least) {
  const power = 10 ** exponentOf(least);
  return power * [1, 2, 5, 10].find((factor) => factor * power >= least * (1 - 1e-9));
}

function evenTicks(low, high, step) {
  const decimals = clamp(-exponentOf(step), 0, 20);
  const size = Math.max(-low, high);
  const isPlain = size < 1e9 && size >= 1e-4;
  return wholeNumbers(Math.ceil(low / step - 1e-6), Math.floor(high / step + 1e-6)).map((count) => {
    const value = count * step;
    const text = isPlain && count !== 0 ?
        value.toLocaleString('en-US', {minimumFractionDigits: decimals, maximumFractionDigits: decimals}) :
        numberText(value, 14);
    return {value, text};
  });
}

function logarithmicTicks(low, high, most) {
  const decades = Math.log10(high) - Math.log10(low);
  if (decades < 0.8) return evenTicks(low, high, roundStep((high - low) / most));
  const factors = 2.2 * decades <= most || decades < 2 ? [1, 2, 5] : [1];
  const stride = Math.max(1, roundStep(decades / (1.3 * most)));
  return wholeNumbers(exponentOf(low), exponentOf(high))
      .filter((exponent) => factors.length > 1 || exponent % stride === 0)
      .flatMap((exponent) => factors.map((factor) => Number(`${factor}e${exponent}`)))
      .filter((value) => value >= low * (1 - 1e-9) && value <= high * (1 + 1e-9))
      .map((value) => ({value, text: numberText(value)}));
}

// The least and the greatest. If they are as good as equal, `around` gives a range for that one value.
function rangeOf(values, around) {
  if (values.length === 0) return [0, 1];
  const low = values.reduce((a, b) => Math.min(a, b));
  const high = values.reduce((a, b) => Math.max(a, b));
  return high - low > Math.max(Math.abs(high) * 1e-11, 1 / kLargest) ? [low, high] : around(high);
}

class Scale {
  // `axis` is {title, scale}. `margin` is the share of the range to leave free at each end; with one, a linear axis
  // also ends on ticks. Ticks are about `pitchPx` apart, or more.
  constructor(axis, values, {fromPx, toPx, pitchPx, margin = 0}) {
    Object.assign(this, {title: axis.title, fromPx, toPx});
    const finite = values.filter(Number.isFinite).map((value) => clamp(value, -kLargest, kLargest));
    const mostTicks = Math.max(2, Math.abs(toPx - fromPx) / pitchPx);
    this.isLogarithmic =
        axis.scale === 'logarithmic' && finite.some((value) => value > 0) && finite.every((value) => value >= 0);
    if (this.isLogarithmic) {
      this.fitLogarithmic(finite, margin, mostTicks);
    } else {
      this.fitLinear(axis.scale, finite, margin, mostTicks);
    }
  }

  fitLinear(kind, values, margin, mostTicks) {
    const leastStep = kind === 'whole_numbers' ? 1 : 0;
    const held = leastStep ? [...values.map(Math.floor), ...values.map(Math.ceil)] : values;
    const [least, greatest] = rangeOf(kind === 'from_zero' ? [0, ...held] : held, (value) => {
      const halfWidth = Math.max(leastStep, Math.abs(value) / 20);
      return Math.abs(value) < 1e3 / kLargest ? [0, 1] : [value - halfWidth, value + halfWidth];
    });
    const room = margin * (greatest - least);
    // A margin must not suggest a sign that no value has.
    this.low = least >= 0 ? Math.max(0, least - room) : least - room;
    this.high = greatest + (kind === 'from_zero' ? 0 : room);
    const step = Math.max(leastStep, roundStep((this.high - this.low) / mostTicks));
    if (margin > 0) {
      this.low = step * Math.floor(this.low / step + 1e-6);
      this.high = step * Math.ceil(this.high / step - 1e-6);
    }
    this.ticks = evenTicks(this.low, this.high, step);
  }

  fitLogarithmic(values, margin, mostTicks) {
    const exponents = values.filter((value) => value > 0).map((value) => this.measure(value));
    const [least, greatest] = rangeOf(exponents, (exponent) => [exponent - 0.3, exponent + 0.3]);
    const room = margin * (greatest - least);
    this.low = Math.max(least - room, -302);
    this.high = Math.min(greatest + room, 302);
    this.ticks = logarithmicTicks(10 ** this.low, 10 ** this.high, mostTicks);
    if (exponents.length === values.length) return;
    this.zeroPx = this.fromPx;
    this.fromPx += Math.sign(this.toPx - this.fromPx) * kZeroStripPx;
    this.ticks.unshift({value: 0, text: '0'});
  }

  // In the units of `low` and `high`.
  measure(value) {
    return this.isLogarithmic ? Math.log10(clamp(value, 1 / kLargest, kLargest)) : clamp(value, -kLargest, kLargest);
  }

  px(value) {
    if (this.isLogarithmic && value === 0) return this.zeroPx;
    return this.fromPx + (this.measure(value) - this.low) / (this.high - this.low) * (this.toPx - this.fromPx);
  }

  valueAt(px) {
    const measure = this.low + (px - this.fromPx) / (this.toPx - this.fromPx) * (this.high - this.low);
    return this.isLogarithmic ? 10 ** measure : measure;
  }
}
