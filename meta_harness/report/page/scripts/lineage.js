// The lineage graph: a column for each iteration, and a curve from each parent to its child.

// A long sweep drops the names, so that twenty iterations still fit across a screen.
const NODES = {
  named: { width: 240, height: 30, row: 40, gap: 44 },
  compact: { width: 42, height: 36, row: 48, gap: 22 },
};
const COLUMN_HEADS = 26;

function lineagePlaces(candidates, node) {
  const columns = [...Map.groupBy(candidates, (candidate) => candidate.iteration)].sort(([a], [b]) => a - b);
  const places = new Map();
  columns.forEach(([, members], column) => {
    // Following the parents' order keeps the curves from crossing more than they must.
    const pull = (candidate) => places.get(candidate.parents[0])?.y ?? 0;
    members
      .toSorted((a, b) => pull(a) - pull(b))
      .forEach(({ id }, row) =>
        places.set(id, { x: column * (node.width + node.gap), y: COLUMN_HEADS + row * node.row }),
      );
  });
  return { places, iterations: columns.map(([iteration]) => iteration) };
}

function ancestry(sweep, id) {
  const line = new Set([id]);
  for (const member of line) sweep.byId.get(member)?.parents.forEach((parent) => line.add(parent));
  return line;
}

/** A curve that skips columns runs in the gap between two rows, so it never seems to touch a stranger. */
function lineageCurve(from, to, node) {
  const [x1, y1, x2, y2] = [from.x + node.width, from.y + node.height / 2, to.x, to.y + node.height / 2];
  const bend = (xa, ya, xb, yb) => `C${(xa + xb) / 2},${ya} ${(xa + xb) / 2},${yb} ${xb},${yb}`;
  if (x2 - x1 <= node.gap) return `M${x1},${y1} ${bend(x1, y1, x2, y2)}`;
  const lane = y1 + node.row / 2;
  return `M${x1},${y1} ${bend(x1, y1, x1 + node.gap, lane)} H${x2 - node.gap} ${bend(x2 - node.gap, lane, x2, y2)}`;
}

function lineageCard(sweep) {
  if (!sweep.candidates.some((candidate) => candidate.iteration)) return null;
  const named = sweep.iterations[0] < 5;
  const node = named ? NODES.named : NODES.compact;
  const { places, iterations } = lineagePlaces(sweep.candidates, node);
  const line = ancestry(sweep, sweep.best);
  const curves = sweep.candidates.flatMap(({ id, parents }) =>
    parents
      .filter((parent) => places.has(parent))
      .map((parent) => ({ lit: line.has(id), d: lineageCurve(places.get(parent), places.get(id), node) })),
  );
  const links = sweep.candidates.map(({ id, score, status, parents }) =>
    h(
      `a.node.${line.has(id) ? "lit" : ""}.${id === sweep.best ? "best" : ""}.${status === "scored" ? "" : "unranked"}`,
      {
        id: `node-${id}`,
        href: sweep.link("candidate", { id }),
        title: parents.length ? `${id}, from ${parents.join(" and ")}` : id,
        style: `left: ${places.get(id).x}px; top: ${places.get(id).y}px; width: ${node.width}px; height: ${node.height}px`,
      },
      h("span.number", numberOf(id)),
      named && h("span.name", nameOf(id)),
      h("span.score", status === "scored" ? decimal(score) : status),
    ),
  );
  const size = {
    width: iterations.length * (node.width + node.gap) - node.gap,
    height: Math.max(...[...places.values()].map((place) => place.y)) + node.row,
  };
  const graph = h(
    named ? "div.lineage" : "div.lineage.compact",
    { style: `width: ${size.width}px; height: ${size.height}px` },
    h(
      "svg",
      { ...size, "aria-hidden": "true" },
      curves.toSorted((a, b) => a.lit - b.lit).map(({ lit, d }) => h(lit ? "path.lit" : "path", { d })),
    ),
    iterations.map((n, column) =>
      h(
        "span.column",
        { style: `left: ${column * (node.width + node.gap)}px` },
        !n ? "Start" : named ? `Iteration ${n}` : n,
      ),
    ),
    links,
  );
  const note = `A column for each iteration. The ${sweep.winner ? "winner" : "leader"}'s ancestry is in colour`;
  return card("Lineage", { note }, h("div.scroller.padded", { id: "lineage" }, roving(graph, links)));
}
