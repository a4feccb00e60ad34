"""The store's tables. Released steps never change: a new version is a step added at the end."""

MIGRATIONS: tuple[tuple[str, ...], ...] = (
    (
        """CREATE TABLE runs (
            key INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, benchmark TEXT NOT NULL,
            time REAL NOT NULL, commit_time REAL NOT NULL, status TEXT NOT NULL,
            device TEXT NOT NULL, machine TEXT NOT NULL, "commit" TEXT NOT NULL, ref TEXT NOT NULL,
            run TEXT NOT NULL, attempt TEXT NOT NULL, dirty INTEGER NOT NULL, edits TEXT NOT NULL,
            head TEXT NOT NULL, base TEXT NOT NULL, base_ref TEXT NOT NULL, repository TEXT NOT NULL,
            knobs TEXT NOT NULL, versions TEXT NOT NULL)""",
        "CREATE INDEX runs_by_series ON runs (benchmark, device, machine, ref, commit_time, time)",
        "CREATE INDEX runs_by_ref ON runs (ref, commit_time)",
        'CREATE INDEX runs_by_commit ON runs ("commit")',
        "CREATE INDEX runs_by_time ON runs (time)",
        # `stored` samples are here, and the server has answered for the first `sent` of them.
        """CREATE TABLE metrics (
            key INTEGER PRIMARY KEY AUTOINCREMENT, run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
            name TEXT NOT NULL, value REAL NOT NULL, unit TEXT NOT NULL, better TEXT NOT NULL,
            n INTEGER NOT NULL, warmup INTEGER NOT NULL, method TEXT NOT NULL, warmup_cost REAL, caveat TEXT NOT NULL,
            min REAL, p25 REAL, p75 REAL, max REAL,
            stored INTEGER NOT NULL DEFAULT 0, sent INTEGER NOT NULL DEFAULT 0,
            revision INTEGER NOT NULL DEFAULT 1, sent_revision INTEGER NOT NULL DEFAULT 0,
            rejection TEXT, rejection_told INTEGER NOT NULL DEFAULT 0,
            UNIQUE (run, name))""",
        "CREATE INDEX metrics_waiting ON metrics (run) WHERE sent_revision < revision",
        "CREATE INDEX metrics_rejected ON metrics (run) WHERE rejection IS NOT NULL",
        # Blobs are arrays of little-endian 64-bit integers (times) or floats.
        """CREATE TABLE samples (
            metric INTEGER NOT NULL REFERENCES metrics ON DELETE CASCADE, first INTEGER NOT NULL,
            times_ns BLOB NOT NULL, "values" BLOB NOT NULL, PRIMARY KEY (metric, first))""",
        """CREATE TABLE curves (
            run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE, title TEXT NOT NULL, series TEXT NOT NULL,
            steps BLOB NOT NULL, "values" BLOB NOT NULL, UNIQUE (run, title, series))""",
        # A `kernels.KernelTable` or `kernels.Inspection` as JSON, under the name of its class.
        """CREATE TABLE attachments (
            run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE, kind TEXT NOT NULL, name TEXT NOT NULL,
            data TEXT NOT NULL, UNIQUE (run, kind, name))""",
        "CREATE TABLE journals (name TEXT PRIMARY KEY, taken_to INTEGER NOT NULL)",
        "CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
    ),
    ("ALTER TABLE runs ADD COLUMN conditions TEXT NOT NULL DEFAULT ''",),
    (
        "ALTER TABLE runs ADD COLUMN suite_run TEXT NOT NULL DEFAULT ''",
        "ALTER TABLE metrics ADD COLUMN event TEXT NOT NULL DEFAULT ''",
        "ALTER TABLE metrics ADD COLUMN kind TEXT NOT NULL DEFAULT ''",
        *(
            f"""UPDATE metrics SET kind = '{kind}', event = substr(name, 1, length(name) - {len(kind) + 1})
                WHERE name GLOB '?*_{kind}'"""
            for kind in ("wall", "kernel", "cpu", "kernel_count", "peak_memory", "gflops")
        ),
        # A `metrics.Proof` as JSON. Baselines need only its `is_cleared`, which has a column of its own.
        "ALTER TABLE metrics ADD COLUMN proof TEXT",
        "ALTER TABLE metrics ADD COLUMN is_cleared INTEGER NOT NULL DEFAULT 0",
        # How a run that was recorded here was started, as JSON. Nothing exports, pushes, imports or pulls these.
        "CREATE TABLE launches (run INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE, data TEXT NOT NULL)",
    ),
    (
        # pytest-benchmark's runs get the Python's minor version into their machine's name, as new runs do.
        """UPDATE runs SET machine = machine || '+py' || CAST(python AS INTEGER)
                || '.' || CAST(substr(python, instr(python, '.') + 1) AS INTEGER)
            FROM (SELECT key AS run, json_extract(versions, '$.python') AS python FROM runs) AS known
            WHERE known.run = runs.key AND python GLOB '[0-9]*.[0-9]*'
                AND benchmark GLOB '*::*' AND machine NOT GLOB '*+*'
                AND (EXISTS (SELECT * FROM metrics WHERE metrics.run = runs.key AND name = 'wall_time')
                    OR NOT EXISTS (SELECT * FROM metrics WHERE metrics.run = runs.key))""",
        # The timestamp in InfluxDB of each run whose usual one belongs to another.
        """CREATE TABLE summary_times (
            run INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE, time_ns INTEGER NOT NULL)""",
        "CREATE INDEX runs_by_number ON runs (run) WHERE run != ''",
    ),
    (
        "ALTER TABLE curves ADD COLUMN times_ns BLOB NOT NULL DEFAULT x''",
        "ALTER TABLE curves ADD COLUMN chart TEXT NOT NULL DEFAULT 'line'",
        # An `outlines.Outline` as JSON, without and with its points. The server has answered for `sent` of a curve's.
        # A pulled run has the outlines of tracks that the store does not hold. A curve of format 4 has none.
        """CREATE TABLE outlines (
            run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE, title TEXT NOT NULL, series TEXT NOT NULL,
            chart TEXT NOT NULL, sent INTEGER NOT NULL DEFAULT 0, last_ns INTEGER, brief TEXT NOT NULL, whole TEXT,
            UNIQUE (run, title, series, chart))""",
        # A run's details are all that its summaries and samples leave out. They wait for delivery as a metric does,
        # unless the run `is_pulled`. Then `digest`, `duration` and `has_inspections` are from the server's record.
        """CREATE TABLE details (
            run INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
            revision INTEGER NOT NULL DEFAULT 0, sent_revision INTEGER NOT NULL DEFAULT 0,
            rejection TEXT, rejection_told INTEGER NOT NULL DEFAULT 0,
            is_pulled INTEGER NOT NULL DEFAULT 0, is_fetched INTEGER NOT NULL DEFAULT 0,
            digest TEXT NOT NULL DEFAULT '', duration REAL, has_inspections INTEGER NOT NULL DEFAULT 0)""",
        "CREATE INDEX details_waiting ON details (run) WHERE sent_revision < revision",
        "CREATE INDEX details_rejected ON details (run) WHERE rejection IS NOT NULL",
        """INSERT INTO details (run, revision, is_pulled)
            SELECT run, max(sent_revision < revision), NOT max(stored) FROM metrics GROUP BY run
            HAVING max(stored) OR (NOT max(sent_revision < revision) AND run NOT IN (SELECT run FROM curves))""",
        "DROP INDEX runs_by_series",
        "CREATE INDEX runs_by_series ON runs (benchmark, device, machine, commit_time, time, ref)",
        "DROP INDEX runs_by_commit",
        'CREATE INDEX runs_by_commit ON runs ("commit", ref)',
    ),
    (
        # A curve is kept in chunks, so that adding to it rewrites nothing. `tables/curve_chunks.py` describes them.
        """CREATE TABLE chunks (
            run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE, title TEXT NOT NULL, series TEXT NOT NULL,
            first INTEGER NOT NULL, chart TEXT NOT NULL, clock_ns INTEGER,
            steps BLOB NOT NULL, "values" BLOB NOT NULL, times BLOB NOT NULL, UNIQUE (run, title, series, first))""",
        """INSERT INTO chunks SELECT run, title, series, 0, chart, NULL, steps, "values", times_ns FROM curves""",
        "DROP TABLE curves",
        "ALTER TABLE chunks RENAME TO curves",
    ),
    (
        # `store/tables/variants.py` explains these. It looks at the runs of each changed commit, and then forgets it.
        "ALTER TABLE runs ADD COLUMN variant TEXT NOT NULL DEFAULT ''",
        "CREATE TABLE variant_knobs (benchmark TEXT NOT NULL, knob TEXT NOT NULL, PRIMARY KEY (benchmark, knob))",
        'CREATE TABLE changed_commits ("commit" TEXT PRIMARY KEY)',
        """CREATE INDEX runs_with_knobs ON runs ("commit") WHERE knobs != '{}'""",
        """INSERT INTO changed_commits SELECT DISTINCT "commit" FROM runs WHERE knobs != '{}'""",
    ),
    # "lower" was also what a metric got that said nothing. The function is `directions.of`.
    ("UPDATE metrics SET better = direction_of(name, unit) WHERE better = 'lower' AND unit != 's'",),
    (
        # Knobs lose their secrets, as those of new runs do. The variants that are named after them then go on.
        """INSERT OR IGNORE INTO changed_commits
            SELECT "commit" FROM runs WHERE knobs != '{}' AND knobs != redacted(knobs)""",
        "UPDATE runs SET knobs = redacted(knobs) WHERE knobs != '{}' AND knobs != redacted(knobs)",
    ),
    ("ALTER TABLE metrics ADD COLUMN output TEXT",),  # An `outputs.Output` as JSON.
)
