// Every view is a URL: the page's name and its settings stand after the #.

export function link(page, settings = {}) {
  const query = new URLSearchParams(Object.entries(settings).filter(([, value]) => value !== null)).toString();
  return `#/${page}${query && "?"}${query}`;
}

export function pageName() {
  return location.hash.replace(/^#\/?/, "").split("?")[0];
}

export function setting(name) {
  return allSettings().get(name);
}

/** Changes the URL without leaving the page. A null removes a setting. */
export function remember(changes) {
  history.replaceState(history.state, "", linkHere(changes));
}

export function linkHere(changes) {
  return link(pageName(), { ...Object.fromEntries(allSettings()), ...changes });
}

function allSettings() {
  return new URLSearchParams(location.hash.split("?").slice(1).join("?"));
}
