// Builds elements. Text only ever goes in as text, so no name or source line can become markup.

/** `el("a.quiet", { href }, "words")`. An attribute or child that is null, false or undefined is left out. */
export function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") element.style.cssText = value;
    else if (isShown(value)) element.setAttribute(name, value === true ? "" : value);
  }
  element.classList.add(...classes.filter(Boolean));
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(isShown));
  return element;
}

export function joined(parts, separator = " · ") {
  return parts.filter(Boolean).flatMap((part, index) => (index ? [separator, part] : [part]));
}

/** A sentence in which functions' names stand between backticks. */
export function withNames(words) {
  return words.split(/`([^`]+)`/).map((part, index) => (index % 2 ? el("code", part) : part));
}

function isShown(value) {
  return value !== null && value !== undefined && value !== false;
}
