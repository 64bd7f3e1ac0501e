// Charts as SVG files that stand alone: on white, with their own axes and legend, whatever the page's theme.

const PAPER = { width: 560, margin: 16, plotHeight: 280, line: 18, letter: 6.6, longestLabel: 48 };
const inks = {};

function ink(shade) {
  return (inks[shade] ??= colour(shade, "light"));
}

function svgText(x, y, words, attributes = {}) {
  return h("text", { x, y, fill: ink("text"), ...attributes }, words);
}

function svgLine(x1, y1, x2, y2, shade, attributes = {}) {
  return h("line", { x1, y1, x2, y2, stroke: ink(shade), ...attributes });
}

/** The shapes differ as well as the colours, for print in black and white. */
function svgMarker(x, y, { kind, shade }) {
  const paint = { fill: ink(shade), stroke: "white", "stroke-width": 0.75 };
  if (kind === "best") return h("path", { d: `M${x},${y - 7} l7,7 l-7,7 l-7,-7 z`, ...paint });
  if (kind === "baseline") return h("rect", { x: x - 5, y: y - 5, width: 10, height: 10, ...paint });
  if (kind === "guide") return svgLine(x - 6, y, x + 6, y, shade, { "stroke-dasharray": "4 3" });
  return h("circle", { cx: x, cy: y, r: 3.5, ...paint });
}

/** Lays out keys of `{words, kind, shade}` in as many lines as they need. */
function svgLegend(keys, width) {
  let [x, y] = [PAPER.margin, PAPER.margin + 6];
  const parts = keys.map((key) => {
    const length = 34 + PAPER.letter * key.words.length;
    if (x > PAPER.margin && x + length > width) [x, y] = [PAPER.margin, y + PAPER.line];
    const drawn = [svgMarker(x + 6, y, key), svgText(x + 18, y + 4, key.words)];
    x += length;
    return drawn;
  });
  return { parts, bottom: keys.length ? y + PAPER.line + 4 : PAPER.margin };
}

/** The horizontal axis under `box`, with a faint rule at each tick. */
function svgAxisAcross(box, { marks }, title) {
  const ticks = marks.map(([share, words]) => {
    const x = box.left + (share / 100) * (box.right - box.left);
    return [
      svgLine(x, box.top, x, box.bottom, "line"),
      svgLine(x, box.bottom, x, box.bottom + 4, "text"),
      svgText(x, box.bottom + 18, words, { "text-anchor": "middle" }),
    ];
  });
  const name = svgText((box.left + box.right) / 2, box.bottom + 38, title, { "text-anchor": "middle" });
  return [ticks, svgLine(box.left, box.bottom, box.right, box.bottom, "text"), name];
}

function svgAxisUp(box, { marks }, title) {
  const ticks = marks.map(([share, words]) => {
    const y = box.bottom - (share / 100) * (box.bottom - box.top);
    return [
      share > 0 && svgLine(box.left, y, box.right, y, "line"),
      svgLine(box.left - 4, y, box.left, y, "text"),
      svgText(box.left - 8, y + 4, words, { "text-anchor": "end" }),
    ];
  });
  const transform = `translate(20 ${(box.top + box.bottom) / 2}) rotate(-90)`;
  const name = svgText(0, 0, title, { "text-anchor": "middle", transform });
  return [ticks, svgLine(box.left, box.top, box.left, box.bottom, "text"), name];
}

function svgFile(title, width, box, parts) {
  const height = box.bottom + 50;
  const font = { "font-family": "Helvetica, Arial, sans-serif", "font-size": 12 };
  return h(
    "svg",
    { width, height, viewBox: `0 0 ${width} ${height}`, ...font },
    h("title", title),
    h("rect", { width, height, fill: "white" }),
    parts,
  );
}

/** `chart` is what `plot` takes. */
function plotFigure(title, chart) {
  const [x, y] = scalesOf(chart);
  const legend = svgLegend(chart.keys, PAPER.width);
  const box = {
    left: 76,
    right: PAPER.width - 28,
    top: legend.bottom,
    bottom: legend.bottom + PAPER.plotHeight,
  };
  const across = (value) => Number((box.left + (x.at(value) / 100) * (box.right - box.left)).toFixed(2));
  const up = (value) => Number((box.bottom - (y.at(value) / 100) * PAPER.plotHeight).toFixed(2));
  const lines = chart.lines.map(({ corners, shade = "accent" }) =>
    h("path", { d: stepPath(corners, across, up), fill: "none", stroke: ink(shade), "stroke-width": 1.75 }),
  );
  const points = chart.points
    .toSorted((a, b) => Boolean(a.kind) - Boolean(b.kind))
    .map((point) => svgMarker(across(point.corner[0]), up(point.corner[1]), point));
  const guide =
    chart.guide != null &&
    svgLine(box.left, up(chart.guide), box.right, up(chart.guide), "muted", { "stroke-dasharray": "4 3" });
  const axes = [svgAxisAcross(box, x, chart.xAxis.title), svgAxisUp(box, y, chart.yAxis.title)];
  return svgFile(title, PAPER.width, box, [axes, guide, lines, points, legend.parts]);
}

/** Labelled rows on one axis. A row is `{label, bars, point}`, and a bar `{from, to, shade}`. */
function rowsFigure(title, { axis, rows, keys = [], guide }) {
  const bars = rows.flatMap((row) => row.bars);
  const x = scale(axis, [guide ?? 0, ...bars.flatMap(({ from, to }) => [from, to])]);
  const labels = rows.map(({ label }) => shortened(label, PAPER.longestLabel));
  const left = 2 * PAPER.margin + PAPER.letter * Math.max(...labels.map((label) => visible(label).length));
  const width = left + PAPER.width - 100;
  const legend = svgLegend(keys, width);
  const box = {
    left,
    right: width - 28,
    top: legend.bottom,
    bottom: legend.bottom + PAPER.line * rows.length + 6,
  };
  const across = (value) => box.left + (x.at(value) / 100) * (box.right - box.left);
  const drawn = rows.map(({ bars, point }, n) => {
    const y = box.top + PAPER.line * (n + 0.5);
    const height = point == null ? 11 : 3;
    const bar = ({ from, to, shade }) => {
      const length = Math.max(across(to) - across(from), 1);
      return h("rect", { x: across(from), y: y - height / 2, width: length, height, fill: ink(shade) });
    };
    return [
      svgText(box.left - 10, y + 4, labels[n], { "text-anchor": "end" }),
      bars.map(bar),
      point != null && svgMarker(across(point), y, { shade: "text" }),
    ];
  });
  const dashes = { "stroke-dasharray": "4 3" };
  const rule = guide != null && svgLine(across(guide), box.top, across(guide), box.bottom, "muted", dashes);
  return svgFile(title, width, box, [svgAxisAcross(box, x, axis.title), rule, drawn, legend.parts]);
}
