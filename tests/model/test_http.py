import time
from email.utils import formatdate

import pytest

from benchlog.model.http import UNREACHABLE, Session, retry_after
from tests.support.faults import Faulty, answering


def test_retry_after_may_be_a_date_or_nonsense():
    assert retry_after(formatdate(time.time() + 100, usegmt=True)) == pytest.approx(100, abs=10)
    assert [retry_after(text) for text in ("7", "soon", "-1", None)] == [7, None, None, None]


def test_a_token_is_not_replaced_by_a_netrc_login_nor_quoted_when_it_cannot_be_sent(tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login me password other")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    server = Faulty("")
    server.fault = answering(204)
    try:
        sent, refused = (
            Session().request("POST", server.url, 60, data=b"x", headers={"Authorization": token})
            for token in ("Token secret", "Token secret\nmore")
        )
    finally:
        server.close()
    assert (sent.status, [headers["Authorization"] for _, _, headers in server.requests]) == (204, ["Token secret"])
    assert refused.status == UNREACHABLE and "secret" not in refused.text
