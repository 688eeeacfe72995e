"""The helpers that the clients of servers share."""

import pytest

from lucille import IndexerError, StageError, ask_index, parse_server_url


@pytest.mark.parametrize("allow_login", [False, True])
@pytest.mark.parametrize(
    "url", ["host:9200", "ftp://host", "http://", "http://host:0", "http://me:secret/1@host", "http://host?key=secret"]
)
def test_a_bad_url_is_explained_without_being_shown(url, allow_login):
    with pytest.raises(ValueError, match="must be like http://example") as raised:
        parse_server_url(url, example="http://example", allow_login=allow_login)
    assert "secret" not in str(raised.value)


def test_a_login_is_taken_only_where_it_is_allowed():
    assert parse_server_url("https://me:pw@host/a", example="", allow_login=True).password == "pw"
    with pytest.raises(ValueError, match="without credentials"):
        parse_server_url("https://me:pw@host/a", example="")


@pytest.mark.parametrize(("status", "calls", "fatal"), [(429, 3, True), (-1, 3, True), (401, 1, True), (400, 1, False)])
def test_only_a_documents_own_error_leaves_the_run_going(status, calls, fatal):
    made = []

    def request():
        made.append(status)
        raise IndexerError("no", status=status)

    with pytest.raises(StageError) as raised:
        ask_index(request, retries=2, first_wait=0)
    assert (len(made), raised.value.fatal) == (calls, fatal)
