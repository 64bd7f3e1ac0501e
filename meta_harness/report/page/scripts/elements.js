// Builds elements. Whatever is not already a node becomes a text node, which is what keeps text text.

const SVG_TAGS = new Set(["svg", "path", "line", "rect", "circle", "text", "title"]);
const INVISIBLE = /[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028\u2029\ufffe\uffff\p{Cf}\p{Cs}\p{DI}]/gu;
/** An emoji may hold joiners and a variation selector, which hide nothing. */
const EMOJI =
  /(\p{Extended_Pictographic}(?:\ufe0f|\p{EMod})?(?:\u200d\p{Extended_Pictographic}(?:\ufe0f|\p{EMod})?)*)/u;

/** Spells out the characters that cannot be seen, or that could hide text or reorder it. */
function visible(value) {
  const text = String(value);
  if (text.search(INVISIBLE) < 0) return text;
  const spelled = (found) => {
    const digits = found.codePointAt(0).toString(16).padStart(4, "0");
    return digits.length > 4 ? `\\u{${digits}}` : `\\u${digits}`;
  };
  return text
    .split(EMOJI)
    .map((part, n) => (n % 2 ? part : part.replace(INVISIBLE, spelled)))
    .join("");
}

/** For sentences, in which backticks mark code. Rows, prompts and replies are shown as they are. */
function withCode(sentence) {
  return sentence.split(/`([^`\n]+)`/).map((part, n) => (n % 2 ? h("code", part) : part));
}

/** The start of a text. It never ends inside an image's tag or a character. */
function shortened(text, most) {
  if (text.length <= most) return text;
  return `${text.slice(0, most).replace(/<image [0-9a-f]*$|[\ud800-\udbff]$/, "")}…`;
}

function nodes(children) {
  const present = [children]
    .flat(Infinity)
    .filter((child) => child != null && child !== false && child !== "");
  return present.map((child) => (child instanceof Node ? child : visible(child)));
}

/** `h("a.chip", {href}, "text")`. The attributes are optional, and those named `on...` are listeners. */
function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "title" && value) element.setAttribute(name, visible(value));
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  if (classes.some(Boolean)) element.classList.add(...classes.filter(Boolean));
  for (const child of nodes(children)) element.append(child);
  return element;
}

function fill(element, ...children) {
  element.replaceChildren(...nodes(children));
}

/** Every card has an id, by which the reader's place in it is found again. */
function card(title, { id = `card-${title}`, note, tools }, ...body) {
  const head = h(
    "header",
    h("div", h("h2", title), note && h("p.note", note)),
    tools && h("div.tools", tools),
  );
  return h("section.card", { id }, head, body);
}

function tile(label, value, note) {
  return h("div.tile", h("dt", label), h("dd", h("strong", value), note && h("span.note", note)));
}

/** A table whose first columns are words, and whose others are figures. */
function figureTable(titles, rows, wordColumns = 1) {
  const line = (tag, cells) =>
    h(
      "tr",
      cells.map((cell, n) => h(n < wordColumns ? tag : `${tag}.figure`, cell)),
    );
  const body = rows.map((row) => line("td", row));
  return h("div.scroller", h("table", h("thead", line("th", titles)), h("tbody", body)));
}

function legendKey({ words, kind = "", shade }) {
  return h(`span.key.${kind}`, { style: `--key: var(--${shade})` }, words);
}

function empty(...words) {
  return h("p.empty", words);
}

/** `options` are pairs of a value and its label. */
function menu(id, label, options, chosen, choose) {
  const choices = options.map(([value, text]) => h("option", { value, selected: value === chosen }, text));
  return h(
    "label.menu",
    label,
    h("select", { id, onchange: (event) => choose(event.target.value) }, choices),
  );
}

/** A link that a key also follows. Without an address it is shown as out of reach. */
function shortcut(label, key, href) {
  return h("a.button", { href, "data-key": key, "aria-disabled": !href && "true" }, label, h("kbd", key));
}

/** Makes a group of links one stop for Tab, within which the arrow keys move. */
function roving(container, links) {
  const steps = { ArrowDown: 1, ArrowRight: 1, ArrowUp: -1, ArrowLeft: -1, Home: -Infinity, End: Infinity };
  const enter = (chosen) => links.forEach((link) => (link.tabIndex = link === chosen ? 0 : -1));
  enter(links[0]);
  for (const link of links) link.onfocus = () => enter(link);
  container.onkeydown = (event) => {
    const from = links.indexOf(event.target);
    if (from < 0 || !steps[event.key] || event.altKey || event.metaKey) return;
    event.preventDefault();
    links[clamp(from + steps[event.key], 0, links.length - 1)].focus();
  };
  return container;
}

function clamp(value, low, high) {
  return Math.min(Math.max(value, low), high);
}

/** The value that a colour has in a theme, by default the present one, for what CSS cannot paint. */
function colour(name, theme = "inherit") {
  const probe = document.body.appendChild(h("i", { style: `color-scheme: ${theme}; color: var(--${name})` }));
  const value = getComputedStyle(probe).color;
  probe.remove();
  return value;
}
