// Step lines and points on two axes, laid out in percentages so that CSS does the resizing and the theme.
// Plotly would hold up the page and its keyboard for over a second, and its points cannot take the focus.

const TICK_WORDS = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 4 });

/** About five round ticks, the first and last of which enclose the values. */
function linearTicks(low, high, smallestStep = 0) {
  const rough = Math.max((high - low || Math.abs(high) || 1) / 5, smallestStep);
  const magnitude = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].find((factor) => factor * magnitude >= rough * 0.85) * magnitude;
  const first = Math.floor(low / step + 1e-9);
  const last = Math.max(Math.ceil(high / step - 1e-9), first + 1);
  return Array.from({ length: last - first + 1 }, (_, n) => (first + n) * step);
}

/** An axis has a `title`, and may ask for `fromZero`, `log`, a `smallestStep` or a `prefix` to its ticks. */
function scale(axis, values) {
  const warp = axis.log ? Math.log10 : (value) => value;
  const [low, high] = [Math.min(...values.map(warp)), Math.max(...values.map(warp))];
  const ticks = linearTicks(axis.fromZero ? 0 : low, high, axis.log ? 1 : axis.smallestStep);
  const at = (value) => (100 * (warp(value) - ticks[0])) / (ticks.at(-1) - ticks[0]);
  const marks = ticks.map((tick) => (axis.log ? 10 ** tick : tick));
  return { at, marks: marks.map((mark) => [at(mark), `${axis.prefix ?? ""}${TICK_WORDS.format(mark)}`]) };
}

function scalesOf({ xAxis, yAxis, lines, points, guide }) {
  const corners = [...lines.flatMap((line) => line.corners), ...points.map((point) => point.corner)];
  const values = (side) => corners.map((corner) => corner[side]);
  const room = 0.02 * Math.abs(guide - values(1)[0]); // A guide that lay on an axis could not be seen.
  const aroundGuide = guide == null ? [] : [guide - room, guide + room];
  return [scale(xAxis, values(0)), scale(yAxis, [...values(1), ...aroundGuide])];
}

function stepPath(corners, across, up) {
  const moves = corners.map(([a, b], n) => [across(a), up(b)].join(n ? "V" : ","));
  return moves.length ? `M${moves.join("H")}` : "";
}

/**
 * A chart has an `xAxis`, a `yAxis`, `lines`, `points`, the `keys` of its legend, and perhaps a dashed `guide`.
 * A line is `{corners, shade}`, a corner `[x, y]`, and a point `{id, corner, href, words, kind, shade}`.
 */
function plot(chart) {
  const { xAxis, yAxis, lines, points, guide } = chart;
  const [x, y] = scalesOf(chart);
  const paths = lines.map(({ corners, shade = "accent" }) =>
    h("path", { d: stepPath(corners, x.at, (value) => 100 - y.at(value)), style: `stroke: var(--${shade})` }),
  );
  const links = points
    .toSorted((a, b) => a.corner[0] - b.corner[0])
    .map(({ id, corner: [a, b], href, words, kind = "", shade }) => {
      const style = `left: ${x.at(a)}%; bottom: ${y.at(b)}%; --key: var(--${shade})`;
      const side = x.at(a) > 50 ? "leftwards" : "";
      return h(`a.dot.${kind}`, { id, href, style, "aria-label": words }, h(`span.tip.${side}`, words));
    });
  const area = h(
    "div.area",
    x.marks.map(([at, words]) => h("span.rule.across", { style: `left: ${at}%` }, h("span", words))),
    y.marks.map(([at, words]) => h("span.rule.up", { style: `bottom: ${at}%` }, h("span", words))),
    guide != null && h("span.rule.guide", { style: `bottom: ${y.at(guide)}%` }),
    h("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" }, paths),
    links,
  );
  return h(
    "div.chart",
    { role: "group", "aria-label": `${yAxis.title} against ${xAxis.title}` },
    h("span.title.up", yAxis.title),
    roving(area, links),
    h("span.title.across", xAxis.title),
  );
}

/** A chart that can be saved, as can its `records`. The files' names start with `owner`. */
function plotCard(owner, title, note, chart) {
  const name = `${owner}-${title.toLowerCase().replaceAll(" ", "-")}`;
  const tools = saveButtons(name, () => plotFigure(title, chart), chart.records);
  return card(title, { note, tools }, plot(chart));
}
