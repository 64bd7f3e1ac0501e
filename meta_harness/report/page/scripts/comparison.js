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
  const seeds = [...new Set(sweeps.map((sweep) => sweep.seed))];
  const facts = `${counted(sweeps.length, "sweep")}, with the seed${seeds.length > 1 ? "s" : ""} ${seeds.join(", ")}`;
  const charted = sweeps.filter((sweep) => sweep.progress.some((step) => step.best !== null));
  const content = [
    h("div.heading", h("h1", name), h("span.note", `${kind}: ${facts}`)),
    armsCard(grid),
    gainsCard(name, sweeps),
    grid.kind === "ablation" && curveCards(name, charted),
  ];
  const states = sweeps.map((sweep) => sweep.state);
  const state = ["running", "queued", "stopped", "waiting", "finished"].find((one) => states.includes(one));
  return { title: name, content, state };
}

function armsCard({ kind, rows }) {
  const formats = new Map([
    ...["median", "best", "baseline", "winner"].map((name) => [name, decimal]),
    ...["gain", "low", "high"].map((name) => [name, signed]),
    ...["saving", "saving_low", "saving_high"].map((name) => [name, percent]),
    ["usd", dollars],
  ]);
  const columns = [...new Set(rows.flatMap(Object.keys))].filter((name) => !name.endsWith("_sd"));
  const words = (row, name) => {
    const [format, spread] = [formats.get(name), row[`${name}_sd`]];
    if (!format || typeof row[name] === "string") return row[name] == null ? "–" : asText(row[name]);
    return [format(row[name]), spread != null && ` ± ${format(spread).replace("+", "")}`];
  };
  const wordColumns = columns.findIndex((name) => name === "seeds" || name === "items");
  const note =
    kind === "ablation"
      ? "Means over seeds ± their standard deviation. Median and best are the proposals' search scores; gain is held-out"
      : "Held-out scores, and the gain with its 95% interval";
  const cells = rows.map((row) => columns.map((name) => words(row, name)));
  return card(
    "Comparison",
    { id: "comparison", note },
    figureTable(columns, cells, Math.max(wordColumns, 1)),
  );
}

function gainButtons(name, title, sweeps) {
  const ended = sweeps.filter((sweep) => sweep.result?.interval);
  const rows = ended.map(({ setting, result: { gain, interval } }) => ({
    label: setting,
    bars: [{ from: interval[0], to: interval[1], shade: "accent" }],
    point: gain,
  }));
  const axis = { title: "The winner's gain over the baseline, with its 95% interval" };
  const record = ({ setting, result: { verdict, split, items, gain, interval } }) => ({
    sweep: setting,
    verdict,
    split,
    items,
    gain,
    low: interval[0],
    high: interval[1],
  });
  const figure = () => rowsFigure(title, { axis, rows, guide: 0 });
  return ended.length > 0 && saveButtons(`${name}-gains`, figure, () => ended.map(record));
}

function gainsCard(name, sweeps) {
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
      h("td.figure", result ? price(totalSpend(Object.values(result.spent))) : "–"),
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
  const title = "Each winner against its baseline";
  return card(
    title,
    { id: "sweeps", note: `The dashed line is ${line}`, tools: gainButtons(name, title, sweeps) },
    h("div.scroller", h("table", h("thead", head), body)),
  );
}

/** Scores and savings cannot share an axis, so a grid over goals gets a pair of charts for each. */
function curveCards(name, sweeps) {
  const byFigure = Map.groupBy(sweeps, (sweep) => progressFigure(sweep).name);
  return [...byFigure].map(([figure, own]) => {
    const curves = (title, axis) => {
      const chart = curveChart(own, axis);
      return plotCard(name, title, h("span.legend", chart.keys.map(legendKey)), chart);
    };
    return h(
      "div.columns.two",
      curves(`Best ${figure} by evaluations`, EVALUATIONS_AXIS),
      curves(`Best ${figure} by cost`, costAxis(own.map((sweep) => sweep.progress.at(-1)))),
    );
  });
}

function curveChart(sweeps, xAxis) {
  const arms = [...new Set(sweeps.map((sweep) => sweep.arm))];
  const shade = (arm) => SERIES[arms.indexOf(arm) % SERIES.length];
  const lines = sweeps.map(({ progress, arm }) => ({
    corners: bestSoFar(progress, xAxis),
    shade: shade(arm),
  }));
  const points = sweeps.map(({ setting, link }, n) => {
    const corner = lines[n].corners.at(-1);
    return {
      corner,
      shade: lines[n].shade,
      href: link("overview"),
      words: `${setting}\n${decimal(corner[1])}`,
    };
  });
  const recordsOf = (sweep) => progressRecords(sweep).map((record) => ({ sweep: sweep.setting, ...record }));
  return {
    xAxis,
    yAxis: progressFigure(sweeps[0]).axis,
    lines,
    points,
    keys: arms.map((arm) => ({ words: arm, shade: shade(arm) })),
    records: () => sweeps.flatMap(recordsOf),
  };
}
