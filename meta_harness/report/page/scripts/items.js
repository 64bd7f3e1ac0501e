// The table of items: how one candidate did on each item of a split. The address holds every choice.

const ITEMS_AT_ONCE = 100;
const ITEM_FILTERS = {
  all: () => true,
  wrong: (row) => row.mark === "w",
  crashed: (row) => row.mark === "c",
  fixed: (row) => row.change > 0,
  broken: (row) => row.change < 0,
  right: (row) => row.mark === "r",
};

async function itemsView(sweep, query) {
  const split = splitsOf(sweep).includes(query.split) ? query.split : sweep.split;
  const [matrix, texts] = await Promise.all([sweep.load(`matrix/${split}`), sweep.load(`items/${split}`)]);
  const { scores } = matrix;
  const id = [query.id, sweep.best, ...Object.keys(scores)].find((one) => Object.hasOwn(scores, one));
  const against = Object.hasOwn(scores, query.against) ? query.against : rivalOf(sweep, id, scores);
  const link = (changes) => sweep.link("items", { ...query, page: null, ...changes });
  const choose = (name, label, options, chosen, alsoChanged = {}) =>
    menu(`items-${name}`, label, options, chosen, (value) => stay(link({ [name]: value, ...alsoChanged })));
  const names = Object.keys(scores).map((one) => [one, one]);
  const splits = splitsOf(sweep).map((one) => [one, SPLIT_NAMES[one]]);
  const heading = h(
    "div.heading",
    h("h1", "Items", split !== "search" && h("span.chip.warn", "hidden rows")),
    h(
      "div.tools",
      id && choose("id", "Candidate", names, id, { against: null }),
      choose("split", "Split", splits, split),
      names.length > 1 && choose("against", "Against", against ? names : [["", "none"], ...names], against),
    ),
  );
  const view = { title: "Items", up: sweep.link("overview") };
  if (!id)
    return { ...view, content: [heading, h("section.card", empty("No candidate has run on these items."))] };

  const read = (one) => one && sweep.load(`answers/${one}/${split}`).catch((error) => error);
  const [ours, theirs] = await Promise.all([read(id), read(against)]);
  const rows = matrix.items.map((item, number) => ({
    ...item,
    ...ours.rows?.[number],
    number,
    input: texts.inputs[number],
    target: texts.targets[number],
    mark: matrix.marks[id][number],
    score: scores[id][number],
    change: change(sweep, scores[id][number], scores[against]?.[number]),
  }));
  const table = { sweep, query, split, id, against, rows, link, choose, slices: texts.slices };
  const notices = [
    query.id && query.id !== id && `${query.id} has not run on these items, so this is ${id}.`,
    ours instanceof Error && `The answers are missing. ${ours.message}`,
    texts.cut_at && `A search looks at the first ${whole(texts.cut_at)} characters of each input.`,
  ];
  const content = [
    heading,
    notices.map((notice) => notice && h("p.notice", notice)),
    itemsCard(table),
    slicesCard(table, ours.slices, theirs?.slices),
  ];
  return { ...view, title: `Items of ${id}`, content };
}

function slicesIn(slices, column) {
  return Object.hasOwn(slices, column) ? slices[column] : [];
}

function hasWords(row, words) {
  const text = [row.task, row.id, row.input, row.target, row.answer, row.failure, row.why]
    .join("\n")
    .toLowerCase();
  return text.includes(words.toLowerCase());
}

/** The items that pass every choice but `show`, so that each of its buttons can say how many it would list. */
function matchingItems({ query, rows, slices }) {
  const slice = slicesIn(slices, query.column).find(([value]) => value === query.value);
  const among = query.items?.split(",").map(Number) ?? slice?.[1];
  return (among?.map((number) => rows[number]).filter(Boolean) ?? rows).filter((row) =>
    hasWords(row, query.q ?? ""),
  );
}

function itemFilters(table, matching, show) {
  const { query, link, slices } = table;
  const buttons = Object.entries(ITEM_FILTERS).map(([name, passes]) =>
    h(
      "button",
      {
        id: `show-${name}`,
        "aria-pressed": String(name === show),
        onclick: () => stay(link({ show: name })),
      },
      `${name} `,
      h("span.note", whole(matching.filter(passes).length)),
    ),
  );
  const options = Object.entries(slices).flatMap(([column, own]) =>
    own.map(([value]) => [JSON.stringify({ column, value }), `${column}: ${value}`]),
  );
  const chosen = JSON.stringify({ column: query.column, value: query.value });
  const slice = menu("items-slice", "Slice", [['{"value":null}', "all"], ...options], chosen, (value) =>
    stay(link({ items: null, ...JSON.parse(value) })),
  );
  const search = h("input", {
    id: "filter",
    type: "search",
    placeholder: "Search  /",
    "aria-label": "Search the items",
    value: query.q,
    oninput: (event) => stay(link({ q: event.target.value || null })),
  });
  const only =
    query.items && h("button", { onclick: () => stay(link({ items: null })) }, "One confusion only ✕");
  return h(
    "div.filters",
    h("div.switch", buttons),
    h("div.tools", only, options.length > 0 && slice, search),
  );
}

function itemColumns({ sweep, split, id, against, rows }) {
  const has = (field) => rows.some((row) => row[field] != null);
  const name = (row) => {
    const href = sweep.link("item", { split, n: row.number, a: id, b: against });
    return h("a", { href }, itemName(sweep, row));
  };
  const result = (row) => [
    markChip(row.mark),
    row.change !== 0 &&
      h(`span.chip.${row.change > 0 ? "accent" : "plain"}`, row.change > 0 ? "fixed" : "broken"),
  ];
  const answer = (row) => [
    row.answer === "" ? h("span.note", "empty") : shortened(row.answer ?? "", 240),
    (row.failure || row.why) && h("div.note", [row.failure, row.why].filter(Boolean).join(": ")),
  ];
  return [
    ["Item", "", name],
    ["Result", "", result],
    ["Score", "figure", (row) => brief(row.score)],
    ["Input", "words.long", (row) => withPictures(shortened(row.input, 240))],
    has("target") && ["Target", "words", (row) => shortened(row.target ?? "", 240)],
    ["Answer", "words", answer],
    has("steps") && ["Steps", "figure", (row) => whole(row.steps)],
    has("steps") && [
      "Interventions",
      "figure",
      (row) => whole(row.steps == null ? null : (row.interventions ?? 0)),
    ],
    ["Tokens", "figure", (row) => whole(row.tokens)],
  ].filter(Boolean);
}

function itemsCard(table) {
  const { query, link } = table;
  const show = Object.hasOwn(ITEM_FILTERS, query.show) ? query.show : "all";
  const matching = matchingItems(table);
  const listed = matching.filter(ITEM_FILTERS[show]);
  const pages = Math.ceil(listed.length / ITEMS_AT_ONCE);
  const page = clamp(Number(query.page) || 0, 0, Math.max(pages - 1, 0));
  const first = page * ITEMS_AT_ONCE;
  const columns = itemColumns(table);
  const lines = listed.slice(first, first + ITEMS_AT_ONCE).map((row) =>
    h(
      "tr",
      { id: `item-${row.number}` },
      columns.map(([title, kind, cell]) => h(`td.${kind}`, { "data-title": title }, cell(row))),
    ),
  );
  const head = h(
    "tr",
    columns.map(([title, kind]) => h(`th.${kind}`, title)),
  );
  const body = h("tbody", lines);
  roving(body, [...body.querySelectorAll("a")]);
  const paging =
    pages > 1 &&
    h(
      "div.filters",
      h("span.note", `${whole(first + 1)} to ${whole(first + lines.length)} of ${whole(listed.length)}`),
      h(
        "div.tools",
        shortcut("Previous", "k", page > 0 && link({ page: page - 1 })),
        shortcut("Next", "j", page + 1 < pages && link({ page: page + 1 })),
      ),
    );
  return h(
    "section.card",
    { id: "item-table" },
    itemFilters(table, matching, show),
    lines.length
      ? h("div.scroller.tall", h("table.stacks", h("thead", head), body))
      : empty("No item matches."),
    paging,
  );
}

function slicesCard({ sweep, query, against, rows, link, choose, slices }, ours, theirs) {
  const columns = Object.keys(slices);
  if (!columns.length || !ours) return null;
  const column = columns.includes(query.column) ? query.column : columns[0];
  const lines = slices[column].map(([value, numbers], n) => {
    const count = (name) => whole(numbers.filter((number) => ITEM_FILTERS[name](rows[number])).length);
    const score = (side) => [decimal(side[column][n]?.score), side[column][n]?.is_item_mean && " *"];
    return [
      h("a", { href: link({ column, value, items: null }) }, value),
      whole(numbers.length),
      score(ours),
      ...(theirs ? [score(theirs), count("fixed"), count("broken")] : []),
      count("wrong"),
      count("crashed"),
    ];
  });
  const titles = [
    column,
    "Items",
    "Score",
    ...(theirs ? [against, "Fixed", "Broken"] : []),
    "Wrong",
    "Crashed",
  ];
  const means = [ours, theirs].some((side) => side?.[column].some((slice) => slice?.is_item_mean));
  const note = means && `* The mean of the items' scores, where ${sweep.metric} cannot be worked out`;
  const options = columns.map((name) => [name, name]);
  const tools = choose("column", "By", options, column, { value: null });
  return card("Slices", { id: "slices", note, tools }, figureTable(titles, lines));
}
