"""Seeded histories in a real repository, with rules, uncommitted edits, failed runs, tags and several machines."""

import json
from dataclasses import dataclass
from random import Random

from tests.support.commits import line

COMMITS, MACHINES = 18, ("red", "green")
BENCHMARKS = ("plain", "accepted", "twice", "up to", "muted", "limited", "rate", "odd")
_METRICS = {
    "rate": {"metric": "tokens", "unit": "tok/s", "better": "higher"},
    "odd": {"metric": "widgets", "unit": "", "better": "unknown"},
}


@dataclass(frozen=True)
class TeamHistory:
    commits: list[str]
    accepted: int
    """The place of the commit that a rule accepts."""
    tags: dict[str, int]
    rules: list[dict]


def write(project, seed):
    """Each benchmark gets slower at some commit. "twice" does so at the accepted one, and again at the last."""
    random = Random(seed)
    commits = [project.commit(str(n), date=f"2026-01-{n + 1:02}T00:00:00Z") for n in range(COMMITS)]
    tags = {"v1": random.randrange(4), "v2": random.randrange(5, 8)}
    for tag, place in tags.items():
        project.git("tag", "-am", tag, tag, commits[place])
    last, accepted = COMMITS - 1, random.randrange(8, 12)
    steps = {name: [random.choice([random.randrange(8, last), last])] for name in BENCHMARKS}
    steps |= {"accepted": [accepted], "twice": [accepted, last], "muted": [last], "up to": [last]}
    failed = {(random.choice(["plain", "rate"]), "red", place) for place in (last, random.randrange(8, last))}
    lines = []
    for place, commit in enumerate(commits):
        # With an odd seed, one machine has not reported for the last commit.
        for machine in MACHINES[: 1 if place == last and seed % 2 else 2]:
            for name in BENCHMARKS:
                cost = 1.4 ** sum(place >= step for step in steps[name]) * random.gauss(1, 0.004)
                about = {"benchmark": name, "machine": machine, "commit": commit, "run": str(100 + place)}
                about |= _METRICS.get(name, {}) | {"status": "failed" if (name, machine, place) in failed else "ok"}
                lines.append(line(place, 1 / cost if name == "rate" else cost, **about))
                if name in ("plain", "limited") and random.random() < 0.1:
                    edited = {"dirty": True, "edits": "e", "run": "", "time": lines[-1]["time"] + 9}
                    lines.append(lines[-1] | edited | {"value": cost * random.choice([0.5, 2])})
    rules = [
        {"benchmark": "accepted", "accept": commits[accepted][:8]},
        {"benchmark": "twice", "accept": commits[accepted][:8]},
        {"benchmark": "up to", "accept_up_to": 1.5},
        {"benchmark": "muted", "mute": True},
        {"benchmark": "limited", "limit": 1.2},
    ]
    project.write("benchlog.yaml", json.dumps({"rules": rules}))
    project.load(lines)
    return TeamHistory(commits, accepted, tags, rules)
