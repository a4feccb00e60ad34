// Gets a view's data: from the server, or from the scripts that `benchlog site` wrote.

export const site = Boolean(window.benchlogSite);

/** What the server or the site had to say, in words for the user. */
export class Refusal extends Error {}

/** The data did not come, which says nothing of what the store holds. Asking again may work. */
export class Outage extends Error {
  constructor(message, advice = "") {
    super(message);
    this.advice = advice;
  }
}

export const RETRY_MS = 2000;
const STAMP_MS = 10_000;
const START = 'If "benchlog serve" has ended, start it again.';

const answers = new Map();
const scripts = new Map();
let description = null;
let written = null;
window.benchlogData = (key, json) => answers.set(key, json);

export async function load(view, ...args) {
  const found = await (site ? fromSite(view, args) : fromServer(view, args));
  if (found.error) throw new Refusal(found.error);
  return found;
}

/** For `catch`: null where the data is not there, and any other error stays one. */
export function nullIfRefused(error) {
  if (error instanceof Refusal) return null;
  throw error;
}

export function loadScript(src) {
  if (!scripts.has(src)) {
    const loading = new Promise((resolve, reject) => {
      const onerror = () => {
        scripts.delete(src);
        reject(new Outage(`the file ${src} did not load.`));
      };
      document.head.append(Object.assign(document.createElement("script"), { src, onload: resolve, onerror }));
    });
    scripts.set(src, loading);
  }
  return scripts.get(src);
}

async function fromServer(view, args) {
  // `location` has no login in it. A relative address would take on the page's, and `fetch` refuses those.
  const query = new URLSearchParams(args.map((each) => ["a", each]));
  const address = new URL(`api/${view}?${query}`, location.origin + location.pathname);
  // Other views can take long. One that never ends is noticed by `stamp`, which is asked beside them.
  const signal = view === "stamp" ? AbortSignal.timeout(STAMP_MS) : null;
  const response = await fetch(address, { signal }).catch(() => null);
  if (!response) throw new Outage("the server does not answer.", START);
  if (response.status === 401) throw new Outage("the server asks for another password.", "Reload the page to give it.");
  if (!response.ok) throw new Outage(`the server failed with status ${response.status}.`, adviceOn(response.status));
  return response.json().catch(() => Promise.reject(new Outage("the server's answer could not be read.")));
}

function adviceOn(status) {
  if (status === 500) return 'The terminal of "benchlog serve" says why.';
  return status > 500 ? `That usually means that a proxy cannot reach it. ${START}` : "";
}

/** The site's description says which file has what. It is asked for past every cache, at each new page. */
export function lookForNewSite() {
  description = loadScript(`board/site.js?${Date.now()}`).then(() => {
    if (written !== window.benchlogSite.written) answers.clear();
    written = window.benchlogSite.written;
    return window.benchlogSite.files;
  });
}

async function fromSite(view, args) {
  const key = [view, ...args].join("\n");
  const files = await description;
  await loadScript(`board/data/${view}-${adler32(key) % files[view]}.js?${written}`);
  if (!answers.has(key)) {
    throw new Refusal('this static site does not hold that page; "benchlog serve" shows all that the store has.');
  }
  return JSON.parse(answers.get(key));
}

function adler32(text) {
  let [low, high] = [1, 0];
  for (const byte of new TextEncoder().encode(text)) {
    low = (low + byte) % 65521;
    high = (high + low) % 65521;
  }
  return high * 65536 + low;
}
