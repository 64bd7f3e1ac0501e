// Likely wrong labels, and the file in which the reader mends them for `rescore`.

const MOST_LABELS_SHOWN = 200;

async function labelsView(sweep, query) {
  const { items, file, command } = await sweep.load("labels");
  const hidden = items.filter((item) => item.is_hidden);
  const withHidden = query.hidden === "1";
  const listed = items.filter((item) => withHidden || !item.is_hidden);
  const choice =
    hidden.length > 0 &&
    menu(
      "label-rows",
      "Rows",
      [
        ["", `search only (${items.length - hidden.length})`],
        ["1", `hidden rows too (${items.length})`],
      ],
      withHidden ? "1" : "",
      (value) => stay(sweep.link("labels", { hidden: value || null })),
    );
  const note = "No candidate gets these right, and at least four in five give the same answer";
  const nothing = hidden.length
    ? "No search item is like that, but some hidden rows are."
    : "No item is like that.";
  const content = [
    h("div.heading", h("h1", "Likely wrong labels")),
    card(
      counted(listed.length, "item"),
      { id: "suspects", note, tools: choice },
      listed.length
        ? suspectTable(sweep, listed)
        : empty(sweep.lacks ? "A shared copy has no rows." : nothing),
    ),
    listed.length > 0 && mendingCard(listed, file, command),
  ];
  return { title: "Likely wrong labels", content, up: sweep.link("overview") };
}

function suspectTable(sweep, listed) {
  const rows = listed.slice(0, MOST_LABELS_SHOWN).map((item) => {
    const href = sweep.link("item", { split: item.split, n: item.number });
    return h(
      "tr",
      { id: `suspect-${item.task}/${item.id}` },
      h("td", h("a", { href }, itemName(sweep, item)), h("div.note", item.source)),
      h("td.words.long", withPictures(shortened(item.input, 300))),
      h("td.words", { "data-title": "Target" }, shortened(item.target, 160)),
      h("td.words", { "data-title": "Answered" }, shortened(item.answer, 160)),
      h("td.figure", { "data-title": "Candidates" }, `${item.agreeing} of ${item.candidates}`),
    );
  });
  const titles = ["Item", "Input", "Target", "Answered"].map((title) => h("th", title));
  const body = h("tbody", rows);
  roving(body, [...body.querySelectorAll("a")]);
  return [
    h(
      "div.scroller.tall",
      h("table.stacks", h("thead", h("tr", titles, h("th.figure", "Candidates"))), body),
    ),
    listed.length > rows.length && empty(`The file has all ${whole(listed.length)}.`),
  ];
}

function mendingCard(listed, file, command) {
  const records = listed.map(({ task, id, check, source, input, target, answer, agreeing, candidates }) => ({
    item: `${task}/${id}`,
    input,
    target,
    answered: answer,
    new_target: "",
    candidates: `${agreeing} of ${candidates}`,
    source,
    check,
  }));
  const hidden = listed.filter((item) => item.is_hidden).length;
  const warning =
    hidden > 0 &&
    h(
      "p.notice",
      `This file holds ${counted(hidden, "hidden row")}. Do not show it to a proposer, and keep it out of harness `,
      "folders. Mending only the rows that candidates get wrong can only raise their held-out scores.",
    );
  const steps = h(
    "ol.steps",
    h(
      "li",
      h("button", { id: "save-labels", onclick: () => saveCsv(file, records) }, `Save ${file}`),
      warning,
    ),
    h(
      "li",
      withCode(
        "Open it in a spreadsheet. Where the target is wrong, write the right one under `new_target`. ",
      ),
      "Leave that cell empty where the candidates are wrong. Save it as CSV in UTF-8, or as .xlsx.",
    ),
    h(
      "li",
      "Move the file to the folder in which you made this page, and run this there. It scores every candidate ",
      "again from the recorded replies, in a new sweep.",
      h("pre.command", { id: "rescore" }, command),
    ),
  );
  return card("Mend them", { id: "mending" }, steps);
}
