// The grid of candidates by items. Each row is a canvas, because a large sweep has 150,000 cells.

const matrixChoices = { split: "search", against: "parent", order: "difficulty", row: 0, column: 0 };
const MATRIX = { row: 22, widestLabel: 330, widestCanvas: 30000 };
const MATRIX_KEYS = {
  fixed: "fixed",
  broke: "broke",
  crashed: "crashed",
  right: "good, as before",
  wrong: "poor, as before",
};

function matrixSplit(sweep) {
  return splitsOf(sweep).includes(matrixChoices.split) ? matrixChoices.split : sweep.split;
}

function matrixCard(sweep) {
  const body = h("div.pending", empty("Reading the scores…"));
  const splits = splitsOf(sweep);
  matrixChoices.split = matrixSplit(sweep);
  const draw = async () => {
    const { split } = matrixChoices;
    const scores = await sweep.load(`matrix/${split}`).catch((error) => error);
    if (!body.isConnected || split !== matrixChoices.split) return;
    fill(body, scores instanceof Error ? empty(scores.message) : matrixBody(sweep, scores, body.clientWidth));
    body.classList.remove("pending");
  };
  const choice = (name, title, options) =>
    menu(`matrix-${name}`, title, options, matrixChoices[name], (value) => {
      matrixChoices[name] = value;
      draw();
    });
  const tools = [
    choice(
      "split",
      "Items",
      splits.map((split) => [split, SPLIT_NAMES[split]]),
    ),
    choice("against", "Against", [
      ["parent", "parent"],
      ["baseline", "baseline"],
    ]),
    choice("order", "Order", [
      ["difficulty", "easiest first"],
      ["id", "by id"],
    ]),
  ];
  whenShown(draw);
  const keys = Object.entries(MATRIX_KEYS).map(([shade, words]) => legendKey({ words, shade }));
  const note = h("span.legend", keys);
  return card("What each candidate fixed and broke", { id: "items", note, tools }, body);
}

function itemOrder(sweep, { items, scores }) {
  const numbers = items.map((_, number) => number);
  if (matrixChoices.order === "id") return numbers;
  const lists = Object.values(scores);
  const ease = numbers.map((number) => {
    const known = lists.map((list) => list[number]).filter((score) => score !== null);
    return known.length
      ? (sweep.item_sign * known.reduce((sum, score) => sum + score)) / known.length
      : -Number.MAX_VALUE;
  });
  return numbers.sort((a, b) => ease[b] - ease[a]);
}

/** Where a score lies between the worst and the best, from 0 to 1. Scores within 0 to 1 keep that scale. */
function goodnessScale(sweep, scores) {
  let [low, high] = [0, 1];
  for (const list of Object.values(scores)) {
    for (const score of list) [low, high] = [Math.min(low, score), Math.max(high, score)];
  }
  return (score) => (sweep.item_sign > 0 ? score - low : high - score) / (high - low);
}

function matrixRow(sweep, { id, ours, marks, theirs }, { order, cell, shades, goodness }) {
  const canvas = h("canvas", { width: order.length * cell, height: 1 });
  const pen = canvas.getContext("2d");
  const tally = { fixed: 0, broke: 0 };
  order.forEach((number, column) => {
    if (ours[number] === null) return;
    const paint = (kind, strength = 1) => {
      [pen.fillStyle, pen.globalAlpha] = [shades[kind], strength];
      pen.fillRect(column * cell, 0, cell - (cell > 3), 1);
    };
    const kind = { 1: "fixed", "-1": "broke" }[change(sweep, ours[number], theirs?.[number])];
    if (kind) tally[kind]++;
    if (marks[number] === "c") return paint("crashed");
    paint(kind ?? "wrong");
    if (!kind) paint("right", goodness(ours[number]));
  });
  const counts = theirs && [h("span.count.good", `+${tally.fixed}`), h("span.count.bad", `−${tally.broke}`)];
  canvas.style.width = `${canvas.width}px`;
  return h("div.line", h("div.label", candidateLink(sweep, id, { tabindex: -1 }), counts), canvas);
}

function matrixBody(sweep, matrix, width) {
  const { items, scores } = matrix;
  const rows = Object.entries(scores).map(([id, ours]) => {
    const rival = matrixChoices.against === "parent" ? rivalOf(sweep, id, scores) : sweep.baseline;
    const compared = rival !== id && scores[rival];
    return { id, ours, marks: matrix.marks[id], rival: compared ? rival : null, theirs: compared || null };
  });
  if (!rows.length) return empty("No candidate has run on these items.");
  const label = Math.min(MATRIX.widestLabel, Math.round(0.36 * width));
  const fitting = clamp(Math.floor((width - label - 20) / items.length), 3, 40);
  const layout = {
    label,
    order: itemOrder(sweep, matrix),
    cell: clamp(Math.floor(MATRIX.widestCanvas / items.length), 1, fitting),
    shades: Object.fromEntries(Object.keys(MATRIX_KEYS).map((kind) => [kind, colour(kind)])),
    goodness: goodnessScale(sweep, scores),
  };
  const lines = rows.map((row) => matrixRow(sweep, row, layout));
  return matrixWithCursor(sweep, items, rows, layout, lines);
}

function matrixWithCursor(sweep, items, rows, { order, cell, label }, lines) {
  const cursor = h("div.cursor", { style: `width: ${cell}px` });
  const reading = h(
    "p.reading",
    { "aria-live": "polite" },
    "Point at a cell, or move with the arrow keys. Enter opens it.",
  );

  function point(row, column) {
    row = matrixChoices.row = clamp(row, 0, rows.length - 1);
    column = matrixChoices.column = clamp(column, 0, order.length - 1);
    Object.assign(cursor.style, { top: `${row * MATRIX.row}px`, left: `${label + column * cell}px` });
    const [{ id, ours, marks, rival, theirs }, number] = [rows[row], order[column]];
    const own =
      { "-": `${id} has no score`, c: `${id} crashed` }[marks[number]] ??
      `${id} scored ${brief(ours[number])}`;
    const other = rival ? `, ${rival} ${brief(theirs[number])}` : "";
    fill(reading, h("strong", itemName(sweep, items[number])), ` ${own}${other} · `, items[number].input);
  }

  function open() {
    const { split, row, column } = matrixChoices;
    location.hash = sweep.link("item", { split, n: order[column], a: rows[row].id, b: rows[row].rival });
  }

  function pointAt(event) {
    if (event.target.tagName !== "CANVAS") return false;
    point(lines.indexOf(event.target.parentNode), Math.floor(event.offsetX / cell));
    return true;
  }

  function onkeydown(event) {
    const moves = {
      ArrowUp: [-1, 0],
      ArrowDown: [1, 0],
      ArrowLeft: [0, -1],
      ArrowRight: [0, 1],
      PageUp: [-10, 0],
      PageDown: [10, 0],
      Home: [0, -Infinity],
      End: [0, Infinity],
    };
    if (event.key === "Enter") return open();
    if (!moves[event.key] || event.altKey || event.metaKey) return;
    event.preventDefault();
    const [down, across] = moves[event.key];
    point(matrixChoices.row + down, matrixChoices.column + across * (event.shiftKey ? 10 : 1));
    cursor.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  const grid = h(
    "div.matrix.scroller.tall",
    {
      id: "matrix",
      tabindex: 0,
      role: "application",
      "aria-label": "Candidates by items. The arrow keys move, and Enter opens the item.",
      style: `--row: ${MATRIX.row}px; --label: ${label}px`,
      onkeydown,
      onfocus: () => point(matrixChoices.row, matrixChoices.column),
      onmousemove: pointAt,
      onclick: (event) => pointAt(event) && open(),
    },
    lines,
    cursor,
  );
  return [grid, reading];
}
