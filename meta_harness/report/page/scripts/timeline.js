// The timeline: when each proposer and each evaluation ran, and where the time and the dollars went.

const ACTIVITIES = {
  proposer: { words: "Proposing", shade: "definition" },
  search: { words: "Scoring on search", shade: "accent" },
  selection: { words: "Checking leaders and finalists", shade: "warn" },
  heldout: { words: "Scoring on held-out", shade: "fixed" },
  controls: { words: "Controls", shade: "broke" },
  tries: { words: "Trying drafts", shade: "accent-faded" },
  summaries: { words: "Summaries of traces", shade: "muted" },
  judge: { words: "Judging", shade: "bad" },
  user: { words: "Simulated user", shade: "good" },
  other: { words: "Other calls", shade: "right" },
};

async function timelineView(sweep) {
  const [timeline, spent] = await Promise.all([sweep.load("timeline"), sweep.load("spent")]);
  const silent = sweep.lacks ? "A shared copy has no traces, and so no times." : "Nothing has run yet.";
  const content = [
    h("div.heading", h("h1", "Timeline"), h("span.note", `${duration(timeline.seconds)} in all`)),
    timeline.lanes.length
      ? [activitiesCard(timeline, spent), lanesCard(sweep, timeline), modelsCard(spent)]
      : h("section.card", empty(silent)),
  ];
  return { title: `Timeline of ${sweep.name}`, content, up: sweep.link("overview") };
}

/** The cells of a table that say what something cost, with a bar for its share. */
function spendCells(spend, total) {
  const share = total.usd > 0 && meter(spend.usd / total.usd);
  return [whole(spend.calls), whole(spend.tokens), [share, h("span.amount", price(spend))]];
}

function activitiesCard({ seconds, idle, activities }, spent) {
  const total = totalSpend([...spent.answered, spent.cut_off]);
  const time = (part) => [meter(part / (seconds || 1)), h("span.amount", duration(part))];
  const rows = Object.entries(ACTIVITIES)
    .filter(([name]) => activities[name])
    .map(([name, key]) => [
      legendKey(key),
      time(activities[name].seconds),
      ...spendCells(activities[name].spend, total),
    ]);
  rows.push(["Between these", time(idle), "", "", ""]);
  if (spent.cut_off.calls)
    rows.push(["Calls cut off, at their ceiling", "", ...spendCells(spent.cut_off, total)]);
  rows.push([
    h("strong", "In all"),
    duration(seconds),
    whole(total.calls),
    whole(total.tokens),
    price(total),
  ]);
  const note = "Activities overlap, so their times can add up to more than the whole. A reused reply is free";
  return card(
    "Where the time and the dollars went",
    { id: "activities", note },
    figureTable(["Activity", "Time", "Calls", "Tokens", "Cost"], rows),
  );
}

function modelsCard({ answered }) {
  const total = totalSpend(answered);
  const rows = answered.map((share) => [share.model || "–", share.role, ...spendCells(share, total)]);
  const table = figureTable(["Model", "Role", "Calls", "Tokens", "Cost"], rows, 2);
  return rows.length > 0 && card("Cost by model", { id: "spending" }, table);
}

/** A row for each proposer and each candidate, iteration by iteration, and then one for each other activity. */
function timelineRows(sweep, lanes) {
  const label = ({ activity, iteration, candidate }) =>
    candidate ?? (activity === "proposer" ? `Proposer ${iteration}` : ACTIVITIES[activity].words);
  const inOrder = lanes.toSorted(
    (a, b) => (a.iteration ?? Number.MAX_VALUE) - (b.iteration ?? Number.MAX_VALUE),
  );
  return [...Map.groupBy(inOrder, label)].map(([label, own]) => {
    const [{ activity, iteration, candidate }] = own;
    const proposer =
      activity === "proposer" && h("a", { href: sweep.link("proposer", { n: iteration }) }, label);
    return { label, lanes: own, link: candidate ? candidateLink(sweep, candidate) : proposer || label };
  });
}

function lanesCard(sweep, { seconds, lanes, activities }) {
  const [unit, size] = seconds > 7200 ? ["Hours", 3600] : seconds > 180 ? ["Minutes", 60] : ["Seconds", 1];
  const axis = { title: `${unit} that the sweep had run`, fromZero: true };
  const x = scale(axis, [seconds / size]);
  const barsOf = (lane) =>
    lane.spans.map(([start, end]) => ({
      from: start / size,
      to: end / size,
      lane,
      ...ACTIVITIES[lane.activity],
    }));
  const rows = timelineRows(sweep, lanes).map((row) => ({ ...row, bars: row.lanes.flatMap(barsOf) }));
  const bar = ({ from, to, lane, words, shade }) =>
    h("span.stretch", {
      title: `${words}: ${duration(lane.seconds)}, ${counted(lane.spend.calls, "call")}, ${price(lane.spend)}`,
      style: `left: ${x.at(from)}%; width: ${x.at(to) - x.at(from)}%; background: var(--${shade})`,
    });
  const line = ({ label, link, bars, lanes }) =>
    h(
      "tr",
      { id: `lane-${label}` },
      h("td.name", link),
      h("td.track", h("div", { style: `--rules: ${x.marks.length - 1}` }, bars.map(bar))),
      h("td.figure", duration(sum(lanes.map((lane) => lane.seconds)))),
      h("td.figure", price(totalSpend(lanes.map((lane) => lane.spend)))),
    );
  const ticks = x.marks.map(([at, words]) => h("span.tick", { style: `left: ${at}%` }, words));
  const head = h(
    "tr",
    h("th", unit),
    h("th.track", h("div", ticks)),
    h("th.figure", "Time"),
    h("th.figure", "Cost"),
  );
  const body = h("tbody", rows.map(line));
  roving(body, [...body.querySelectorAll("a")]);

  const keys = Object.keys(ACTIVITIES)
    .filter((name) => activities[name])
    .map((name) => ACTIVITIES[name]);
  const title = "Proposers and scoring";
  const tools = saveButtons(
    `${sweep.name}-timeline`,
    () => rowsFigure(title, { axis, rows, keys }),
    () => rows.flatMap((row) => row.lanes.flatMap(laneRecords)),
  );
  const unseen = sweep.proposer.includes("external") && " An external proposer works while it is stopped.";
  const note = [
    h("span.legend", keys.map(legendKey)),
    "The clock stands still while the sweep is stopped.",
    unseen,
  ];
  return card(
    title,
    { id: "lanes", note, tools },
    h("div.scroller.tall", h("table.lanes", h("thead", head), body)),
  );
}

/** A lane's cost is in its first record only, so that the columns can be added up. */
function laneRecords({ activity, iteration, candidate, spans, spend }) {
  return spans.map(([start_seconds, end_seconds], n) => {
    const { calls, tokens, usd, unpriced } = n ? totalSpend([]) : spend;
    return {
      activity,
      iteration,
      candidate,
      start_seconds,
      end_seconds,
      calls,
      tokens,
      usd: unpriced ? null : usd,
    };
  });
}
