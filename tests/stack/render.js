// Expands variables, transforms frames and formats values with Grafana's own libraries. It draws no panel.
import * as data from '@grafana/data';
import { CustomVariable, EmbeddedScene, SceneCanvasText, SceneVariableSet, sceneGraph } from '@grafana/scenes';
import { lastValueFrom, map } from 'rxjs';

// Grafana's app, and not its libraries, holds this one transformation. This stand-in does what its source does
// with the options that we pass: a frame for each set of values in the first frame, which become labels.
const partitionByValues = {
  id: data.DataTransformerID.partitionByValues,
  operator: (options) => map((frames) => frames.slice(0, 1).flatMap((frame) => partition(frame, options.fields))),
};

function partition(frame, names) {
  const keys = frame.fields.filter((field) => names.includes(field.name));
  const labelsOf = (row) => JSON.stringify(Object.fromEntries(keys.map((key) => [key.name, key.values[row]])));
  return [...Map.groupBy([...Array(frame.length).keys()], labelsOf)].map(([labels, rows]) => ({
    ...frame,
    length: rows.length,
    fields: frame.fields
      .filter((field) => !keys.includes(field))
      .map(({ name, type, config, values }) => ({
        name,
        type,
        config,
        labels: JSON.parse(labels),
        values: rows.map((row) => values[row]),
      })),
  }));
}

const transformers = new Map([...Object.values(data.standardTransformers), partitionByValues].map((t) => [t.id, t]));
data.standardTransformersRegistry.setInit(() =>
  [...transformers.values()].map((each) => ({ id: each.id, name: each.id, transformation: async () => each })),
);

const PROPERTIES = ['unit', 'decimals', 'displayName', 'links', 'color', 'thresholds', 'noValue'];
const registry = new data.FieldConfigOptionsRegistry(() =>
  PROPERTIES.map((id) => ({
    id,
    path: id,
    name: id,
    process: id === 'displayName' ? data.displayNameOverrideProcessor : (value) => value,
    settings: { expandTemplateVars: true },
    shouldApply: () => true,
  })),
);

function interpolator(values) {
  const variables = Object.entries(values).map(([name, value]) =>
    value.everything === undefined
      ? new CustomVariable({ name, value, text: value, isMulti: Array.isArray(value) })
      : new CustomVariable({ name, value: ['$__all'], text: 'All', includeAll: true, allValue: value.everything }),
  );
  const body = new SceneCanvasText({ text: '' });
  const scene = new EmbeddedScene({ $variables: new SceneVariableSet({ variables }), body });
  return (text, scoped, format) => sceneGraph.interpolate(scene, text, scoped, format);
}

window.known = () => ({
  transformations: Object.values(data.DataTransformerID),
  units: data.getValueFormats().flatMap((group) => group.submenu.map((unit) => unit.value)),
  matchers: data.fieldMatchers.list().map((matcher) => matcher.id),
});

window.expand = ({ text, values }) => interpolator(values)(text);

window.render = async ({ panel, frames, values }) => {
  const interpolate = interpolator(values);
  const steps = JSON.parse(interpolate(JSON.stringify(panel.transformations)));
  const input = frames.map((frame) => data.toDataFrame(frame));
  const shown = data.applyFieldOverrides({
    data: await lastValueFrom(data.transformDataFrame(steps, input, { interpolate })),
    fieldConfig: panel.fieldConfig,
    fieldConfigRegistry: registry,
    replaceVariables: interpolate,
    theme: data.createTheme(),
    timeZone: 'utc',
  });
  return shown.map((frame) =>
    frame.fields.map((field) => ({
      name: field.name,
      title: data.getFieldDisplayName(field, frame, shown),
      values: field.values,
      texts: field.values.map((value) => data.formattedValueToString(field.display(value))),
      colours: field.values.map((value) => field.display(value).color),
      links: field.values.map((_, valueRowIndex) => field.getLinks({ valueRowIndex }).map((link) => link.href)),
    })),
  );
};
