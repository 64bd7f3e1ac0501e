// The top of the overview: what the sweep found, how sure that is, and what it cost.

const VERDICTS = {
  better: ["good", "Better"],
  cheaper: ["good", "Cheaper"],
  worse: ["bad", "Worse"],
  "no evidence": ["plain", "No evidence"],
};

function verdictChip(result) {
  const [shade, words] = result ? VERDICTS[result.verdict] : ["warn", "No verdict yet"];
  return h(`span.chip.${shade}`, words, result?.exploratory && " (exploratory)");
}

/** `setting` is what sets the sweep apart in its grid. */
function sweepHeading(sweep, { seed, ...setting } = {}) {
  const [done, planned] = sweep.iterations;
  const facts = [
    ["Task", sweep.tasks.join(", ")],
    ["Metric", `${sweep.metric}${sweep.sign < 0 ? ", lower is better" : ""}`],
    sweep.margin !== null && ["Goal", `cheaper, with a margin of ${sweep.margin}`],
    ["Model", sweep.model],
    sweep.command === "run" && ["Proposer", sweep.proposer],
    sweep.command === "run" && ["Iterations", `${done} of ${planned}`],
    Object.keys(setting).length > 0 && ["In the grid", settingWords(setting)],
    ["Seed", sweep.seed],
    ["Started", sweep.created.slice(0, 10)],
    sweep.result?.ended_by && ["Ended by", sweep.result.ended_by],
  ].filter(Boolean);
  const list = facts.map(([name, value]) => h("div", h("dt", name), h("dd", withCode(String(value)))));
  return h("div.heading", h("h1", sweep.name), h("dl.facts", list));
}

function verdictCard(sweep) {
  const { result } = sweep;
  const remarks = [
    ...(result?.parser_gain ? [["Parser's gain", withCode(result.parser_gain.finding)]] : []),
    ...(result?.controls ?? []).map((control) => [`Control: ${control.name}`, withCode(control.finding)]),
    ...(result?.worse_slices ?? []).map((slice) => ["Clearly worse", worseSlice(sweep, slice)]),
    ...(result?.notes ?? []).map((note) => ["Note", withCode(note)]),
  ];
  return h(
    "section.card",
    { id: "verdict" },
    h("div.finding", result ? finding(result) : standing(sweep)),
    h("dl.tiles", scoreTiles(sweep), costTiles(sweep)),
    taskTable(sweep, [sweep.best, sweep.baseline]),
    remarks.length > 0 &&
      h(
        "dl.remarks",
        remarks.map(([name, text]) => h("div", h("dt", name), h("dd", text))),
      ),
  );
}

function worseSlice(sweep, { column, value, items, score, against_score, is_item_mean }) {
  const href = sweep.link("items", {
    split: "heldout",
    id: sweep.winner,
    against: sweep.baseline,
    column,
    value,
  });
  const measure = is_item_mean ? "the items' mean score" : "the score";
  const words = `the ${items} items whose ${column} is ${value}`;
  const change = `${measure} went from ${decimal(against_score)} to ${decimal(score)}`;
  return ["On ", sweep.lacks ? words : h("a", { href }, words), `, ${change}.`];
}

/** With several tasks, the score of some candidates on each, split by split. */
function taskTable(sweep, ids) {
  const known = [...new Set(ids)].filter((id) => sweep.byId.has(id));
  const sources = [
    ["held-out", (id) => sweep.result?.heldout[id]],
    ["search", (id) => sweep.byId.get(id)],
  ];
  const rows = sources.flatMap(([split, figuresOf]) =>
    known
      .filter((id) => figuresOf(id)?.score != null)
      .map((id) => {
        const scores = sweep.tasks.map((task) => decimal(figuresOf(id).task_scores[task]));
        return [candidateLink(sweep, id), split, ...scores];
      }),
  );
  if (sweep.tasks.length < 2 || !rows.length) return null;
  return h("div", { id: "tasks" }, figureTable(["Score by task", "Split", ...sweep.tasks], rows, 2));
}

function finding(result) {
  const words = h("div", h("h2", verdictChip(result)), h("p", withCode(result.summary)));
  if (!result.interval) return words;
  const gain = h(
    "div.gain",
    h("span.note", `Gain on ${whole(result.items)} ${SPLIT_NAMES[result.split]} items${inGroups(result)}`),
    h("strong", signed(result.gain)),
    intervalBar(result.gain, result.interval, result.interval, result.margin ?? 0),
    h("span.note", intervalWords(result.interval)),
    result.saving && h("span.note", "The dashed line is the loss that the margin allows"),
  );
  return [words, h("div.gains", result.saving && savingFigure(result.saving), gain)];
}

function savingFigure({ unit, share, interval, winner, baseline }) {
  const cost = unit === "usd" ? dollars : (tokens) => `${whole(tokens)} tokens`;
  return h(
    "div.gain",
    { id: "saving" },
    h("span.note", `Saving per item, from ${cost(baseline)} to ${cost(winner)}`),
    h("strong", percent(share)),
    intervalBar(share, interval),
    h("span.note", `95% interval ${interval.map(percent).join(" to ")}`),
  );
}

function standing(sweep) {
  const scored = sweep.candidates.filter((candidate) => candidate.status === "scored").length;
  const caveat =
    sweep.command === "evaluate"
      ? "An evaluation scores harnesses on the search items only, and ends without a verdict."
      : "Search scores flatter the leader, so nothing is proved until the held-out items are opened.";
  const chip = sweep.command === "evaluate" ? h("span.chip.plain", "Evaluation") : verdictChip(null);
  const count = `Scored: ${scored} of ${counted(sweep.candidates.length, "candidate")}. ${caveat}`;
  const stopped =
    sweep.state === "stopped" && !sweep.lacks && "It has stopped. `meta-harness resume` continues it.";
  return h(
    "div",
    h("h2", chip),
    h("p", sweep.command === "transfer" ? "The held-out items are not all scored yet." : count),
    stopped && h("p", withCode(stopped)),
  );
}

function scoreTiles(sweep) {
  const roles = [
    [sweep.winner ? "Winner" : "Leader", sweep.best],
    ["Baseline", sweep.baseline],
  ];
  return roles
    .filter(([, id]) => sweep.byId.has(id))
    .map(([role, id]) => {
      const held = sweep.result?.heldout[id];
      const score = (held ?? sweep.byId.get(id)).score;
      return tile(`${role}, ${held ? "held-out" : "search"}`, decimal(score), candidateLink(sweep, id));
    });
}

/** Cost counts answered calls only, so it never falls. What a lost call may have cost has its own tile. */
function costTiles(sweep) {
  const waiting = [tile("Cost", "…"), tile("Model calls", "…")];
  const draw = async () => {
    const spent = await sweep.load("spent").catch(() => null);
    if (!spent) return;
    const { answered, cut_off } = spent;
    const total = totalSpend(answered);
    const byRole = [...Map.groupBy(answered, (share) => share.role)];
    const shares = byRole.map(([role, own]) => `${role} ${price(totalSpend(own))}`).join(" · ");
    const cost = sweep.lacks ? shares : h("a", { href: sweep.link("timeline") }, shares);
    const charged = `charged at the ceiling, which makes ${price(totalSpend([total, cut_off]))} in all`;
    waiting[0].replaceWith(tile("Cost", price(total), cost));
    if (cut_off.calls)
      waiting[1].before(
        tile("Cut off", price(cut_off), `${counted(cut_off.calls, "call")} with no reply, ${charged}`),
      );
    waiting[1].replaceWith(tile("Model calls", whole(total.calls), `${whole(total.tokens)} tokens`));
  };
  whenShown(draw);
  return waiting;
}
