import random
import string
from pathlib import Path
from urllib.parse import quote

import psycopg
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reelseek import InputError, StorageError, UsageError
from reelseek.store.catalog import files, identities
from reelseek.store.catalog.database import REVISION
from reelseek.store.catalog.postgres import parameters
from reelseek.types import Media
from stack.server import free_port


@pytest.mark.parametrize("scheme", ["postgres", "postgresql", "postgresql+psycopg2", " POSTGRES"])
@pytest.mark.parametrize("password", ["plain", "p@ss/w#r:d?", "100%"])
def test_a_url_is_read_as_people_paste_it(scheme, password):
    found = parameters(f"{scheme}://me:{password}@db.example:6543/films?sslmode=require\n")
    place = {"host": "db.example", "port": "6543", "dbname": "films", "sslmode": "require"}
    assert found == {"user": "me", "password": password, **place}


@given(st.text(min_size=1))
def test_any_password_can_be_percent_encoded(password):
    assert parameters(f"postgres://me:{quote(password, safe='')}@[::1]/films")["password"] == password


def test_a_socket_and_a_user_can_be_given_as_options():
    assert parameters("postgresql:///a?host=/run/db&user=b@c") == {"dbname": "a", "host": "/run/db", "user": "b@c"}


@pytest.mark.parametrize(
    "url",
    ["mysql://me:secret@db/a", "me:secret@db/a", "postgres://me:secret/a", "postgres://me:secret@db/a?colour=red"],
)
def test_a_wrong_url_is_refused_without_being_quoted(url):
    with pytest.raises(UsageError, match="postgresql://USER") as caught:
        parameters(url)
    assert "secret" not in str(caught.value)


def test_a_server_that_is_not_there_is_named_without_the_password(opened):
    port = free_port()
    with pytest.raises(StorageError, match=f"127.0.0.1:{port}/films.*REELSEEK_DATABASE_URL") as caught:
        opened(database_url=f"postgres://me:my@secret@127.0.0.1:{port}/films")
    assert "secret" not in str(caught.value)


@pytest.mark.stack
def test_the_first_read_after_a_restart_succeeds(opened, postgres):
    catalog = opened(database_url=postgres.new_database())
    with catalog.read(), catalog.write():
        pass
    postgres.kill()
    postgres.start()
    with catalog.read(), catalog.read() as connection:
        assert connection.scalar(REVISION) == 1


@pytest.mark.stack
def test_a_database_that_cannot_hold_every_script_is_refused(opened, postgres):
    with psycopg.connect(postgres.url, autocommit=True) as connection:
        connection.execute("CREATE DATABASE latin TEMPLATE template0 ENCODING 'LATIN1'")
    with pytest.raises(StorageError, match="UTF8"):
        opened(database_url=f"{postgres.url}?dbname=latin")


@pytest.mark.stack
def test_a_path_too_long_to_index_fails_its_own_file(opened, postgres):
    path = Path("/", "".join(random.Random(0).choices(string.ascii_letters + "/", k=4000)))
    catalog = opened(database_url=postgres.new_database())
    with catalog.write() as writer:
        key = identities.insert(writer, "default", "a", Media(1, 1, 1, False, {}))
    with pytest.raises(InputError, match="too long"), catalog.write() as writer:
        files.attach(writer, key, files.File(path, 1, 1))
