"""One list says what a secret is, for commands, knobs and output."""

import json
from urllib.parse import quote

import pytest

from benchlog.model import secrets
from benchlog.record import launch

VALUE = 'made/up "value"+0123'


@pytest.mark.parametrize("name", ["OPENAI_KEY", "DB_PASS", "DB_PASSWD", "GH_PAT", "AWS_ACCESS_KEY", "hf_token"])
def test_it_is_hidden_however_it_is_printed_and_is_no_knob(name):
    env = {name: f"{VALUE}\n", "BENCHLOG_KNOBS": name}
    printed = f"{VALUE} {json.dumps(VALUE)} {quote(VALUE, safe='')}"
    assert secrets.hide(printed, env) == '*** "***" ***' and name not in launch.knob_names(env)


def test_each_line_of_a_key_a_login_and_a_well_known_token_are_hidden():
    printed = f"second-line https://me:pw@db.example/ ghp_{'a' * 30} Bearer {'b' * 20}"
    assert secrets.hide(printed, {"SSH_KEY": "first-line\nsecond-line"}) == "*** https://***@db.example/ *** ***"


def test_settings_with_like_names_are_kept():
    env = {"MAX_TOKENS": "512", "TOKENIZER": "sentencepiece", "PWD": "/home/someone"}
    assert secrets.hide(text := " ".join(env.values()), env) == text
    assert {"MAX_TOKENS", "TOKENIZER"} < set(launch.knob_names(env | {"BENCHLOG_KNOBS": "MAX_TOKENS,TOKENIZER"}))
