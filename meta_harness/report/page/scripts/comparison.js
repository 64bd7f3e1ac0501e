// A grid of sweeps: the comparison that it was run for.

const SERIES = ["accent", "warn", "good", "definition", "bad", "muted"];

function settingWords(values) {
  return Object.entries(values)
    .map(([name, value]) => `${name}=${asText(value)}`)
    .join(" ");
}

async function comparisonView({ name, grid }) {
  const sweeps = await Promise.all(
    grid.cells.map(async ({ values }, place) => {
      const { seed, ...arm } = values;
      return {
        ...(await openSweep(place)),
        setting: settingWords(values),
        arm: settingWords(arm) || "all seeds",
      };
    }),
  );
  const kind = grid.kind === "transfer" ? "A winner against its baseline, elsewhere" : "An ablation";
  const content = [
    h("div.heading", h("h1", name), h("span.note", `${kind}: ${counted(sweeps.length, "sweep")}`)),
    armsCard(grid),
    gainsCard(sweeps),
    grid.kind === "ablation" && curveCards(sweeps.filter((sweep) => sweep.leader)),
  ];
  return { title: name, content };
}

function armsCard({ kind, columns, rows }) {
  const formats = new Map([
    ...["median", "best", "baseline", "winner"].map((name) => [name, decimal]),
    ...["gain", "low", "high"].map((name) => [name, signed]),
    ...["saving", "saving_low", "saving_high"].map((name) => [name, percent]),
    ["usd", dollars],
  ]);
  const numeric = columns.map((_, n) => rows.some((row) => typeof row[n] === "number" || / ± /.test(row[n])));
  const words = (cell, n) => {
    if (typeof cell !== "number") return cell === null ? "–" : asText(cell);
    return (formats.get(columns[n]) ?? String)(cell);
  };
  const line = (tag, cells) =>
    h(
      "tr",
      cells.map((cell, n) => h(`${tag}.${numeric[n] ? "figure" : ""}`, cell)),
    );
  const note =
    kind === "ablation"
      ? "Means over seeds ± their standard deviation. Median and best are the proposals' search scores; gain is held-out"
      : "Held-out scores, and the gain with its 95% interval";
  const table = h(
    "table",
    h("thead", line("th", columns)),
    h(
      "tbody",
      rows.map((row) => line("td", row.map(words))),
    ),
  );
  return card("Comparison", { id: "comparison", note }, h("div.scroller", table));
}

function gainsCard(sweeps) {
  const margins = sweeps.map((sweep) => -(sweep.result?.margin ?? 0));
  const span = [...margins, ...sweeps.flatMap((sweep) => sweep.result?.interval ?? [])];
  const line = margins.some(Boolean) ? "the loss that the margin allows" : "no gain";
  const rows = sweeps.map(({ result, setting, link }, place) =>
    h(
      "tr",
      h("td", h("a", { id: `sweep-${place}`, href: link("overview") }, setting)),
      h("td", verdictChip(result)),
      h("td.wide", result?.interval && intervalBar(result.gain, result.interval, span, result.margin ?? 0)),
      h(
        "td.figure",
        signed(result?.gain),
        result?.interval && h("span.note", ` (${result.interval.map(signed).join(" to ")})`),
      ),
      h("td.figure", result ? price(totalSpend(result.spent)) : "–"),
    ),
  );
  const head = h(
    "tr",
    h("th", "Sweep"),
    h("th", "Verdict"),
    h("th"),
    h("th.figure", "Gain and 95% interval"),
    h("th.figure", "Cost"),
  );
  const body = h("tbody", rows);
  roving(body, [...body.querySelectorAll("a")]);
  return card(
    "Each winner against its baseline",
    { id: "sweeps", note: `The dashed line is ${line}` },
    h("div.scroller", h("table", h("thead", head), body)),
  );
}

function curveCards(sweeps) {
  if (!sweeps.length) return null;
  const arms = [...new Set(sweeps.map((sweep) => sweep.arm))];
  const shade = (arm) => SERIES[arms.indexOf(arm) % SERIES.length];
  const note = () => arms.map((arm) => h("span.key", { style: `--key: var(--${shade(arm)})` }, arm));
  const curves = (title, axis) => {
    const lines = sweeps.map(({ progress, arm }) => ({
      corners: bestSoFar(progress, axis),
      shade: shade(arm),
    }));
    const ends = sweeps.map(({ setting, link }, n) => {
      const corner = lines[n].corners.at(-1);
      return {
        corner,
        shade: lines[n].shade,
        href: link("overview"),
        words: `${setting}\n${decimal(corner[1])}`,
      };
    });
    return card(title, { note: note() }, plot(axis, SCORE_AXIS, lines, ends));
  };
  const cost = costAxis(sweeps.map((sweep) => sweep.progress.at(-1)));
  return h(
    "div.columns.two",
    curves("Best score by evaluations", EVALUATIONS_AXIS),
    curves("Best score by cost", cost),
  );
}
