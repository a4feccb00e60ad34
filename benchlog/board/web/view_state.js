// What a reader has done to a page and the URL does not hold: scrolling, open sections and focus.
// It outlasts an update of the page, and is kept with the browser's history for Back.

const FOCUSABLE = "a, button, input, select, summary, [tabindex]";

/** Each element by a name that the same element has once the page has been built again. */
function byName(root, selector) {
  const seen = new Map();
  return new Map(
    [...root.querySelectorAll(selector)].map((element) => {
      const section = element.closest("[data-key]")?.dataset.key ?? "";
      const own = element.id || element.getAttribute("href") || element.getAttribute("aria-label") || "";
      const name = [section, element.tagName, own || (element.matches("button") ? element.textContent : "")].join("\n");
      seen.set(name, (seen.get(name) ?? 0) + 1);
      return [`${name}\n${seen.get(name)}`, element];
    }),
  );
}

export function capture(root) {
  const read = (selector, pick) =>
    [...byName(root, selector)].map(([name, each]) => [name, pick(each)]).filter(([, value]) => value !== null);
  const active = document.activeElement;
  return {
    top: scrollY,
    open: read("details", (details) => details.open),
    scrolled: read(".scrolls", (box) => (box.scrollLeft || box.scrollTop ? [box.scrollLeft, box.scrollTop] : null)),
    focused: root.contains(active) ? read(FOCUSABLE, (each) => (each === active ? selectionOf(each) : null)) : [],
  };
}

function selectionOf(element) {
  return typeof element.selectionStart === "number" ? [element.selectionStart, element.selectionEnd] : [];
}

export function restore(root, state) {
  const apply = (selector, values, set) => {
    const elements = values.length ? byName(root, selector) : new Map();
    for (const [name, value] of values) if (elements.has(name)) set(elements.get(name), value);
  };
  apply("details", state.open, (details, open) => Object.assign(details, { open }));
  apply(".scrolls", state.scrolled, (box, [left, top]) => box.scrollTo(left, top));
  apply(FOCUSABLE, state.focused, (element, selection) => {
    element.focus({ preventScroll: true });
    if (selection.length) element.setSelectionRange(...selection);
  });
}

/** Fills a part of a page anew, and leaves it as the reader had it. */
export function refill(element, fill) {
  const state = capture(element);
  fill();
  restore(element, state);
}

const left = new Map();

/** Names the browser's present entry of history, so that Back finds what was kept under that name. */
export function historyEntry() {
  if (!history.state?.entry) history.replaceState({ entry: `${Date.now()} ${Math.random()}` }, "");
  return history.state.entry;
}

export function keep(entry, state) {
  left.set(entry, state);
}

export function kept(entry) {
  return left.get(entry) ?? history.state?.view ?? null;
}

/** For a reload, and for coming back from another site. */
export function keepInHistory(state) {
  history.replaceState({ ...history.state, view: state }, "");
}
