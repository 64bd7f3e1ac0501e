// How the search went: the best score as it grew, and the frontier of score and tokens.

const EVALUATIONS_AXIS = {
  title: "Candidates evaluated",
  field: "evaluations",
  fromZero: true,
  smallestStep: 1,
};

/** Dollars, unless the model is free or has no known price: a chart of nothing would only mislead. */
function costAxis(lasts) {
  if (lasts.every((last) => last.usd)) return { title: "Dollars", field: "usd", fromZero: true, prefix: "$" };
  const why = lasts.some((last) => last.usd === null) ? "the price is unknown" : "the model is free";
  return { title: `Tokens (${why})`, field: "tokens", fromZero: true };
}

function scoreAxis(sweep) {
  return { title: `${scoreTitle(sweep, "Search score")}${sweep.sign < 0 ? ", lower is better" : ""}` };
}

/** What the search tries to improve: the score, or with `goal=cheaper` the saving. */
function progressFigure(sweep) {
  if (sweep.margin === null) return { name: "score", axis: scoreAxis(sweep) };
  return { name: "saving", axis: { title: "Share of the cost saved" } };
}

function bestSoFar(progress, { field }) {
  return progress.filter((step) => step.best !== null).map((step) => [step[field], step.best]);
}

function progressRecords(sweep) {
  const { name } = progressFigure(sweep);
  return sweep.progress.map(({ id, evaluations, usd, tokens, achieved, best }) => ({
    candidate: id,
    evaluations,
    usd_so_far: usd,
    tokens_so_far: tokens,
    [name]: achieved,
    [`best_${name}`]: best,
  }));
}

function candidateKeys(sweep) {
  return {
    best: { words: sweep.winner ? "winner" : "leader", kind: "best", shade: "good" },
    baseline: { words: "baseline", kind: "baseline", shade: "warn" },
    other: { words: "other candidates", shade: "accent-faded" },
  };
}

function candidatePoint(sweep, chart, id, corner) {
  const { score, stderr, tokens_per_item } = sweep.byId.get(id);
  const role = id === sweep.best ? "best" : id === sweep.baseline ? "baseline" : "other";
  return {
    ...candidateKeys(sweep)[role],
    id: `${chart}-${id}`,
    corner,
    href: sweep.link("candidate", { id }),
    words: `${id}\n${decimal(score)} ± ${decimal(stderr)}, ${whole(tokens_per_item)} tokens per item`,
  };
}

/** The keys of the kinds of point that a chart has. */
function keysOf(sweep, points) {
  return Object.values(candidateKeys(sweep)).filter((key) => points.some((point) => point.kind === key.kind));
}

function progressChart(sweep, xAxis) {
  const points = sweep.progress
    .filter((step) => step.achieved !== null)
    .map((step) => candidatePoint(sweep, xAxis.field, step.id, [step[xAxis.field], step.achieved]));
  return {
    xAxis,
    yAxis: progressFigure(sweep).axis,
    lines: [{ corners: bestSoFar(sweep.progress, xAxis) }],
    points,
    keys: keysOf(sweep, points),
    records: () => progressRecords(sweep),
  };
}

function frontierChart(sweep) {
  const scored = sweep.candidates.filter((candidate) => candidate.status === "scored");
  const inDollars = sweep.cost_unit === "usd";
  const cost = (candidate) => (inDollars ? 1000 * candidate.usd_per_item : candidate.tokens_per_item);
  const costs = scored.map(cost);
  const log = Math.min(...costs) > 0 && Math.max(...costs) > 30 * Math.min(...costs);
  const edge = sweep.frontier.map((id) => sweep.byId.get(id)).reverse();
  const points = scored.map(({ id, score }, n) => candidatePoint(sweep, "frontier", id, [costs[n], score]));
  const baseline = sweep.margin !== null && sweep.byId.get(sweep.baseline);
  const marginKey = { words: "the baseline's score less the margin", kind: "guide", shade: "muted" };
  const record = ({ id, score, stderr, tokens_per_item, usd_per_item }) => ({
    candidate: id,
    score,
    stderr,
    heldout_score: sweep.result?.heldout[id]?.score,
    tokens_per_item,
    usd_per_item,
    on_frontier: sweep.frontier.includes(id),
  });
  return {
    xAxis: {
      title: `${inDollars ? "Dollars per 1,000 items" : "Tokens per item"}${log ? ", log scale" : ""}`,
      log,
    },
    yAxis: scoreAxis(sweep),
    lines: [{ corners: edge.map((candidate) => [cost(candidate), candidate.score]) }],
    points,
    guide: baseline ? baseline.score - sweep.sign * sweep.margin : null,
    keys: [...keysOf(sweep, points), ...(baseline ? [marginKey] : [])],
    records: () => scored.map(record),
  };
}

function chartCards(sweep) {
  if (!sweep.progress.some((step) => step.best !== null)) return null;
  const { name } = progressFigure(sweep);
  const { best, baseline } = candidateKeys(sweep);
  const saves = sweep.margin !== null;
  const direction = saves ? "Within the margin" : sweep.sign < 0 ? "Lower is better" : "Higher is better";
  const legend = [direction, legendKey(best), legendKey(baseline)];
  const byCost = progressChart(sweep, costAxis([sweep.progress.at(-1)]));
  const edge = saves ? "The dashed line is the margin" : "None on the line is beaten on both counts";
  return h(
    "div.columns.three",
    plotCard(sweep.name, `Best ${name} by evaluations`, legend, progressChart(sweep, EVALUATIONS_AXIS)),
    plotCard(sweep.name, `Best ${name} by cost`, "Proposing and scoring, added up", byCost),
    plotCard(sweep.name, "Frontier", edge, frontierChart(sweep)),
  );
}
