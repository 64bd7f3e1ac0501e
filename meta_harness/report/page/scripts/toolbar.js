// The bar at the top, the keys that work everywhere, and start-up.

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const THEME_KEY = "meta-harness-theme";
const STATES = {
  running: ["good", "Live", "The sweep is running, and this page follows it."],
  finished: ["accent", "Finished", "The sweep has ended."],
  stopped: ["warn", "Stopped", "The sweep stopped before its end. meta-harness resume continues it."],
  queued: ["plain", "Queued", "Another sweep of the grid is running."],
  waiting: ["plain", "Waiting for drafts", "The sweep waits for its external proposer."],
  snapshot: ["warn", "Unfinished", "The sweep was still running when this report was written."],
  disconnected: ["bad", "Disconnected", "meta-harness view no longer answers."],
};

function drawPlaces(index, sweep) {
  const place = (words, key, href) => {
    const isView = href === location.hash || (!shown.query?.at && href === location.hash.split("?")[0]);
    const current = isView || (!location.hash.slice(2) && key === (index.grid ? "a" : "o"));
    // Following a link to the present address is no navigation, but should still go to its section.
    const onclick = () => href === location.hash && arrive({ query: shown.query }, { afresh: true });
    return h("a", { href, "data-key": key, "aria-current": current && "page", onclick }, words);
  };
  fill(
    document.getElementById("places"),
    index?.grid && place("All sweeps", "a", "#/"),
    sweep && [
      place("Overview", "o", sweep.link("overview")),
      place("Candidates", "c", sweep.link("overview", { at: "candidates" })),
      !sweep.lacks && [
        place("Grid", "i", sweep.link("overview", { at: "items" })),
        place("Items", "e", sweep.link("items")),
        place("Labels", "w", sweep.link("labels")),
        place("Timeline", "m", sweep.link("timeline")),
      ],
      sweep.best &&
        place(sweep.winner ? "Winner" : "Leader", "b", sweep.link("candidate", { id: sweep.best })),
      sweep.transcripts.length > 0 &&
        place("Proposer", null, sweep.link("proposer", { n: sweep.transcripts.at(-1) })),
    ],
  );
}

/** A report says nothing if its sweep had finished, and never that it is live. */
function stateChip(state) {
  if (!state || (!LIVE && state === "finished")) return null;
  const [shade, words, title] = !LIVE && state === "running" ? STATES.snapshot : STATES[state];
  return h(`span.chip.${shade}`, { title }, words);
}

function drawMarks(reached = true) {
  const title = "This page shows select and held-out items. Do not show it to a proposer.";
  fill(
    document.getElementById("marks"),
    stateChip(reached ? shown.state : "disconnected"),
    shown.index?.hidden_rows && h("span.chip.warn", { title }, "Holds hidden rows"),
  );
}

/** A browser may forbid storage. The choice then lasts until the page is closed. */
function storedTheme(chosen) {
  try {
    if (chosen) localStorage.setItem(THEME_KEY, chosen);
    return localStorage.getItem(THEME_KEY);
  } catch {
    return chosen;
  }
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const dark = dataset.theme ? dataset.theme === "dark" : prefersDark.matches;
  dataset.theme = storedTheme(dark ? "light" : "dark");
  show({ inPlace: true });
}

async function startFiltering() {
  if (!shown.sweep) return;
  if (!document.getElementById("filter")) {
    history.pushState(null, "", shown.sweep.link("overview", { at: "candidates" }));
    await show();
  }
  document.getElementById("filter").select();
}

function onKey(event) {
  const help = document.getElementById("keys");
  if (document.querySelector("dialog[open]")) return;
  if (event.key === "Escape" && event.target.matches("input, select"))
    return main.focus({ preventScroll: true });
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select")) return;
  const actions = {
    t: switchTheme,
    u: () => shown.up && (location.hash = shown.up),
    "?": () => help.showModal(),
    "/": startFiltering,
  };
  const link = [...document.querySelectorAll("a[data-key][href]")].find(
    ({ dataset }) => dataset.key === event.key,
  );
  if (!link && !actions[event.key]) return;
  event.preventDefault();
  if (link) link.click();
  else actions[event.key]();
}

async function start() {
  const help = document.getElementById("keys");
  if (storedTheme()) document.documentElement.dataset.theme = storedTheme();
  for (const dialog of document.querySelectorAll("dialog")) dialog.onclick = () => dialog.close();
  document.getElementById("help").onclick = () => help.showModal();
  document.getElementById("theme").onclick = switchTheme;
  prefersDark.onchange = matchMedia("(max-width: 700px)").onchange = () => show({ inPlace: true });
  addEventListener("keydown", onKey);
  watchAddress();
  watchGestures();
  const version = LIVE && (await request("version").catch(() => null));
  await show();
  if (LIVE) follow(version, () => show({ inPlace: true }), drawMarks);
}
