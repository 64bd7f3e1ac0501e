// Keeps the reader's place when a view is drawn again: scrolling, focus, selected text and what is unfolded.

/** Returns a function that finds the same node in a later drawing: from the nearest id, child by child. */
function finder(node) {
  const steps = [];
  for (; node?.parentNode && !node.id && node !== main; node = node.parentNode) {
    steps.unshift([...node.parentNode.childNodes].indexOf(node));
  }
  const start = () => (node?.id ? document.getElementById(node.id) : node);
  return () => steps.reduce((parent, step) => parent?.childNodes[step], start());
}

function keepUnfolded() {
  const folds = [...main.querySelectorAll("details")].map((fold) => [finder(fold), fold.open]);
  const texts = [...main.querySelectorAll("pre.whole")].map(finder);
  return () => {
    for (const [find, open] of folds) find()?.toggleAttribute?.("open", open);
    for (const find of texts) find()?.querySelector?.(".more")?.click();
  };
}

function keepFocus() {
  const [find, { selectionStart, selectionEnd }] = [finder(document.activeElement), document.activeElement];
  return () => {
    const element = find();
    if (element === document.body) document.activeElement.blur();
    else element?.focus?.({ preventScroll: true });
    element?.setSelectionRange?.(selectionStart, selectionEnd);
  };
}

/** A selection whose words have changed is dropped, so that nobody copies other words than they chose. */
function keepSelection() {
  const selection = getSelection();
  if (selection.isCollapsed) return () => {};
  const { anchorOffset, focusOffset } = selection;
  const [findAnchor, findFocus] = [selection.anchorNode, selection.focusNode].map(finder);
  const words = selection.getRangeAt(0).toString();
  const holds = (node, offset) => node && offset <= (node.length ?? node.childNodes.length);
  return () => {
    const [anchor, focus] = [findAnchor(), findFocus()];
    if (!holds(anchor, anchorOffset) || !holds(focus, focusOffset)) return;
    selection.setBaseAndExtent(anchor, anchorOffset, focus, focusOffset);
    if (selection.rangeCount && selection.getRangeAt(0).toString() !== words) selection.removeAllRanges();
  };
}

/** What the reader looks at stays where it is on the screen, even if something above it has grown. */
function keepScrolling() {
  const boxes = [...main.querySelectorAll(".scroller, .code")].map((box) => [
    finder(box),
    box.scrollLeft,
    box.scrollTop,
  ]);
  const edge = (element) => element.getBoundingClientRect().top;
  const landmarks = [...main.querySelectorAll(".card[id], .passage[id]")];
  const landmark = scrollY > 0 && (landmarks.find((element) => edge(element) >= 0) ?? landmarks.at(-1));
  const [top, before] = [scrollY, landmark && edge(landmark)];
  return () => {
    for (const [find, x, y] of boxes) find()?.scrollTo?.(x, y);
    const again = landmark && document.getElementById(landmark.id);
    scrollTo(0, again ? Math.round(scrollY + edge(again) - before) : top);
  };
}

/** Notes where the reader is, and returns the function that puts them back there. */
function bookmark() {
  const restorers = [keepUnfolded(), keepFocus(), keepSelection(), keepScrolling()];
  return () => restorers.forEach((restore) => restore());
}

const gestures = { isDragging: false, isComposing: false };

function watchGestures() {
  addEventListener("pointerdown", () => (gestures.isDragging = true));
  addEventListener("pointermove", (event) => (gestures.isDragging &&= event.buttons > 0));
  for (const end of ["pointerup", "pointercancel", "keydown"]) {
    addEventListener(end, () => (gestures.isDragging = false), { capture: true });
  }
  addEventListener("compositionstart", () => (gestures.isComposing = true));
  addEventListener("compositionend", () => (gestures.isComposing = false), { capture: true });
}

/** Drawing again would break off a drag, a click or the typing of a character, or close a menu. */
async function untilReaderRests() {
  const isChoosing = () => CSS.supports("selector(:open)") && main.querySelector("select:open");
  while (gestures.isDragging || gestures.isComposing || isChoosing()) await pause(100);
}
