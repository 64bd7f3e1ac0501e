// How a candidate is named and marked, and whom it is measured against, the same in every view.

const STATUS_TONES = { invalid: "bad", flagged: "bad", stopped: "warn", incomplete: "warn" };
/** How an item went, by its letter in the documents. */
const MARKS = {
  r: { words: "right", shade: "good" },
  w: { words: "wrong", shade: "bad" },
  c: { words: "crashed", shade: "warn" },
  "-": { words: "no score", shade: "plain" },
};

function numberOf(id) {
  return Number(id.split("-")[0]);
}

function nameOf(id) {
  return id.slice(id.indexOf("-") + 1);
}

function candidateLink(sweep, id, attributes = {}) {
  const href = sweep.link("candidate", { id });
  return h("a.candidate", { href, title: id, ...attributes }, h("span.number", numberOf(id)), nameOf(id));
}

function roleChips(sweep, id) {
  return [
    id === sweep.winner && h("span.chip.good", "winner"),
    id === sweep.baseline && h("span.chip.plain", "baseline"),
    sweep.frontier.includes(id) && h("span.chip.accent", "frontier"),
  ];
}

function statusChip(sweep, { status, reason }) {
  // A transfer never runs the search items, so nothing is missing.
  if (sweep.command === "transfer" && status === "incomplete") return null;
  return status !== "scored" && h(`span.chip.${STATUS_TONES[status] ?? "plain"}`, { title: reason }, status);
}

/** The first parent that has scores, or else the baseline. */
function rivalOf(sweep, id, scores) {
  const rivals = [...(sweep.byId.get(id)?.parents ?? []), sweep.baseline];
  return rivals.find((rival) => rival !== id && scores[rival]);
}

/** 1 where ours is the better score, -1 where theirs is, and 0 for a tie or a gap. */
function change(sweep, ours, theirs) {
  return ours == null || theirs == null ? 0 : Math.sign(sweep.item_sign * (ours - theirs));
}

function markChip(mark) {
  return h(`span.chip.${MARKS[mark].shade}`, MARKS[mark].words);
}

function splitsOf(sweep) {
  return sweep.command === "transfer" ? ["heldout"] : Object.keys(sweep.sizes);
}

/** `Search score`, with the metric's name unless that is the mean. */
function scoreTitle(sweep, words) {
  return sweep.metric === "mean" ? words : `${words} (${sweep.metric})`;
}

function itemName(sweep, item) {
  return sweep.tasks.length > 1 ? `${item.task}/${item.id}` : item.id;
}

/** The shared copy of a transfer has no traces to add up a candidate's totals from. */
function hasTotals(sweep) {
  return !sweep.lacks || sweep.split === "search";
}

/** The number of a candidate's items that crashed, as a link to the list of them. */
function crashedLink(sweep, { id, failed }) {
  if (!failed || sweep.lacks) return whole(failed);
  return h("a", { href: sweep.link("items", { id, show: "crashed" }), title: "List them" }, whole(failed));
}
