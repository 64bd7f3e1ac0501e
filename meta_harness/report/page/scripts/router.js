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

function overview(sweep, query, index) {
  // These need every trace. Asked for now, they are read while the rest is being drawn.
  const keys = sweep.lacks ? ["spent"] : [`matrix/${matrixSplit(sweep)}`, "spent"];
  const slow = Promise.allSettled(keys.map(sweep.load));
  const content = [
    sweepHeading(sweep, index.grid?.cells[sweep.place].values),
    verdictCard(sweep),
    chartCards(sweep),
    lineageCard(sweep),
    candidateTable(sweep),
    !sweep.lacks && matrixCard(sweep),
  ];
  return { title: sweep.name, content, slow };
}

function currentAddress() {
  const [path, search] = location.hash.slice(2).split("?");
  const [place, name = "overview"] = path.split("/");
  return { place, name, query: Object.fromEntries(new URLSearchParams(search)) };
}

async function resolveAddress() {
  const { place, name, query } = currentAddress();
  const index = await load("index");
  if (index.grid && !place) return { index, query, ...(await comparisonView(index)) };
  const sweep = await openSweep(Number(place));
  const views = {
    candidate: candidateView,
    items: itemsView,
    item: itemView,
    labels: labelsView,
    learning: learningView,
    proposer: proposerView,
    timeline: timelineView,
  };
  const view = Object.hasOwn(views, name) ? views[name] : overview;
  const drawn = await Promise.resolve(view(sweep, query, index)).catch(failure);
  return { index, sweep, query, state: sweep.state, up: index.grid && "#/", ...drawn };
}

function failure(error) {
  return { title: "Not available", content: h("section.card", empty(withCode(error.message))) };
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

/** Draws the view at the present address. With `inPlace` the reader keeps their place in it. */
async function show({ inPlace = false } = {}) {
  const turn = ++drawing;
  main.setAttribute("aria-busy", "true");
  const address = location.hash;
  const view = await resolveAddress().catch(failure);
  if (turn !== drawing) return;
  const jobs = afterwards.splice(0);
  const staying = inPlace && address === shown.address;
  if (staying) {
    await view.slow; // Or those parts would blink at every update.
    await untilReaderRests();
  }
  if (turn !== drawing) return;
  const restore = staying ? bookmark() : () => arrive(view);
  shown = { ...view, address };
  replaceView(view);
  const scrolled = scrollY;
  await Promise.all(jobs.map((job) => job()));
  if (turn !== drawing) return;
  if (staying || scrollY === scrolled) restore();
  main.removeAttribute("aria-busy");
}

function replaceView({ title, content, index, sweep }) {
  const notices = [index?.left_out && `${index.left_out} ${SEE_EVERYTHING}`, sweep?.lacks];
  fill(
    main,
    notices.map((notice) => notice && h("p.notice", withCode(notice))),
    content,
  );
  document.title = `${title} · Meta-Harness`;
  drawPlaces(index, sweep);
  drawMarks();
}

/** Changes the address without leaving the reader's place or adding to their history. */
function stay(address) {
  history.replaceState(history.state, "", address);
  shown.address = location.hash;
  show({ inPlace: true });
}

function watchAddress() {
  history.scrollRestoration = "manual";
  addEventListener("hashchange", () => {
    scrolledTo.set(shown.address, bookmark());
    show();
  });
}
