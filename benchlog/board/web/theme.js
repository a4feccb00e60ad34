// Light and dark: the system's choice, until the reader makes one.

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
const LINE_COLOURS = 7;

export function startTheme(onChange) {
  const apply = (theme) => {
    document.documentElement.dataset.theme = theme ?? (systemIsDark.matches ? "dark" : "light");
  };
  apply(stored());
  systemIsDark.addEventListener("change", () => {
    apply(stored());
    onChange();
  });
  document.getElementById("theme").addEventListener("click", () => {
    const other = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
    stored(other);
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

function stored(theme) {
  try {
    if (theme) localStorage.setItem("benchlog-theme", theme);
    return localStorage.getItem("benchlog-theme");
  } catch {
    return null; // The browser keeps nothing for this page.
  }
}
