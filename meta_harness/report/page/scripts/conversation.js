// A conversation, passage by passage. A kind of passage or a figure that is new still shows, in plain dress.

/** The dress of a passage, by how its heading starts. */
const SPEAKERS = [
  [/^(failure|failed|unscored|tool error)/, "fault"],
  [/^(from the user|to the user|end of the conversation)/, "said"],
  [/^user/, "user"],
  [/^model/, "model"],
  [/^tool/, "tool"],
];
const LONG = { characters: 2400, lines: 36 };

function asText(value) {
  return typeof value === "string" ? value : JSON.stringify(value);
}

/** A long text shows its two ends, where a prompt's instructions and its question are, until asked. */
function longText(text) {
  const lines = text.split("\n");
  if (text.length <= LONG.characters && lines.length <= LONG.lines) return h("pre", withPictures(text));
  const head = lines
    .slice(0, LONG.lines / 3)
    .join("\n")
    .slice(0, LONG.characters / 3);
  const tail = lines
    .slice(-LONG.lines / 3)
    .join("\n")
    .slice(-LONG.characters / 3);
  const onclick = () => {
    fill(block, withPictures(text));
    block.classList.add("whole");
    block.focus({ preventScroll: true });
  };
  const more = h(
    "button.more",
    { onclick },
    `Show ${whole(text.length - head.length - tail.length)} more characters`,
  );
  const block = h("pre", { tabindex: -1 }, withPictures(head), more, withPictures(tail));
  return block;
}

function pairs(entries) {
  return h(
    "dl.pairs",
    entries.map(([name, value]) => [h("dt", name), h("dd", longText(asText(value)))]),
  );
}

/** The id lets the reader keep their place in a conversation that is still growing. */
function passage(id, { heading, text, thinking, calls = [] }) {
  const [, name, facts] = heading.match(/^(.*?)(?: \((.*)\))?$/s);
  const [, speaker] = SPEAKERS.find(([start]) => start.test(name)) ?? [null, "aside"];
  return h(
    `article.passage.${speaker}`,
    { id },
    h("header", h("strong", name), h("span.note", facts)),
    thinking && h("details", h("summary", "Thinking"), longText(thinking)),
    text && longText(text),
    calls.map((call) => h("div.call", h("code", call.name), pairs(Object.entries(call.arguments)))),
  );
}

function outcomeBox(id, mark, outcome) {
  const {
    score,
    used = {},
    used_by_model = {},
    used_by_user,
    metrics = {},
    oddities = {},
    ...rest
  } = outcome;
  const tools = "steps" in rest ? { interventions: rest.interventions ?? 0 } : {};
  const spends = { ...used_by_model, ...(used_by_user && { "simulated user": used_by_user }) };
  const given = [
    ...[{ ...rest, ...tools }, oddities].flatMap(Object.entries).filter(([, value]) => value !== null),
    ...Object.entries(metrics).map(([name, value]) => [name, brief(value)]),
    ...Object.entries(spends).map(([name, spend]) => [name, spendWords(spend)]),
  ];
  const words = mark === "c" ? `Crashed, scored as ${brief(score)}` : `Score ${brief(score)}`;
  return h(
    "div.outcome",
    { id },
    h("header", h(`span.chip.${MARKS[mark].shade}`, words), h("span.note", spendWords(used))),
    pairs(given),
  );
}

/** Only what the harness and the simulated user said to each other. */
function dialogueBox(id, dialogue) {
  const turns = dialogue.map(({ role, text }) =>
    h(`div.turn.${role}`, h("span.note", role === "user" ? "user" : "harness"), longText(text)),
  );
  return [h("h3", "The conversation"), h("div.dialogue", { id }, turns), h("h3", "Step by step")];
}

function attempt(id, { passages, outcome, mark, dialogue }, { withInput = false } = {}) {
  const repeated = ({ heading }) =>
    (heading === "input" && !withInput) || (outcome && heading.startsWith("score "));
  return [
    outcome && outcomeBox(`${id}-outcome`, mark, outcome),
    dialogue && dialogueBox(`${id}-dialogue`, dialogue),
    passages.map((told, n) => !repeated(told) && passage(`${id}-${n}`, told)),
  ];
}

async function learningView(sweep, { id }) {
  const { steps } = await sweep.load(`learning/${id}`);
  const cards = steps.map((step, n) =>
    card(
      itemName(sweep, { task: step.task, id: step.step }),
      { id: `step-${n}`, note: step.trial > 0 && `Trial ${step.trial + 1}` },
      h("div.talk", attempt(`step-${n}`, step, { withInput: true })),
    ),
  );
  const silent = h("section.card", empty("While it learned, it made no model call and logged nothing."));
  const content = [
    h("div.heading", h("h1", "How ", candidateLink(sweep, id), " learned")),
    cards.length ? cards : silent,
  ];
  return { title: `Learning of ${id}`, content, up: sweep.link("candidate", { id }) };
}

async function proposerView(sweep, { n }) {
  const iteration = Number(n);
  const { passages } = await sweep.load(`proposer/${iteration}`);
  const neighbour = (step) =>
    sweep.transcripts.includes(iteration + step) && sweep.link("proposer", { n: iteration + step });
  const made = sweep.candidates.filter((candidate) => candidate.iteration === iteration);
  const note =
    made.length > 0 && made.map(({ id }, index) => [index ? ", " : "It wrote ", candidateLink(sweep, id)]);
  const told = passages.map((one, index) => passage(`passage-${index}`, one));
  const title = `The proposer in iteration ${iteration}`;
  const content = [
    h(
      "div.heading",
      h("h1", title),
      h("div.tools", shortcut("Previous", "k", neighbour(-1)), shortcut("Next", "j", neighbour(1))),
    ),
    card("Transcript", { note }, h("div.talk", told)),
  ];
  return { title, content, up: sweep.link("overview") };
}
