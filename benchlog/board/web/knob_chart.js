// A result of each listed run against one of its knobs.

import { remember, setting } from "./address.js";
import { el, fill } from "./dom.js";
import { control, panel, runLink } from "./parts.js";
import { asPlotlyText, Plot, valueAxis } from "./plot.js";
import { differingKnobs, isNumeric, knobOf, resultsOf, styleOf } from "./sweep.js";
import { colour } from "./theme.js";

const LOG_FROM = 20; // The ratio of a knob's largest value to its smallest.

/** `listed()` gives the runs to plot, and `shown()` those whose curves are drawn, which have their colours here too. */
export function knobChart(listed, shown) {
  const results = () => resultsOf(listed());
  const plot = new Plot("Result against knob", () => {
    const result = results().find((each) => each.title === pickers.result.value);
    return result && pickers.knob.value ? knobFigure(listed(), shown(), pickers.knob.value, result) : null;
  });
  const picker = (id) => {
    const onchange = (event) => {
      remember({ [id]: event.target.value });
      plot.update();
    };
    return el("select", { id, onchange });
  };
  const pickers = { result: picker("result"), knob: picker("knob") };
  const controls = el(
    "div.controls",
    el("h2", "Result against knob"),
    control("Result", pickers.result),
    control("Knob", pickers.knob),
  );
  const element = panel(null, controls, plot.element);
  element.classList.add("against");

  function update() {
    const choices = { result: results().map((each) => each.title), knob: differingKnobs(listed()) };
    for (const [id, names] of Object.entries(choices)) {
      if (String(names) === String([...pickers[id].options].map((option) => option.value))) continue;
      fill(
        pickers[id],
        names.map((name) => el("option", { value: name, selected: name === setting(id) }, name)),
      );
    }
    element.hidden = !choices.knob.length;
    plot.update();
  }

  return { element, update };
}

function knobFigure(listed, shown, knob, result) {
  const withKnob = listed.filter((run) => knobOf(run, knob) !== null && result.of(run) !== null);
  const runs = withKnob.filter((run) => Number.isFinite(result.of(run)));
  const settings = runs.map((run) => run.knobs[knob]);
  const names = [...new Set(settings)].sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
  const isNumber = isNumeric(runs, knob);
  const placeOfSetting = (text) => (isNumber ? Number(text) : names.indexOf(text));
  const x = settings.map(placeOfSetting);
  const isLog = isNumber && Math.min(...x) > 0 && Math.max(...x) >= LOG_FROM * Math.min(...x);
  const { size, axis } = valueAxis(runs.map(result.of), result.unit ?? "", false);
  const styles = runs.map((run) => shown.some((each) => each.id === run.id) && styleOf(run, shown));
  const trace = {
    x,
    y: runs.map((run) => result.of(run) / size),
    mode: "markers",
    marker: {
      size: 11,
      color: styles.map((style) => style.colour ?? colour("quiet")),
      symbol: styles.map((style) => style.symbol ?? "circle-open"),
    },
    tell: (at) => [
      el("strong", result.text(result.of(runs[at]))),
      el("p", `${knob}=${settings[at]} · `, runLink(runs[at])),
    ],
  };
  const ticks =
    isNumber && names.length > 10 ? {} : { tickvals: names.map(placeOfSetting), ticktext: names.map(asPlotlyText) };
  const lost = withKnob
    .filter((run) => !runs.includes(run))
    .map((run) => `${result.text(result.of(run))} at ${knob}=${run.knobs[knob]}`);
  return {
    traces: [trace],
    layout: { dragmode: false, xaxis: { type: isLog ? "log" : "linear", ...ticks }, yaxis: axis },
    legend: lost.length > 0 && el("li", `Not drawn: ${lost.join(", ")}`),
  };
}
