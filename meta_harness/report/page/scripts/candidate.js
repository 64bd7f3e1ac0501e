// One candidate: the idea, whether it worked, where it still goes wrong, and its code.

const MOST_ITEM_LINKS = 40;

async function candidateView(sweep, { id }) {
  const candidate = sweep.byId.get(id);
  if (!candidate) throw new Error(`There is no candidate ${id} in this sweep.`);
  const [details, matrix] = await Promise.all([
    sweep.load(`candidate/${id}`).catch((error) => error),
    sweep.load(`matrix/${sweep.split}`),
  ]);
  const top = [
    candidateHeading(sweep, candidate, matrix),
    hypothesisCard(sweep, candidate),
    candidateModelsCard(sweep, candidate),
  ];
  const content =
    details instanceof Error
      ? [top, h("section.card", empty(withCode(details.message)))]
      : [
          top,
          !sweep.lacks &&
            h(
              "div.columns.two",
              confusionsCard(sweep, id, details.confusions, matrix.marks[id] ?? ""),
              effectCard(sweep, candidate, details, matrix),
            ),
          details.parents.map((parent) => diffCard(sweep, parent)),
          sourceCard(details.files),
          candidate.iteration > 0 && !sweep.lacks && lookedAtCard(sweep, candidate, details.looked_at),
        ];
  return { title: id, content, up: sweep.link("overview", { at: "candidates" }) };
}

function candidateHeading(sweep, candidate, { scores }) {
  const { id } = candidate;
  const neighbour = (step) => {
    const other = sweep.candidates[sweep.candidates.indexOf(candidate) + step];
    return other && sweep.link("candidate", { id: other.id });
  };
  return h(
    "div.heading",
    h("h1", id, roleChips(sweep, id), statusChip(sweep, candidate)),
    h(
      "div.tools",
      scores[id] && shortcut("Its items", "s", sweep.link("items", { id })),
      scores[id] && shortcut("Conversations", "v", sweep.link("item", { a: id })),
      scores[id] && shortcut("Learning", "l", sweep.link("learning", { id })),
      shortcut("Previous", "k", neighbour(-1)),
      shortcut("Next", "j", neighbour(1)),
    ),
  );
}

function hypothesisCard(sweep, candidate) {
  const origin = candidate.iteration
    ? [
        `Iteration ${candidate.iteration}`,
        candidate.parents.map((id, n) => [n ? " and " : ", from ", candidateLink(sweep, id)]),
      ]
    : "A starting harness";
  return card(
    "Hypothesis",
    { id: "hypothesis", note: origin },
    h("p.prose", candidate.hypothesis ? withCode(candidate.hypothesis) : h("span.note", "None was given.")),
    candidate.reason && h("p.prose.reason", statusChip(sweep, candidate), " ", withCode(candidate.reason)),
    h("dl.tiles", candidateTiles(sweep, candidate)),
    taskTable(sweep, [candidate.id]),
  );
}

function candidateTiles(sweep, candidate) {
  const { items, failed, calls, tokens } = candidate;
  const held = sweep.result?.heldout[candidate.id];
  const oddities = Object.entries(candidate.oddities).map(
    ([kind, count]) => `${count} ${kind.replaceAll("_", " ")}`,
  );
  const spread = candidate.stderr === null ? "" : `± ${decimal(candidate.stderr)} `;
  const perItem = failed
    ? "A crashed item counts as the costliest one"
    : `on the ${SPLIT_NAMES[sweep.split]} items`;
  const totals = `${counted(calls, "call")} and ${whole(tokens)} tokens, with learning`;
  return [
    sweep.split === "search" &&
      tile(
        scoreTitle(sweep, "Search score"),
        decimal(candidate.score),
        `${spread}on ${counted(items, "item")}`,
      ),
    held &&
      tile(scoreTitle(sweep, "Held-out score"), decimal(held.score), `on ${counted(held.items, "item")}`),
    candidate.success !== null && [
      tile(
        "Success",
        percent(candidate.success),
        `attempts that scored ${sweep.item_sign > 0 ? "1 or more" : "0 or less"}`,
      ),
      tile("Steps per item", brief(candidate.steps_per_item), "tool calls"),
      tile(
        "Interventions per item",
        brief(candidate.interventions_per_item),
        "calls refused, or put to a person",
      ),
    ],
    tile("Tokens per item", whole(candidate.tokens_per_item), perItem),
    hasTotals(sweep) && tile("Cost", dollars(candidate.usd), [totals, ...candidate.remarks].join("; ")),
    tile(
      "Crashed items",
      crashedLink(sweep, candidate),
      oddities.length > 0 && `Also: ${oddities.join(", ")}`,
    ),
  ];
}

function candidateModelsCard(sweep, { by_model }) {
  const rows = Object.entries(by_model).map(([name, use]) => [
    name,
    brief(use.calls),
    whole(use.tokens),
    dollars(use.usd),
  ]);
  const note = `Per ${SPLIT_NAMES[sweep.split]} item, as it was used`;
  const table = figureTable(["Model", "Calls", "Tokens", "Cost"], rows);
  return rows.length > 0 && card("Cost by model", { id: "models", note }, table);
}

function confusionsCard(sweep, id, confusions, marks) {
  const rows = confusions.map(({ task, target, answer, items }) => {
    const href = sweep.link("items", { id, items: items.join(",") });
    return h(
      "tr",
      sweep.tasks.length > 1 && h("td", task),
      h("td.wraps", target),
      h("td.wraps", answer || h("span.note", "empty")),
      h(
        "td.figure",
        meter(items.length / confusions[0].items.length),
        h("a.tally", { href, title: "List them" }, items.length),
      ),
    );
  });
  const head = h(
    "tr",
    sweep.tasks.length > 1 && h("th", "Task"),
    h("th", "Target"),
    h("th", "Answered"),
    h("th.figure", "Items"),
  );
  const count = (mark, show) => {
    const found = [...marks].filter((one) => one === mark).length;
    return h(
      found ? "a" : "span",
      { href: found > 0 && sweep.link("items", { id, show }) },
      `${found} ${show}`,
    );
  };
  const note = [
    `On the ${SPLIT_NAMES[sweep.split]} items: `,
    count("w", "wrong"),
    ", ",
    count("c", "crashed"),
  ];
  const nothing = marks.includes("w")
    ? "Its wrong items have no target that differs from the answer."
    : "It has no wrong answer on record.";
  const body = rows.length ? h("table", h("thead", head), h("tbody", rows)) : empty(nothing);
  return card("Most confused labels", { id: "confusions", note }, body);
}

function effectCard(sweep, { id }, { parents }, { items, scores }) {
  const rival = scores[id] && rivalOf(sweep, id, scores);
  if (!rival)
    return card("Fixed and broke", {}, empty("It shares no scored item with a parent or the baseline."));
  const difference = parents.find((parent) => parent.id === rival)?.difference;
  const group = (title, direction, shade, show) => {
    const numbers = [...items.keys()].filter(
      (n) => change(sweep, scores[id][n], scores[rival][n]) === direction,
    );
    const links = numbers.slice(0, MOST_ITEM_LINKS).map((n) => {
      const href = sweep.link("item", { n, a: id, b: rival });
      return h(
        `a.chip.${shade}`,
        { href, title: items[n].input },
        itemName(sweep, items[n]).replace(`${sweep.split}-`, ""),
      );
    });
    const all = sweep.link("items", { id, against: rival, show });
    const more =
      numbers.length > links.length &&
      h("a.note", { href: all }, `and ${numbers.length - links.length} more`);
    return [h("h3", `${title} ${numbers.length}`), roving(h("div.chips", links, more), links)];
  };
  const gain =
    difference &&
    h(
      "div.gain",
      h("strong", signed(difference.gain)),
      intervalBar(difference.gain, difference.interval),
      h(
        "span.note",
        `${intervalWords(difference.interval)}, on ${counted(difference.items, `${SPLIT_NAMES[sweep.split]} item`)}`,
        `${inGroups(difference)}; exploratory`,
      ),
    );
  const body = h("div.padded", gain, group("Fixed", 1, "good", "fixed"), group("Broke", -1, "bad", "broken"));
  return card("Fixed and broke", { id: "effect", note: ["Against ", candidateLink(sweep, rival)] }, body);
}

function lookedAtCard(sweep, { iteration }, looks) {
  const title = "What the proposer read";
  if (!looks) return card(title, { id: "read" }, empty(`The ${sweep.proposer} proposer left no transcript.`));
  const rows = looks.map(({ how, path, times }) =>
    h(
      "tr",
      h("td.narrow", h("span.chip.plain", how)),
      h("td.wraps", h("code", path)),
      h("td.figure", times > 1 && `${times} times`),
    ),
  );
  const tools = shortcut("Transcript", "p", sweep.link("proposer", { n: iteration }));
  const body = rows.length ? h("table", h("tbody", rows)) : empty("It opened no file beyond its brief.");
  return card(title, { id: "read", note: `In iteration ${iteration}, for the whole batch`, tools }, body);
}
