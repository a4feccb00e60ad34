"""Marks moments on Grafana's time charts, each once however often it is sent."""

import hashlib
import html
from functools import partial

from benchlog.grafana.parts.panels import TAG
from benchlog.grafana.remote.grafana_api import Grafana


def annotate(grafana: Grafana, benchmark: str, time: float, text: str, identity: str) -> bool:
    """Add the annotation, and say whether it was new. A tag made from `identity` finds it again."""
    identity_tag = f"{TAG}-{hashlib.sha256(identity.encode()).hexdigest()[:16]}"
    api = grafana.api.annotations
    if grafana.call("list annotations", partial(api.find_annotations, tags=[identity_tag])):
        return False
    moment = int(time * 1000)
    note = {"time_from": moment, "time_to": moment, "tags": [TAG, benchmark, identity_tag], "text": html.escape(text)}
    grafana.call("add an annotation", partial(api.add_annotation, **note))
    return True
