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

function sweepHeading(sweep) {
  const [done, planned] = sweep.iterations;
  const facts = [
    ["Task", sweep.tasks.join(", ")],
    ["Model", sweep.model],
    sweep.command === "run" && ["Proposer", sweep.proposer],
    sweep.command === "run" && ["Iterations", `${done} of ${planned}`],
    ["Started", sweep.created.slice(0, 10)],
    sweep.result?.ended_by && ["Ended by", sweep.result.ended_by],
  ].filter(Boolean);
  const list = facts.map(([name, value]) => h("div", h("dt", name), h("dd", value)));
  return h("div.heading", h("h1", sweep.name), h("dl.facts", list));
}

function verdictCard(sweep) {
  const { result } = sweep;
  const remarks = [
    ...(result?.parser_gain ? [["Parser's gain", result.parser_gain.finding]] : []),
    ...(result?.controls ?? []).map((control) => [`Control: ${control.name}`, control.finding]),
    ...(result?.worse_slices ?? []).map((slice) => [
      "Clearly worse",
      `On the ${slice.items} items whose ${slice.column} is ${slice.value}, the score went from ${slice.against_score.toFixed(3)} to ${slice.score.toFixed(3)}.`,
    ]),
    ...(result?.notes ?? []).map((note) => ["Note", note]),
  ];
  return h(
    "section.card",
    { id: "verdict" },
    h("div.finding", result ? finding(result) : standing(sweep)),
    h("dl.tiles", scoreTiles(sweep), savingTile(result), costTiles(sweep)),
    remarks.length > 0 &&
      h(
        "dl.remarks",
        remarks.map(([name, text]) => h("div", h("dt", name), h("dd", text))),
      ),
  );
}

function finding(result) {
  const words = h("div", h("h2", verdictChip(result)), h("p", result.summary));
  if (!result.interval) return words;
  const gain = h(
    "div.gain",
    h("span.note", `Gain on ${whole(result.items)} ${SPLIT_NAMES[result.split]} items${inGroups(result)}`),
    h("strong", signed(result.gain)),
    intervalBar(result.gain, result.interval, result.interval, result.margin ?? 0),
    h("span.note", intervalWords(result.interval)),
    result.saving && h("span.note", "The dashed line is the loss that the margin allows"),
  );
  return [words, gain];
}

function standing(sweep) {
  const scored = sweep.candidates.filter((candidate) => candidate.status === "scored").length;
  const caveat =
    sweep.command === "evaluate"
      ? "An evaluation scores harnesses on the search items only, and ends without a verdict."
      : "Search scores flatter the leader, so nothing is proved until the held-out items are opened.";
  const chip = sweep.command === "evaluate" ? h("span.chip.plain", "Evaluation") : verdictChip(null);
  return h(
    "div",
    h("h2", chip),
    h("p", `Scored: ${scored} of ${counted(sweep.candidates.length, "candidate")}. ${caveat}`),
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

function savingTile(result) {
  if (!result?.saving) return null;
  const { share, interval } = result.saving;
  return tile("Saving per item", percent(share), `95% interval ${interval.map(percent).join(" to ")}`);
}

function costTiles(sweep) {
  const waiting = [tile("Cost", "…"), tile("Model calls", "…")];
  const draw = async () => {
    const spent = await sweep.load("spent").catch(() => null);
    if (!spent) return;
    const total = totalSpend(spent);
    const shares = Object.entries(spent).map(([role, spend]) => `${role} ${price(spend)}`);
    waiting[0].replaceWith(tile("Cost", price(total), shares.join(" · ")));
    waiting[1].replaceWith(tile("Model calls", whole(total.calls), `${whole(total.tokens)} tokens`));
  };
  whenShown(draw);
  return waiting;
}
