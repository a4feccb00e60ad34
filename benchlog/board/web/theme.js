// Light and dark: the system's choice, until the reader makes one.

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
export const LINE_COLOURS = 7;

export function startTheme(onChange) {
  const apply = (theme) => {
    document.documentElement.dataset.theme = theme ?? (systemIsDark.matches ? "dark" : "light");
  };
  apply(stored("theme"));
  systemIsDark.addEventListener("change", () => {
    apply(stored("theme"));
    onChange();
  });
  document.getElementById("theme").addEventListener("click", () => {
    const other = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
    stored("theme", other);
    apply(other);
    onChange();
  });
}

export function colour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

/** Lines differ in their marks as well as in colour. */
export function lineStyle(index) {
  const [symbol, glyph] = [
    ["circle", "●"],
    ["square", "■"],
    ["diamond", "◆"],
    ["star", "★"],
  ][index % 4];
  return { colour: colour(`line-${index % LINE_COLOURS}`), symbol, glyph };
}

/** Gives what the browser keeps under a name, after setting that if a `text` is given. */
export function stored(name, text) {
  try {
    if (text) localStorage.setItem(`benchlog-${name}`, text);
    return localStorage.getItem(`benchlog-${name}`);
  } catch {
    return null; // The browser keeps nothing for this page.
  }
}
