// One item: two candidates' conversations side by side.

async function itemView(sweep, query, index) {
  const split = query.split ?? sweep.split;
  const n = Number(query.n ?? 0);
  const { items, scores } = await sweep.load(`matrix/${split}`);
  if (!items[n]) throw new Error("There is no such item in this sweep.");
  const a = query.a ?? (scores[sweep.best] ? sweep.best : Object.keys(scores)[0]);
  const b = query.b ?? rivalOf(sweep, a, scores) ?? "";
  const link = (changes) => sweep.link("item", { split, n, a, b, ...changes });

  const read = async (id) => (await sweep.load(`trace/${id}/${split}/${Math.floor(n / index.page)}`))[n];
  const sides = await Promise.all([a, b].map((id) => (scores[id] ? read(id).catch((error) => error) : null)));
  const { input, target, user } = sides.find((side) => side?.trials) ?? items[n];

  const differing = [...items.keys()].filter((other) =>
    change(sweep, scores[a]?.[other], scores[b]?.[other]),
  );
  const difference = differing.find((other) => other > n) ?? differing.find((other) => other < n);
  const choices = Object.keys(scores).map((id) => [id, `${id}  (${brief(scores[id][n])})`]);
  const column = (name, title, id, side, extra = []) => {
    const picker = menu(`side-${name}`, title, [...extra, ...choices], id, (value) =>
      stay(link({ [name]: value })),
    );
    const open = scores[id] && h("a", { href: sweep.link("candidate", { id }) }, "Open");
    return h(
      "section.card.side",
      { id: `column-${name}` },
      h("header", picker, open),
      sideBody(`${name}-${id}`, side),
    );
  };

  const title = itemName(sweep, items[n]);
  const tools = [
    shortcut("Next difference", "d", difference !== undefined && link({ n: difference })),
    shortcut("Previous", "k", n > 0 && link({ n: n - 1 })),
    shortcut("Next", "j", n + 1 < items.length && link({ n: n + 1 })),
  ];
  const marks = [
    h("span.note", `${n + 1} of ${whole(items.length)}`),
    split !== "search" && h("span.chip.warn", "hidden row"),
  ];
  const facts = Object.entries({ input, "user's instructions": user, target });
  const content = [
    h("div.heading", h("h1", title, marks), h("div.tools", tools)),
    h("section.card.question", { id: "question" }, pairs(facts.filter(([, text]) => text))),
    h(
      "div.columns.two",
      column("a", "Candidate", a, sides[0]),
      column("b", "Beside", b, sides[1], [["", "none"]]),
    ),
  ];
  return { title, content, up: sweep.link("items", { id: a, split }) };
}

function sideBody(id, side) {
  if (!side) return empty("Choose a candidate that ran on these items.");
  if (side instanceof Error) return empty(withCode(side.message));
  if (!side.trials.length) return empty("It did not run on this item.");
  const several = side.trials.length > 1;
  return h(
    "div.talk",
    side.trials.map((trial) => [
      several && h("h3", `Trial ${trial.trial + 1}`),
      attempt(`${id}-${trial.trial}`, trial),
    ]),
  );
}
