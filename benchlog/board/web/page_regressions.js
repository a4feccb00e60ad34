// Every commit that changed a level, the open ones first, each with what to do about it.

import { linkHere, setting } from "./address.js";
import { changeTable, stateOf } from "./change_table.js";
import { load } from "./data.js";
import { el, joined } from "./dom.js";
import { counted, listed, placeOf, short, whole } from "./format.js";
import { chosenRef, commitLink, copyable, emptyState, heading, refPicker, timeAgo, titleOf } from "./parts.js";

const STATES = ["open", "changed", "accepted", "fixed", "improved"];
const UNFOLDED_SERIES = 6;

export async function regressionsPage(visit) {
  const ref = chosenRef(visit.board);
  const found = visit.board.refs.length > 0 && (await load("regressions", ref));
  const entries = (found?.entries ?? []).toSorted((a, b) => STATES.indexOf(a.state) - STATES.indexOf(b.state));
  const state = setting("state");
  const shown = entries.filter((entry) => !state || entry.state === state);
  const choice = (name) => {
    const count = entries.filter((entry) => !name || entry.state === name).length;
    const attributes = { href: linkHere({ state: name }), "aria-current": String(name === state) };
    return el("a", attributes, `${name ?? "all"} ${whole(count)}`);
  };
  return [
    heading(
      "Regressions",
      "Each commit at which a series moved and stayed. The last commit's verdict is on the overview.",
    ),
    visit.board.refs.length > 0 &&
      el("div.controls", el("div.choices", [null, ...STATES].map(choice)), refPicker(visit.board)),
    shown.map((entry) => entryPanel(entry, ref)),
    !shown.length &&
      emptyState(
        entries.length ? `None is ${state}` : "No series has changed level",
        "A change is listed once two commits are at the new level, after five or more at the old one.",
      ),
  ];
}

function entryPanel(entry, ref) {
  const { changes, commit, previous_commit: previous, commits_in_range: between } = entry;
  const [{ repository, id }] = changes;
  const distinct = (pick) => [...new Set(changes.map(pick))].filter(Boolean);
  const first = commitLink({ commit, repository }) ?? el("code", `run ${short(id)}`);
  const [seen, rest] = [changes.slice(0, UNFOLDED_SERIES), changes.slice(UNFOLDED_SERIES)];
  const restNames = [...new Set(rest.map((change) => titleOf(change.benchmark)))];
  return el(
    `article.panel.entry.${entry.state === "open" ? "alarmed" : ""}`,
    { "data-key": commit || id },
    el(
      "header",
      el("h2", between > 1 && [commitLink({ commit: previous, repository }), ".."], first),
      el("span", stateOf(entry.state, entry.fixed_by, repository)),
      el(
        "span.quiet",
        joined([
          timeAgo(entry.commit_time),
          between > 1 ? `one of ${counted(between, "commit")}` : !between && previous && `since ${short(previous)}`,
          `${whole(changes.length)} series`,
          listed(distinct(placeOf), 4),
        ]),
      ),
    ),
    changeTable(seen, ref, entry),
    rest.length > 0 &&
      el(
        "details",
        el("summary", `${whole(rest.length)} more series: ${listed(restNames, 8)}`),
        changeTable(rest, ref, entry),
      ),
    entry.accept &&
      el(
        "details.actions",
        { open: entry.state === "open" && entry.bisect.length <= 2 },
        el("summary", "Bisect or accept"),
        el(
          "div",
          entry.bisect.length > 0 && copyable("Prove the commit, and name the function", entry.bisect.join("\n")),
          copyable("Accept it, in benchlog.yaml", entry.accept),
        ),
      ),
  );
}
