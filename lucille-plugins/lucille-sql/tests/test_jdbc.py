import pytest

from lucille_sql.addresses import parse_address
from lucille_sql.statements import join_for_driver, order_columns, split_at_placeholders

WAIT = {"connect_timeout": "30"}


@pytest.mark.parametrize(
    ("text", "url", "arguments"),
    [
        ("jdbc:postgresql:shop", "postgresql+psycopg://localhost/shop", WAIT),
        ("jdbc:postgresql://[::1]:5/shop?user=me&password=p%40", "postgresql+psycopg://me:p%40@[::1]:5/shop", WAIT),
        ("jdbc:postgresql://a:1,b/shop", "postgresql+psycopg:///shop", {**WAIT, "host": "a,b", "port": "1,5432"}),
        (
            "jdbc:postgresql://db/shop?ssl=true&sslrootcert=ca.pem&currentSchema=a,b",
            "postgresql+psycopg://db/shop",
            {**WAIT, "sslmode": "verify-full", "sslrootcert": "ca.pem", "options": "-c search_path=a,b"},
        ),
        ("jdbc:mysql://db/shop?useSSL=false&useCursorFetch=true", "mysql+pymysql://db/shop", {"ssl_disabled": True}),
        (
            "jdbc:mariadb://db:7/shop?sslMode=verify-full&serverSslCert=ca.pem",
            "mysql+pymysql://db:7/shop",
            {"ssl_ca": "ca.pem", "ssl_verify_cert": True, "ssl_verify_identity": True},
        ),
        ("postgresql://me:p@db/shop", "postgresql+psycopg://me:p@db/shop", {}),
        ("mssql+pyodbc://db/shop", "mssql+pyodbc://db/shop", {}),
    ],
)
def test_urls(text, url, arguments):
    address = parse_address(text, "", "")
    assert (address.url.render_as_string(hide_password=False), address.arguments) == (url, arguments)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("jdbc:h2:mem:test;PASSWORD=secret", "runs only in Java"),
        ("jdbc:sqlserver://db;password=secret", "SQLAlchemy's URL"),
        ("jdbc:mysql://me:secret@db/shop", "use jdbcUser"),
        ("jdbc:mysql://db/shop?trustCertificateKeyStorePassword=secret", "less safe"),
        ("jdbc:mysql://db/shop?sslMode=secret", "sslMode"),
        ("postgresql://me:a@secret@db/shop", "%40"),
        ("secret", "must be a JDBC URL"),
    ],
)
def test_a_url_that_cannot_work_is_refused_without_its_password(text, message):
    with pytest.raises(ValueError, match=message) as raised:
        parse_address(text, "", "")
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize(
    ("backend", "sql", "expected"),
    [
        (
            "postgresql",
            r"""'\' ? 'it''s?' "?" E'\'?' $a$ ? $a$ ?? ?::int""",
            r"""'\' :1 'it''s?' "?" E'\'?' $a$ ? $a$ ? :2::int""",
        ),
        ("mysql", "'\\'?' `?` ? # ?\n?", "'\\'?' `?` :1 # ?\n:2"),
        ("sqlite", "[?] -- it's ?\n? /* ?\n */", "[?] -- it's ?\n:1 /* ?\n */"),
    ],
)
def test_only_a_bare_question_mark_is_a_placeholder(backend, sql, expected):
    assert join_for_driver(split_at_placeholders(sql, backend), "named") == expected


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("SELECT a, rank() OVER (ORDER BY c) b FROM t WHERE c = 'order by a' -- order by b", []),
        ('SELECT a, b FROM t ORDER\nBY t."B" DESC NULLS LAST, 1 LIMIT 5;', [1, 0]),
        ("SELECT a, b FROM t ORDER BY a, c", None),
        ("SELECT a, b FROM t ORDER BY lower(a)", None),
    ],
)
def test_the_columns_that_a_statement_sorts_by(sql, expected):
    assert order_columns(sql, "postgresql", ["a", "b"]) == expected
