// Small pieces that several pages show.

import { link, linkHere, remember, setting } from "./address.js";
import { el, fill } from "./dom.js";
import { ago, counted, short, when } from "./format.js";

// What people are shown for a benchmark: its title from benchlog.yaml, or else its name.

let titles = new Map();

export function setTitles(pairs) {
  titles = new Map(pairs);
}

export function titleOf(name) {
  return titles.get(name) ?? name;
}

export function benchmarkLink(name, ref) {
  return el("a.name", { href: link("benchmark", { name, ref }), title: titles.has(name) && name }, titleOf(name));
}

// Badges, links, panels and controls.

const BADGES = {
  regressed: ["worse"],
  worse: ["worse"],
  improved: ["better"],
  better: ["better"],
  changed: ["warning"],
  open: ["worse", "●"],
  accepted: ["", "✓"],
  muted: ["", "–"],
  waiting: ["warning", "…"],
  fixed: ["better", "✓"],
  missing: ["worse", "?"],
  failed: ["worse", "✕"],
  interrupted: ["warning", "■"],
  inconclusive: ["warning", "?"],
  unproven: ["warning", "?"],
  stopped: ["warning", "■"],
  disturbed: ["warning", "!"],
  running: ["better", "●"],
  ok: ["", "✓"],
};

export function toneOf(word) {
  return BADGES[word]?.[0] ?? "";
}

/** The colour and the word say whether it is good. An arrow only says which way the figure's `change` went. */
export function badge(word, detail = "", change = null) {
  const [tone, mark] = BADGES[word] ?? ["", ""];
  const glyph = mark ?? (change ? (change > 0 ? "▲" : "▼") : "");
  return el(
    `span.badge.${tone}`,
    glyph && el("span", { "aria-hidden": "true" }, `${glyph} `),
    `${word} ${detail}`.trim(),
  );
}

export function commitLink({ commit, repository }) {
  if (!commit) return null;
  const name = el("code", short(commit));
  // The address comes from whoever wrote the run, so it is a link only if it is the web's.
  if (!/^https?:\/\//.test(repository)) return name;
  return el("a", { href: `${repository}/commit/${encodeURIComponent(commit)}`, rel: "noreferrer" }, name);
}

export function runLink(run) {
  return el("a", { href: link("run", { id: run.id }) }, `run ${run.run || short(run.id)}`);
}

export function runName(run) {
  return `${titleOf(run.benchmark)}, run ${run.run || short(run.id)}`;
}

export function timeAgo(seconds) {
  return el("time", { title: when(seconds) }, ago(seconds));
}

export function heading(title, ...under) {
  document.title = `${title} · benchlog`;
  return el(
    "div.heading",
    el("h1", title),
    under.filter(Boolean).map((line) => el("p.quiet", line)),
  );
}

export function panel(title, ...content) {
  return el("section.panel", { "data-key": typeof title === "string" && title }, title && el("h2", title), content);
}

export function emptyState(title, ...advice) {
  return el(
    "section.panel.empty",
    el("h2", title),
    advice.map((line) => el("p", line)),
  );
}

export function control(label, ...inputs) {
  return el("label.control", el("span", label), inputs);
}

export function slider(label, name, { min, max, step = 1, usual }, onChange) {
  const input = el("input", { type: "range", id: name, min, max, step, value: setting(name) ?? usual });
  const shown = el("output", input.value);
  input.addEventListener("input", () => {
    fill(shown, input.value);
    remember({ [name]: input.value });
    onChange();
  });
  return { element: control(label, input, shown), value: () => Number(input.value) };
}

export function toggle(label, name, onChange) {
  const input = el("input", { type: "checkbox", id: name, checked: setting(name) === "1" });
  input.addEventListener("change", () => {
    remember({ [name]: input.checked ? "1" : null });
    onChange();
  });
  return { element: el("label.control", input, label), value: () => input.checked };
}

export function chosenRef(board) {
  return setting("ref") ?? board.refs[0] ?? "";
}

export function refPicker(board) {
  const chosen = chosenRef(board);
  const options = [...new Set([...board.refs, chosen])].map((ref) =>
    el("option", { value: ref, selected: ref === chosen }, ref || "(no ref)"),
  );
  const onchange = (event) => location.assign(linkHere({ ref: event.target.value }));
  return control("Ref", el("select", { id: "ref", onchange }, options));
}

export function facts(entries) {
  return el(
    "dl.facts",
    entries.filter(([, value]) => value).map(([name, value]) => el("div", el("dt", name), el("dd", value))),
  );
}

/** Text to paste elsewhere. */
export function copyable(label, text) {
  const code = el("pre.scrolls", { tabindex: 0 }, text);
  const button = el("button.copy", { type: "button", "aria-label": `Copy: ${label}` }, "Copy");
  button.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(text);
      fill(button, "Copied");
    } catch {
      getSelection().selectAllChildren(code); // Only a secure page may write to the clipboard.
      fill(button, "Selected: press Ctrl+C");
    }
  });
  return el("div.copyable", el("p.quiet", label), button, code);
}

export function bar(share) {
  return el("span.bar", { style: `--share: ${Math.min(Math.abs(share), 1)}`, "aria-hidden": "true" });
}

// Counts down to the deadlines in benchlog.yaml, by the reader's clock, so that a static site stays right.

export function deadlines(board) {
  const cards = board.deadlines.map(([title, time, day]) => {
    const left = time - Date.now() / 1000;
    const minutes = Math.floor(Math.abs(left) / 60);
    const [size, unit] = minutes >= 2 * 1440 ? [1440, "day"] : minutes >= 2 * 60 ? [60, "hour"] : [1, "minute"];
    const span = minutes ? counted(Math.floor(minutes / size), unit) : "under a minute";
    return el(
      "div.panel",
      el("strong", left < 0 ? `${span} ago` : `${span} left`),
      el("span.quiet", `${title} · ${day}`),
    );
  });
  return cards.length > 0 && el("div.deadlines", cards);
}
