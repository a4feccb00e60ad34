// What a reader has done to a page and the URL does not hold: scrolling, sorting, open sections, focus and typed text.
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
    sorted: read("table", (table) => table.dataset.sorted ?? null),
    scrolled: read(".scrolls", (box) => (box.scrollLeft || box.scrollTop ? [box.scrollLeft, box.scrollTop] : null)),
    typed: read("form input", (input) => (input.value === input.defaultValue ? null : input.value)),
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
  apply("table", state.sorted, (table, detail) => table.dispatchEvent(new CustomEvent("sort", { detail })));
  apply(".scrolls", state.scrolled, (box, [left, top]) => box.scrollTo(left, top));
  apply("form input", state.typed, (input, value) => Object.assign(input, { value }));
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
