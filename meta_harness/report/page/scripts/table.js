// The table of candidates, sorted by any column and filtered by any word.

const tableChoices = { column: "Search score", reversed: false, filter: "" };

/** `value` sorts, least first; `cell` shows. A candidate without a value goes last either way. */
function candidateColumns(sweep) {
  const heldOut = (candidate) => sweep.result?.heldout[candidate.id];
  const usesTools = sweep.candidates.some((candidate) => candidate.success !== null);
  const perItem = (usd) => (usd === null ? "–" : dollars(usd));
  const bestFirst = (score) => (score == null ? null : -sweep.sign * score);
  const top = Math.max(1, ...sweep.candidates.map((candidate) => candidate.score ?? 0));
  const scoreColumn = (title, score) => ({
    title,
    value: (c) => bestFirst(score(c)),
    cell: (c) => decimal(score(c)),
    descending: sweep.sign > 0,
  });
  const figure = (title, field, words) => ({ title, value: (c) => c[field], cell: (c) => words(c[field]) });
  const taskColumns = (split, figuresOf) =>
    sweep.tasks.length > 1 && sweep.candidates.some((c) => figuresOf(c)?.score != null)
      ? sweep.tasks.map((task) => scoreColumn(`${split}: ${task}`, (c) => figuresOf(c)?.task_scores[task]))
      : [];
  const name = (c) => [
    candidateLink(sweep, c.id, { id: `row-${c.id}` }),
    roleChips(sweep, c.id),
    statusChip(sweep, c),
    c.remarks.length > 0 && h("div.note", c.remarks.join(", ")),
  ];
  const searched = (c) =>
    c.score === null
      ? "–"
      : [meter(c.score / top), decimal(c.score), h("span.note", ` ± ${decimal(c.stderr)}`)];
  const words = (c) => c.reason || c.hypothesis;
  return [
    { title: "Candidate", kind: "text", value: (c) => numberOf(c.id), cell: name },
    sweep.split === "search" && { ...scoreColumn("Search score", (c) => c.score), cell: searched },
    ...taskColumns("Search", (c) => c),
    sweep.candidates.some(heldOut) && scoreColumn("Held-out", (c) => heldOut(c)?.score),
    ...taskColumns("Held-out", heldOut),
    usesTools && figure("Success", "success", percent),
    usesTools && figure("Steps/item", "steps_per_item", brief),
    usesTools && figure("Interventions/item", "interventions_per_item", brief),
    figure("Tokens/item", "tokens_per_item", whole),
    sweep.cost_unit === "usd" && figure("Cost/item", "usd_per_item", perItem),
    hasTotals(sweep) && figure("Cost", "usd", dollars),
    { ...figure("Crashed", "failed", whole), cell: (c) => crashedLink(sweep, c) },
    figure("Iteration", "iteration", whole),
    {
      title: "Hypothesis",
      kind: "prose",
      value: (c) => words(c) || null,
      cell: (c) => h("span", { title: words(c) }, withCode(words(c))),
    },
  ].filter(Boolean);
}

function sortedBy(candidates, { value }, reversed) {
  return candidates.toSorted((first, second) => {
    const [a, b] = [value(first), value(second)];
    if (a == null || b == null) return (a == null) - (b == null);
    return (a < b ? -1 : a > b ? 1 : 0) * (reversed ? -1 : 1);
  });
}

function candidateTable(sweep) {
  const columns = candidateColumns(sweep);
  const body = h("tbody");
  const rows = new Map(
    sweep.candidates.map((c) => [
      c,
      h(
        "tr",
        { id: `candidate-${c.id}` },
        columns.map(({ kind = "figure", cell }) => h(`td.${kind}`, cell(c))),
      ),
    ]),
  );
  const heads = columns.map(({ title, kind = "figure" }, n) => {
    const onclick = () => {
      Object.assign(tableChoices, {
        column: title,
        reversed: tableChoices.column === title && !tableChoices.reversed,
      });
      arrange();
    };
    return h(`th.${kind}`, { scope: "col" }, h("button", { id: `sort-${n}`, onclick }, title));
  });

  function arrange() {
    const { reversed, filter } = tableChoices;
    const chosen = columns.find((column) => column.title === tableChoices.column) ?? columns[0];
    heads.forEach((head, n) => {
      const order = reversed !== Boolean(chosen.descending) ? "descending" : "ascending";
      head.setAttribute("aria-sort", columns[n] === chosen ? order : "none");
    });
    const matches = (c) =>
      `${c.id} ${c.status} ${c.hypothesis} ${c.reason}`.toLowerCase().includes(filter.toLowerCase());
    const shown = sortedBy(sweep.candidates.filter(matches), chosen, reversed).map((c) => rows.get(c));
    fill(
      body,
      shown.length ? shown : h("tr", h("td", { colspan: columns.length }, empty("No candidate matches."))),
    );
    roving(body, [...body.querySelectorAll("a.candidate")]);
  }

  const tools = h("input", {
    id: "filter",
    type: "search",
    placeholder: "Filter  /",
    "aria-label": "Filter the candidates",
    value: tableChoices.filter,
    oninput: (event) => {
      tableChoices.filter = event.target.value;
      arrange();
    },
    onkeydown: (event) => {
      if (event.key !== "ArrowDown" && event.key !== "Enter") return;
      event.preventDefault();
      body.querySelector("a")?.focus();
    },
  });
  arrange();
  const table = h("div.scroller.tall", { id: "table" }, h("table", h("thead", h("tr", heads)), body));
  const figures = `Costs and counts are on the ${SPLIT_NAMES[sweep.split]} items`;
  const note = sweep.split === "search" ? `Scores are given ± one standard error. ${figures}` : figures;
  return card("Candidates", { id: "candidates", note, tools }, table);
}
