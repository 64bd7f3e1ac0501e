// Numbers in words. An unknown price is never written as a number.

const SPLIT_NAMES = { search: "search", select: "select", heldout: "held-out" };

/** Rounds as Python does, so that a figure reads the same here, in the verdict's words and in the terminal. */
function fixed(value, digits) {
  const [, kept, rest] = value.toFixed(100).match(new RegExp(`^(.*\\.\\d{${digits}})(\\d*)$`)) ?? [];
  const towardsEven = /^50*$/.test(rest) && /[02468]\.?$/.test(kept);
  return towardsEven ? kept.replace(/\.$/, "") : value.toFixed(digits);
}

const THOUSANDS = new Intl.NumberFormat("en");
const decimal = (value) => (value == null ? "–" : fixed(value, 3));
const signed = (value) => (value == null ? "–" : `${value < 0 ? "−" : "+"}${fixed(Math.abs(value), 3)}`);
const whole = (value) => (value == null ? "–" : THOUSANDS.format(fixed(value, 0)));
const brief = (value) => (value == null ? "–" : String(Number(fixed(value, 3))));
const percent = (share) => (share == null ? "–" : `${fixed(100 * share, 1)}%`);
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const sum = (values) => values.reduce((total, value) => total + value, 0);

function dollars(usd) {
  if (usd == null) return "unknown";
  return `$${fixed(usd, usd >= 0.1 || !usd ? 2 : Math.min(1 - Math.floor(Math.log10(usd)), 12))}`;
}

function price({ usd = 0, unpriced = 0 }) {
  if (!unpriced) return dollars(usd);
  return usd ? `${dollars(usd)} + unknown` : "unknown";
}

function spendWords(spend) {
  return `${counted(spend.calls ?? 0, "call")} · ${whole(spend.tokens ?? 0)} tokens · ${price(spend)}`;
}

function totalSpend(spends) {
  const total = (field) => sum(spends.map((spend) => spend[field]));
  const usd = Number(total("usd").toFixed(12));
  return { calls: total("calls"), tokens: total("tokens"), usd, unpriced: total("unpriced") };
}

function duration(seconds) {
  if (seconds < 59.95) return `${fixed(seconds, 1)} s`;
  const rounded = Math.round(seconds);
  if (rounded < 3600) return `${Math.floor(rounded / 60)} min ${rounded % 60} s`;
  return `${Math.floor(rounded / 3600)} h ${Math.floor((rounded % 3600) / 60)} min`;
}

/** The words that follow a count of items, if the interval rests on groups of them. */
function inGroups({ groups }) {
  return groups ? ` in ${counted(groups, "group")}` : "";
}

function intervalWords([low, high]) {
  return `95% interval ${signed(low)} to ${signed(high)}`;
}

function tone([low, high]) {
  return low > 0 ? "good" : high < 0 ? "bad" : "plain";
}

/** A gain and its interval on a line through zero, less any margin. Bars that are to be compared share `span`. */
function intervalBar(gain, interval, span = interval, margin = 0) {
  const [least, most] = [Math.min(-margin, ...span), Math.max(0, ...span)];
  const at = (value) => (most > least ? 8 + (84 * (value - least)) / (most - least) : 50);
  const [low, high] = interval.map(at);
  return h(
    `div.interval.${tone(interval.map((end) => end + margin))}`,
    { role: "img", "aria-label": `${signed(gain)}, ${intervalWords(interval)}` },
    h("span.zero", { style: `left: ${at(-margin)}%`, "data-value": margin ? `−${margin}` : "0" }),
    h("span.range", { style: `left: ${low}%; width: ${high - low}%` }),
    h("span.point", { style: `left: ${at(gain)}%` }),
  );
}

function meter(share) {
  return h("span.meter", h("span", { style: `width: ${100 * clamp(share, 0, 1)}%` }));
}
