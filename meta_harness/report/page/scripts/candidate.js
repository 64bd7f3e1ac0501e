// One candidate: the idea, whether it worked, where it still goes wrong, and its code.

const MOST_ITEM_LINKS = 40;

async function candidateView(sweep, { id }) {
  const candidate = sweep.byId.get(id);
  if (!candidate) throw new Error(`There is no candidate ${id} in this sweep.`);
  const [details, matrix] = await Promise.all([
    sweep.load(`candidate/${id}`).catch((error) => error),
    sweep.load("matrix/search"),
  ]);
  const top = [candidateHeading(sweep, candidate, matrix), hypothesisCard(sweep, candidate)];
  const content =
    details instanceof Error
      ? [top, h("section.card", empty(details.message))]
      : [
          top,
          !sweep.lacks &&
            h(
              "div.columns.two",
              confusionsCard(sweep, id, details.confusions),
              effectCard(sweep, candidate, details, matrix),
            ),
          details.parents.map((parent) => diffCard(sweep, parent)),
          sourceCard(details.files),
          candidate.iteration > 0 && !sweep.lacks && lookedAtCard(sweep, candidate, details.looked_at),
        ];
  return {
    title: id,
    content,
    basis: [candidate, details],
    up: sweep.link("overview", { at: "candidates" }),
  };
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
      scores[id] && shortcut("Conversations", "v", sweep.link("item", { a: id })),
      scores[id] && shortcut("Learning", "l", sweep.link("learning", { id })),
      shortcut("Previous", "k", neighbour(-1)),
      shortcut("Next", "j", neighbour(1)),
    ),
  );
}

function hypothesisCard(sweep, candidate) {
  const held = sweep.result?.heldout[candidate.id];
  const origin = candidate.iteration
    ? [
        `Iteration ${candidate.iteration}`,
        candidate.parents.map((id, n) => [n ? " and " : ", from ", candidateLink(sweep, id)]),
      ]
    : "A starting harness";
  const oddities = Object.entries(candidate.oddities).map(
    ([kind, count]) => `${count} ${kind.replace("_", " ")}`,
  );
  const spread = candidate.stderr === null ? "" : `± ${decimal(candidate.stderr)} `;
  return card(
    "Hypothesis",
    { id: "hypothesis", note: origin },
    h("p.prose", candidate.hypothesis || h("span.note", "None was given.")),
    candidate.reason && h("p.prose.reason", statusChip(sweep, candidate), " ", candidate.reason),
    h(
      "dl.tiles",
      tile("Search score", decimal(candidate.score), `${spread}on ${counted(candidate.items, "item")}`),
      held && tile("Held-out score", decimal(held.score), `on ${counted(held.items, "item")}`),
      tile("Tokens per item", whole(candidate.tokens_per_item), `${whole(candidate.tokens)} in all`),
      tile("Cost", dollars(candidate.usd), counted(candidate.calls, "call")),
      tile("Failed items", whole(candidate.failed), oddities.length > 0 && `Replies: ${oddities.join(", ")}`),
    ),
  );
}

function confusionsCard(sweep, id, confusions) {
  const rows = confusions.map(({ task, target, answer, items }) =>
    h(
      "tr",
      sweep.tasks.length > 1 && h("td", task),
      h("td.wraps", target),
      h("td.wraps", answer || h("span.note", answer === null ? "failed" : "empty")),
      h(
        "td.figure",
        meter(items.length / confusions[0].items.length),
        h(
          "a.tally",
          { href: sweep.link("item", { a: id, n: items[0] }), title: "Open the first" },
          items.length,
        ),
      ),
    ),
  );
  const head = h(
    "tr",
    sweep.tasks.length > 1 && h("th", "Task"),
    h("th", "Target"),
    h("th", "Answered"),
    h("th.figure", "Items"),
  );
  const body = rows.length
    ? h("table", h("thead", head), h("tbody", rows))
    : empty("It has no wrong answer on record.");
  return card("Most confused labels", { id: "confusions", note: "On the search items" }, body);
}

function effectCard(sweep, { id }, { parents }, { items, scores }) {
  const rival = scores[id] && rivalOf(sweep, id, scores);
  if (!rival)
    return card(
      "Fixed and broke",
      {},
      empty("It shares no scored search item with a parent or the baseline."),
    );
  const difference = parents.find((parent) => parent.id === rival)?.difference;
  const group = (title, direction, shade) => {
    const numbers = [...items.keys()].filter(
      (n) => change(sweep, scores[id][n], scores[rival][n]) === direction,
    );
    const links = numbers.slice(0, MOST_ITEM_LINKS).map((n) => {
      const href = sweep.link("item", { n, a: id, b: rival });
      return h(
        `a.chip.${shade}`,
        { href, title: items[n].input },
        itemName(sweep, items[n]).replace("search-", ""),
      );
    });
    const more = numbers.length > links.length && h("span.note", `and ${numbers.length - links.length} more`);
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
        `${intervalWords(difference.interval)}, on ${counted(difference.items, "search item")}`,
        `${inGroups(difference)}; exploratory`,
      ),
    );
  const body = h("div.padded", gain, group("Fixed", 1, "good"), group("Broke", -1, "bad"));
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
