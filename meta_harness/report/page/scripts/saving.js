// Saves files from the page: a table as CSV, and a chart as SVG.

const FORMULA_START = /^\s*[=+\-@']|^[\t\r]/;
const RETYPED = /^([\d.][\d\s.,:/%-]*(e[+-]?\d+)?|true|false)$/i;

/**
 * An apostrophe goes before text that a spreadsheet would run as a formula, or turn into a date or another
 * number. tasks/mended_labels.py takes it off again.
 */
function csvCell(value) {
  if (typeof value !== "string") return value ?? "";
  const isPlainNumber = /^-?(0|[1-9]\d{0,10})(\.\d{0,8}[1-9])?$/.test(value);
  const text = !isPlainNumber && (FORMULA_START.test(value) || RETYPED.test(value)) ? `'${value}` : value;
  return `"${text.replaceAll('"', '""')}"`;
}

function saveFile(name, type, text) {
  const href = URL.createObjectURL(new Blob([text], { type }));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** `records` are objects with the same keys. Without the byte order mark, Excel would not read UTF-8. */
function saveCsv(name, records) {
  const lines = [Object.keys(records[0] ?? {}), ...records.map(Object.values)];
  saveFile(name, "text/csv", `\ufeff${lines.map((cells) => `${cells.map(csvCell).join(",")}\r\n`).join("")}`);
}

/** The two buttons of a chart. `figure` and `records` are called only when the reader saves. */
function saveButtons(name, figure, records) {
  const saveSvg = () =>
    saveFile(`${name}.svg`, "image/svg+xml", new XMLSerializer().serializeToString(figure()));
  return h(
    "div.saving",
    h("button", { onclick: saveSvg, title: "Save the chart as SVG" }, "SVG"),
    h("button", { onclick: () => saveCsv(`${name}.csv`, records()), title: "Save its data as CSV" }, "CSV"),
  );
}
