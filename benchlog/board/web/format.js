// Writes numbers as the terminal does.

const SCALES = {
  s: [
    [1, "s"],
    [1e-3, "ms"],
    [1e-6, "µs"],
    [1e-9, "ns"],
  ],
  B: [
    [2 ** 30, "GiB"],
    [2 ** 20, "MiB"],
    [2 ** 10, "KiB"],
    [1, "B"],
  ],
};
const AGES = [
  [86400 * 365, "year"],
  [86400 * 30, "month"],
  [86400, "day"],
  [3600, "hour"],
  [60, "minute"],
];

/** The size and name of the unit that suits a value, or null if the unit has no multiples. */
export function scaleOf(value, unit) {
  if (!Object.hasOwn(SCALES, unit) || !value) return null;
  return SCALES[unit].find(([size]) => Math.abs(value) >= size * 0.99995) ?? SCALES[unit].at(-1);
}

export function amount(value, unit = "") {
  if (!Number.isFinite(value)) return Number.isNaN(value) ? "NaN" : value > 0 ? "+∞" : "−∞";
  const [size, name] = scaleOf(value, unit) ?? [1, unit];
  const scaled = value / size;
  const isLong = Math.abs(scaled) >= 1000 && Math.abs(scaled) < 1e15;
  return `${isLong ? whole(scaled) : Number(scaled.toPrecision(4))} ${name}`.trim();
}

export function whole(number) {
  return Math.round(number).toLocaleString("en-US");
}

export function counted(number, noun) {
  return `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
}

export function percent(change) {
  if (Math.abs(change) === Infinity) return change > 0 ? "up from 0" : "down from 0";
  if (change === null || !Number.isFinite(change)) return "–";
  if (Math.abs(change) >= 100) return `×${Number((change + 1).toPrecision(3))}`;
  return `${change < 0 ? "-" : "+"}${Math.abs(100 * change).toFixed(1)}%`;
}

export function changeFrom(before, after) {
  return before === after ? 0 : (after - before) / Math.abs(before);
}

/** JSON has no infinity, so a change from 0 comes as null. */
export function changeOf({ change, baseline, value, before = baseline, after = value }) {
  return change ?? (before === 0 && after ? changeFrom(before, after) : null);
}

/** Such as "1 h 5 min". */
export function duration(seconds) {
  const [hours, minutes] = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60];
  if (hours) return `${hours} h ${minutes} min`;
  return minutes ? `${minutes} min ${Math.floor(seconds % 60)} s` : amount(Number(seconds.toPrecision(2)), "s");
}

export function capitalized(text) {
  return text[0].toUpperCase() + text.slice(1);
}

export function short(name) {
  return /^[0-9a-f-]{32,64}$/.test(name) ? name.slice(0, 8) : name;
}

export function when(seconds) {
  return `${new Date(seconds * 1000).toISOString().slice(0, 16).replace("T", " ")} UTC`;
}

export function ago(seconds) {
  const age = Date.now() / 1000 - seconds;
  const [size, name] = AGES.find(([size]) => Math.abs(age) >= size) ?? [];
  return size ? new Intl.RelativeTimeFormat("en").format(-Math.trunc(age / size), name) : "just now";
}

/** Such as "a, b and 3 more". */
export function listed(names, most) {
  return names.slice(0, most).join(", ") + (names.length > most ? ` and ${whole(names.length - most)} more` : "");
}

/** Imported runs often say neither. */
export function placeOf({ device, machine }) {
  return [device, machine].filter((name) => name && name !== "unknown").join(" · ");
}
