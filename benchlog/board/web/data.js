// Gets a view's data: from the server, or from the scripts that `benchlog site` wrote.

export const site = window.benchlogSite;

/** What the server or the site had to say, in words for the user. */
export class Refusal extends Error {}

const answers = new Map();
const scripts = new Map();
window.benchlogData = (key, json) => answers.set(key, json);

export async function load(view, ...args) {
  const found = await (site ? fromSite(view, args) : fromServer(view, args));
  if (found.error) throw new Refusal(found.error);
  return found;
}

export function loadScript(src) {
  if (!scripts.has(src)) {
    const loading = new Promise((resolve, reject) => {
      const onerror = () => {
        scripts.delete(src);
        reject(new Refusal(`the file ${src} did not load; reload the page.`));
      };
      document.head.append(Object.assign(document.createElement("script"), { src, onload: resolve, onerror }));
    });
    scripts.set(src, loading);
  }
  return scripts.get(src);
}

async function fromServer(view, args) {
  const response = await fetch(`api/${view}?${new URLSearchParams(args.map((each) => ["a", each]))}`).catch(() => null);
  document.getElementById("offline").hidden = response !== null;
  if (!response?.ok) throw new Refusal(`the server ${response ? `said ${response.status}` : "does not answer"}.`);
  return response.json();
}

async function fromSite(view, args) {
  const key = [view, ...args].join("\n");
  await loadScript(`board/data/${view}-${adler32(key) % site.files[view]}.js?${site.written}`);
  if (!answers.has(key)) {
    throw new Refusal('this static site does not hold that page; "benchlog serve" can show any run or comparison.');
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
