// Finds runs on a static site, as the server does in the store. `site_catalogue.py` describes the files.

import { load } from "./data.js";
import { when } from "./format.js";
import { titleOf } from "./parts.js";
import { knobValue, sortedRuns } from "./sweep.js";

const SHORTEST_PREFIX = 4;
const NAME_FIELDS = ["benchmark", "device", "machine", "ref", "status", "conditions"];

async function sheetRuns(number) {
  const [{ fields }, { entries }] = await Promise.all([load("catalogue"), load("sheet", String(number))]);
  return entries.map((entry) => Object.fromEntries(fields.map((field, index) => [field, entry[index]])));
}

/** The numbers of the sheets that have a word that begins so, or with `isWhole` that very word. */
async function sheetsWith(start, isWhole) {
  const { firsts } = await load("catalogue");
  const from = Math.max(
    firsts.findLastIndex((first) => first <= start),
    0,
  );
  const parts = [...firsts.keys()].filter((part) => part === from || (part > from && firsts[part].startsWith(start)));
  const words = (await Promise.all(parts.map((part) => load("index", firsts[part])))).flatMap((part) => part.words);
  return words.flatMap(([word, ...sheets]) => ((isWhole ? word === start : word.startsWith(start)) ? sheets : []));
}

/** The runs that pass a test, among those whose id or commit begins so, newest first. */
export async function runsBeginning(start, test) {
  return runsOf(await sheetsWith(start.toLowerCase(), false), test);
}

export async function runsNumbered(number) {
  return runsOf(await sheetsWith(`#${number}`, true), (run) => run.run === number);
}

async function runsOf(sheets, test) {
  const numbers = [...new Set(sheets)].sort((a, b) => b - a);
  return (await Promise.all(numbers.map(sheetRuns))).flat().filter(test);
}

/** The one run whose id is this, or begins so. Else null. */
export async function runWithId(id) {
  const whole = await runsOf(await sheetsWith(id.toLowerCase(), true), (run) => run.id === id);
  const runs =
    whole.length || !id ? whole : await runsBeginning(id, (run) => run.id.toLowerCase().startsWith(id.toLowerCase()));
  return runs.length === 1 ? runs[0] : null;
}

/** Which sheets can have runs that fit a word, and the test of a run. */
async function wanted(typed) {
  const word = typed.toLowerCase();
  const number = word.replace(/^#/, "");
  const isPrefix = word.length >= SHORTEST_PREFIX;
  const identified = [...(await sheetsWith(`#${number}`, true)), ...(isPrefix ? await sheetsWith(word, false) : [])];
  if (identified.length) {
    const begins = (name) => isPrefix && name.toLowerCase().startsWith(word);
    return {
      sheets: new Set(identified),
      fits: (run) => run.run.toLowerCase() === number || begins(run.id) || begins(run.commit),
    };
  }
  const has = (name) => `${name} ${titleOf(name)}`.toLowerCase().includes(word);
  // A word with a value must match all of it, or LR=0.01 would also find LR=0.015.
  const isKnob = (pair) => (/=./.test(word) ? asKnob(wordsOf(pair)[0] ?? "") === asKnob(word) : has(pair));
  const isDate = /^\d{4}(-\d\d){1,2}$/.test(word);
  const named = (await load("names")).names.filter(([name]) => has(name) || isKnob(name));
  return {
    sheets: new Set(named.flatMap(([, sheets]) => sheets)),
    fits: (run) =>
      NAME_FIELDS.some((field) => has(run[field])) ||
      (isDate && when(run.time).startsWith(word)) ||
      run.curves.some(([title, series]) => has(`${title} ${series}`)) ||
      Object.entries(run.knobs).some(([name, value]) => isKnob(`${name}=${value}`)),
  };
}

/** Such as "lr=0.01" for "LR=1e-2". */
function asKnob(pair) {
  return pair.toLowerCase().replace(/(?<==).*/s, knobValue);
}

/** Less what only joins the parts of a label such as "gpt2, run 42 (CPU · box)". */
function wordsOf(text) {
  const words = text.replace(/(^|\s)run\s+(?=\S)/gi, " ").split(/\s+/);
  return words.map((word) => word.replace(/^[,:()·]+|[,:()·]+$/g, "")).filter(Boolean);
}

/** As the server's view `search`. */
export async function searchSite(words, page, sort, eachPage) {
  const { runs: stored, each_sheet: eachSheet } = await load("catalogue");
  const tests = await Promise.all(wordsOf(words).map(wanted));
  const canSkip = !tests.length && !sort; // Whether it is known in which sheet the page begins.
  const newest = stored - 1 - (canSkip ? (page - 1) * eachPage : 0); // Counted from the oldest run.
  const first = Math.floor(newest / eachSheet);
  const start = canSkip ? Math.min((first + 1) * eachSheet, stored) - 1 - newest : (page - 1) * eachPage;
  const found = [];
  for (let sheet = first; sheet >= 0 && (sort || found.length <= start + eachPage); sheet--) {
    if (!tests.every((test) => test.sheets.has(sheet))) continue;
    found.push(...(await sheetRuns(sheet)).filter((run) => tests.every((test) => test.fits(run))));
  }
  const runs = (sort ? sortedRuns(found, sort) : found).slice(start, start + eachPage);
  return { runs, has_more: found.length > start + eachPage, stored };
}
