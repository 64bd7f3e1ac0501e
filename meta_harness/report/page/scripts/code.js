// Source files and diffs, from lines of coloured tokens.

function codeLine(numbers, tokens, kind = "") {
  const text = tokens.map(([shade, words]) => (shade ? h(`span.${shade}`, words) : words));
  return h(
    `div.line.${kind}`,
    numbers.map((number) => h("span.gutter", number)),
    h("code", text),
  );
}

function codeFile(name, open, lines, remark) {
  const body = lines
    ? h("div.code", { tabindex: 0, role: "group", "aria-label": name }, h("div", lines))
    : empty(withCode("Too large to show here. The commands `show` and `diff` print it."));
  return h("details.file", { open }, h("summary", h("code", name), remark), body);
}

function sourceCard(files) {
  const listed = files.map(({ name, lines }, n) =>
    codeFile(
      name,
      n === 0,
      lines?.map((tokens, index) => codeLine([index + 1], tokens)),
    ),
  );
  return card("Source", { id: "source" }, listed.length ? listed : empty("The folder held no files."));
}

function diffLine([before, after, tokens]) {
  return codeLine([before, after], tokens, before === null ? "added" : after === null ? "removed" : "kept");
}

function diffCard(sweep, { id, changes }) {
  const files = changes.map(({ name, hunks }) => {
    const only = (side) => hunks.flat().filter((row) => row[side] === null).length;
    const remark = hunks && [h("span.count.good", `+${only(0)}`), h("span.count.bad", `−${only(1)}`)];
    const lines = hunks?.map((hunk, n) => [n > 0 && h("div.skipped", "⋯"), hunk.map(diffLine)]);
    return codeFile(name, true, lines, remark);
  });
  return card(
    ["Changes from ", candidateLink(sweep, id)],
    { id: `changes-${id}` },
    files.length ? files : empty("The source is the same."),
  );
}
