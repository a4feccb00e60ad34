# Written by "benchlog grafana init".
apiVersion: 1
groups:
- orgId: 1
  name: benchlog
  folder: benchlog
  interval: 10m
  rules:
  - uid: benchlog-proven
    title: A regression is proven
    condition: fires
    data:
    - refId: proven_query
      datasourceUid: benchlog
      relativeTimeRange:
        from: 1209600
        to: 0
      model:
        refId: proven_query
        datasource:
          type: influxdb
          uid: benchlog
        rawQuery: true
        query: SELECT "proven" FROM (SELECT max("rank"), "proven" FROM "benchlog_summary_verdicts" WHERE $timeFilter AND "ref"
          =~ /^(main|master)$/ GROUP BY "benchmark", "metric", "device", "machine") WHERE $timeFilter GROUP BY "benchmark",
          "metric", "device", "machine"
        resultFormat: time_series
    - refId: proven
      datasourceUid: __expr__
      relativeTimeRange:
        from: 1209600
        to: 0
      model:
        type: reduce
        reducer: last
        expression: proven_query
        refId: proven
        datasource:
          type: __expr__
          uid: __expr__
    - refId: fires
      datasourceUid: __expr__
      relativeTimeRange:
        from: 1209600
        to: 0
      model:
        type: math
        expression: $proven > 0
        refId: fires
        datasource:
          type: __expr__
          uid: __expr__
    for: 0s
    noDataState: OK
    execErrState: Error
    annotations:
      summary: '{{ $labels.metric }} of {{ $labels.benchmark }} on {{ $labels.device }}, {{ $labels.machine }} has regressed.
        The Status dashboard says by how much, and why.'
    labels:
      source: benchlog
  - uid: benchlog-worse
    title: A series is well above its recent level
    condition: fires
    data:
    - refId: worse_query
      datasourceUid: benchlog
      relativeTimeRange:
        from: 1209600
        to: 0
      model:
        refId: worse_query
        datasource:
          type: influxdb
          uid: benchlog
        rawQuery: true
        query: SELECT (last("value") / median("value") - 1) * last("worse_sign") FROM "benchlog_summary" WHERE $timeFilter
          AND "ref" =~ /^(main|master)$/ AND "status" = 'ok' AND "metric" != 'tinygrad_schedule' AND "metric" != 'tinygrad_lower'
          AND "metric" != 'tinygrad_compile' AND "metric" != 'torch_compile' AND "metric" != 'jax_compile' AND "metric" !=
          'torch_data_loading' GROUP BY "benchmark", "metric", "device", "machine"
        resultFormat: time_series
    - refId: worse
      datasourceUid: __expr__
      relativeTimeRange:
        from: 1209600
        to: 0
      model:
        type: reduce
        reducer: last
        expression: worse_query
        refId: worse
        datasource:
          type: __expr__
          uid: __expr__
    - refId: noise_query
      datasourceUid: benchlog
      relativeTimeRange:
        from: 1209600
        to: 0
      model:
        refId: noise_query
        datasource:
          type: influxdb
          uid: benchlog
        rawQuery: true
        query: SELECT (percentile("value", 75) - percentile("value", 25)) / median("value") FROM "benchlog_summary" WHERE
          $timeFilter AND "ref" =~ /^(main|master)$/ AND "status" = 'ok' AND "metric" != 'tinygrad_schedule' AND "metric"
          != 'tinygrad_lower' AND "metric" != 'tinygrad_compile' AND "metric" != 'torch_compile' AND "metric" != 'jax_compile'
          AND "metric" != 'torch_data_loading' GROUP BY "benchmark", "metric", "device", "machine"
        resultFormat: time_series
    - refId: noise
      datasourceUid: __expr__
      relativeTimeRange:
        from: 1209600
        to: 0
      model:
        type: reduce
        reducer: last
        expression: noise_query
        refId: noise
        datasource:
          type: __expr__
          uid: __expr__
    - refId: runs_query
      datasourceUid: benchlog
      relativeTimeRange:
        from: 1209600
        to: 0
      model:
        refId: runs_query
        datasource:
          type: influxdb
          uid: benchlog
        rawQuery: true
        query: SELECT count("value") FROM "benchlog_summary" WHERE $timeFilter AND "ref" =~ /^(main|master)$/ AND "status"
          = 'ok' AND "metric" != 'tinygrad_schedule' AND "metric" != 'tinygrad_lower' AND "metric" != 'tinygrad_compile' AND
          "metric" != 'torch_compile' AND "metric" != 'jax_compile' AND "metric" != 'torch_data_loading' GROUP BY "benchmark",
          "metric", "device", "machine"
        resultFormat: time_series
    - refId: runs
      datasourceUid: __expr__
      relativeTimeRange:
        from: 1209600
        to: 0
      model:
        type: reduce
        reducer: last
        expression: runs_query
        refId: runs
        datasource:
          type: __expr__
          uid: __expr__
    - refId: variants_query
      datasourceUid: benchlog
      relativeTimeRange:
        from: 1209600
        to: 0
      model:
        refId: variants_query
        datasource:
          type: influxdb
          uid: benchlog
        rawQuery: true
        query: SELECT count(distinct("settings")) FROM "benchlog_summary" WHERE $timeFilter AND "ref" =~ /^(main|master)$/
          AND "status" = 'ok' AND "metric" != 'tinygrad_schedule' AND "metric" != 'tinygrad_lower' AND "metric" != 'tinygrad_compile'
          AND "metric" != 'torch_compile' AND "metric" != 'jax_compile' AND "metric" != 'torch_data_loading' GROUP BY "benchmark",
          "metric", "device", "machine"
        resultFormat: time_series
    - refId: variants
      datasourceUid: __expr__
      relativeTimeRange:
        from: 1209600
        to: 0
      model:
        type: reduce
        reducer: last
        expression: variants_query
        refId: variants
        datasource:
          type: __expr__
          uid: __expr__
    - refId: fires
      datasourceUid: __expr__
      relativeTimeRange:
        from: 1209600
        to: 0
      model:
        type: math
        expression: $worse > 0.2 && $worse > 4 * $noise && $runs >= 8 && $variants == 1
        refId: fires
        datasource:
          type: __expr__
          uid: __expr__
    for: 0s
    noDataState: OK
    execErrState: Error
    annotations:
      summary: '{{ $labels.metric }} of {{ $labels.benchmark }} on {{ $labels.device }}, {{ $labels.machine }} is much worse
        than its median of 14 days.'
    labels:
      source: benchlog
  - uid: benchlog-silent
    title: A benchmark has gone silent
    condition: fires
    data:
    - refId: recent_query
      datasourceUid: benchlog
      relativeTimeRange:
        from: 1209600
        to: 0
      model:
        refId: recent_query
        datasource:
          type: influxdb
          uid: benchlog
        rawQuery: true
        query: SELECT moving_average(count("value"), 96) FROM "benchlog_summary" WHERE $timeFilter AND "ref" =~ /^(main|master)$/
          AND "status" = 'ok' GROUP BY time(1h), "benchmark", "device" fill(0)
        resultFormat: time_series
    - refId: recent
      datasourceUid: __expr__
      relativeTimeRange:
        from: 1209600
        to: 0
      model:
        type: reduce
        reducer: last
        expression: recent_query
        refId: recent
        datasource:
          type: __expr__
          uid: __expr__
    - refId: fires
      datasourceUid: __expr__
      relativeTimeRange:
        from: 1209600
        to: 0
      model:
        type: math
        expression: $recent == 0
        refId: fires
        datasource:
          type: __expr__
          uid: __expr__
    for: 0s
    noDataState: OK
    execErrState: Error
    annotations:
      summary: '{{ $labels.benchmark }} on {{ $labels.device }} has had no ok run for 4 days.'
    labels:
      source: benchlog
