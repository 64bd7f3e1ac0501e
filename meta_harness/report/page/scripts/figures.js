// Numbers in words. An unknown price is never written as a number.

const SPLIT_NAMES = { search: "search", select: "select", heldout: "held-out" };

const decimal = (value) => (value == null ? "–" : value.toFixed(3));
const signed = (value) => (value == null ? "–" : `${value < 0 ? "−" : "+"}${Math.abs(value).toFixed(3)}`);
const whole = (value) => (value == null ? "–" : Math.round(value).toLocaleString("en"));
const brief = (value) => (value == null ? "–" : String(Number(value.toFixed(3))));
const percent = (share) => (share == null ? "–" : `${(100 * share).toFixed(1)}%`);
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

function dollars(usd) {
  if (usd == null) return "unknown";
  return `$${usd.toFixed(usd >= 0.1 || !usd ? 2 : Math.min(1 - Math.floor(Math.log10(usd)), 12))}`;
}

function price({ usd = 0, unpriced = 0 }) {
  if (!unpriced) return dollars(usd);
  return usd ? `${dollars(usd)} + unknown` : "unknown";
}

function totalSpend(spent) {
  const sum = (field) => Object.values(spent).reduce((total, spend) => total + spend[field], 0);
  return { calls: sum("calls"), tokens: sum("tokens"), usd: sum("usd"), unpriced: sum("unpriced") };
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
