/* global drawPlot, drawBars, drawLanes, drawTopology, refitFrames */

const kRefreshMs = 3000;

function drawFigures() {
  const painters = {plot: drawPlot, bars: drawBars, lanes: drawLanes, topology: drawTopology};
  for (const figure of document.querySelectorAll('figure')) {
    if (figure.querySelector('canvas, svg')) continue;  // kept by a refresh
    const spec = JSON.parse(figure.querySelector('script').textContent);
    painters[spec.kind](figure, spec);
  }
}

// Swaps the content in place, so that the reader keeps their place, and the last of it once the run has ended.
async function refresh() {
  const main = document.querySelector('main');
  try {
    const text = await (await fetch('/')).text();
    const fresh = new DOMParser().parseFromString(text, 'text/html').querySelector('main');
    const kept = Array.from(main.querySelectorAll('figure'));
    const position = window.scrollY;
    const known = (figure) =>
        kept.find((old) => old.querySelector('script').text === figure.querySelector('script').text);
    for (const figure of fresh.querySelectorAll('figure')) {
      const same = known(figure);
      if (same) figure.replaceWith(kept.splice(kept.indexOf(same), 1)[0]);
    }
    main.replaceWith(fresh);
    drawFigures();
    window.scrollTo(0, position);
    setTimeout(refresh, kRefreshMs);
  } catch (error) {
    main.querySelector('header p').append(' (the run no longer answers; this is its last state)');
  }
}

// Moving to another screen changes the density of pixels, and no size.
function refitOnNewDensity() {
  refitFrames();
  matchMedia(`(resolution: ${window.devicePixelRatio}dppx)`).addEventListener('change', refitOnNewDensity, {
    once: true
  });
}

drawFigures();
refitOnNewDensity();
new ResizeObserver(refitFrames).observe(document.body);
if ('live' in document.querySelector('main').dataset) setTimeout(refresh, kRefreshMs);
