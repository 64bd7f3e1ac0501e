// Turns the address into a view. `#/0/item?n=3` is the view `item` of the first sweep.

const main = document.querySelector("main");
const scrolledTo = new Map();
let shown = {};
let drawing = 0;
let afterwards = [];

/** Work that needs the view on screen. It is done before the reader's place is restored. */
function whenShown(work) {
  afterwards.push(work);
}

function overview(sweep) {
  const content = [
    sweepHeading(sweep),
    verdictCard(sweep),
    chartCards(sweep),
    lineageCard(sweep),
    candidateTable(sweep),
    !sweep.lacks && matrixCard(sweep),
  ];
  return { title: sweep.name, content, slow: ["spent", `matrix/${matrixChoices.split}`] };
}

async function resolveAddress() {
  const [path, search] = location.hash.slice(2).split("?");
  const [place, name = "overview"] = path.split("/");
  const query = Object.fromEntries(new URLSearchParams(search));
  const index = await load("index");
  if (index.grid && !place) return { index, query, ...(await comparisonView(index)) };
  const sweep = await openSweep(Number(place));
  const views = { candidate: candidateView, item: itemView, learning: learningView, proposer: proposerView };
  const view = Object.hasOwn(views, name) ? views[name] : overview;
  const drawn = await Promise.resolve(view(sweep, query, index)).catch(failure);
  return { index, sweep, query, up: index.grid && "#/", ...drawn };
}

function failure(error) {
  return { title: "Not available", content: h("section.card", empty(error.message)) };
}

/** Notes where the reader is, and returns the function that puts them back there. */
function bookmark() {
  const [{ id: focused, selectionStart, selectionEnd }, top] = [document.activeElement, scrollY];
  const boxes = [...main.querySelectorAll(".scroller[id]")].map((box) => [
    box.id,
    box.scrollLeft,
    box.scrollTop,
  ]);
  return () => {
    for (const [id, x, y] of boxes) document.getElementById(id)?.scrollTo(x, y);
    document.getElementById(focused)?.focus({ preventScroll: true });
    document.getElementById(focused)?.setSelectionRange?.(selectionStart, selectionEnd);
    scrollTo(0, top);
  };
}

function arrive({ query }, { afresh = false } = {}) {
  const section = query?.at && document.getElementById(query.at);
  const remembered = !afresh && history.state?.visited && scrolledTo.get(location.hash);
  history.replaceState({ visited: true }, "");
  if (remembered) return remembered();
  (section?.querySelector("tbody a, #matrix") ?? main).focus({ preventScroll: true });
  if (section) section.scrollIntoView();
  else scrollTo(0, 0);
}

/** With `inPlace` the reader keeps their place. With `ifChanged`, a view whose basis stands is left alone. */
async function show({ inPlace = false, ifChanged = false } = {}) {
  const turn = ++drawing;
  main.setAttribute("aria-busy", "true");
  const address = location.hash;
  const view = await resolveAddress().catch(failure);
  if (turn !== drawing) return;
  const jobs = afterwards.splice(0);
  const staying = inPlace && (address === shown.address || !ifChanged);
  const basis = LIVE && view.basis && JSON.stringify(view.basis);
  if (!(ifChanged && staying && basis && basis === shown.basis)) {
    // Fetched first, or they would blink at every update.
    if (staying) await Promise.allSettled((view.slow ?? []).map((key) => view.sweep.load(key)));
    if (turn !== drawing) return;
    const restore = staying ? bookmark() : () => arrive(view);
    shown = { ...view, basis, address };
    replaceView(view);
    const scrolled = scrollY;
    await Promise.all(jobs.map((job) => job()));
    if (turn !== drawing) return;
    if (scrollY === scrolled) restore();
  }
  main.removeAttribute("aria-busy");
}

function replaceView({ title, content, index, sweep }) {
  const notice =
    index?.left_out && h("p.notice", `${index.left_out} The command meta-harness view shows everything.`);
  fill(main, notice, sweep?.lacks && h("p.notice", sweep.lacks), content);
  document.title = `${title} · Meta-Harness`;
  drawPlaces(index, sweep);
  drawMarks();
}

/** Redrawing would drop a selection or close a menu. */
function readerIsBusy() {
  const choosing = CSS.supports("selector(:open)") && main.querySelector("select:open");
  return Boolean(choosing) || !getSelection().isCollapsed;
}

/** Changes the address without leaving the reader's place or adding to their history. */
function stay(address) {
  history.replaceState(history.state, "", address);
  show({ inPlace: true });
}

function watchAddress() {
  history.scrollRestoration = "manual";
  addEventListener("hashchange", () => {
    scrolledTo.set(shown.address, bookmark());
    show();
  });
}
