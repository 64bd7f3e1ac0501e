// How the search went: the best score as it grew, and the frontier of score and tokens.

const SCORE_AXIS = { title: "Search score" };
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

function bestSoFar(progress, { field }) {
  return progress.filter((step) => step.best !== null).map((step) => [step[field], step.best]);
}

function candidatePoint(sweep, chart, id, x) {
  const { score, stderr, tokens_per_item } = sweep.byId.get(id);
  return {
    id: `${chart}-${id}`,
    corner: [x, score],
    href: sweep.link("candidate", { id }),
    words: `${id}\n${decimal(score)} ± ${decimal(stderr)}, ${whole(tokens_per_item)} tokens per item`,
    kind: id === sweep.best ? "best" : id === sweep.baseline ? "baseline" : "",
  };
}

function progressChart(sweep, axis) {
  const scored = sweep.progress.filter((step) => step.score !== null);
  const points = scored.map((step) => candidatePoint(sweep, axis.field, step.id, step[axis.field]));
  return plot(axis, SCORE_AXIS, [{ corners: bestSoFar(sweep.progress, axis) }], points);
}

function frontierChart(sweep) {
  const scored = sweep.candidates.filter((candidate) => candidate.status === "scored");
  const inDollars = sweep.cost_unit === "usd";
  const cost = (candidate) => (inDollars ? 1000 * candidate.usd_per_item : candidate.tokens_per_item);
  const costs = scored.map(cost);
  const log = Math.min(...costs) > 0 && Math.max(...costs) > 30 * Math.min(...costs);
  const edge = sweep.frontier.map((id) => sweep.byId.get(id)).reverse();
  const line = { corners: edge.map((candidate) => [cost(candidate), candidate.score]) };
  const points = scored.map(({ id }, n) => candidatePoint(sweep, "frontier", id, costs[n]));
  return plot({ title: inDollars ? "Dollars per 1,000 items" : "Tokens per item", log }, SCORE_AXIS, [line], points);
}

function chartCards(sweep) {
  if (!sweep.leader) return null;
  const cost = costAxis([sweep.progress.at(-1)]);
  const key = [h("span.key.best", sweep.winner ? "winner" : "leader"), h("span.key.baseline", "baseline")];
  const direction = sweep.sign < 0 ? "Lower is better" : "Higher is better";
  return h(
    "div.columns.three",
    card("Best score by evaluations", { note: [direction, key] }, progressChart(sweep, EVALUATIONS_AXIS)),
    card("Best score by cost", { note: "Proposing and scoring, added up" }, progressChart(sweep, cost)),
    card("Frontier", { note: "None on the line is beaten on both counts" }, frontierChart(sweep)),
  );
}
