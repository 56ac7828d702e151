import hashlib

import pytest

from birdfuse.errors import DataError
from birdfuse.species import Species
from birdfuse_services.jobs.errors import NotFoundError, OutageError
from birdfuse_services.jobs.servers import HOST, free_ports
from birdfuse_services.jobs.store import Store


def test_objects_are_written_read_listed_and_deleted(backend):
    store = backend.store
    store.put("a/é +%&?#.bin", memoryview(b"0123456789"))
    store.put_stream("a/b/c", iter([b"ab", b"c"]), 3)
    store.put_stream("empty", iter([]), 0)
    assert store.get("a/é +%&?#.bin", 8, 5) == b"89"
    assert store.get("a/b/c", 7, 5) == store.get("empty") == b""
    assert list(store.list("a/")) == [("a/b/c", 3), ("a/é +%&?#.bin", 10)]
    assert [entry.key for entry in store.list("a/", after="a/b/c")] == ["a/é +%&?#.bin"]
    store.delete_prefix("a/")
    assert (store.size("a/b/c"), store.size("empty")) == (None, 0)
    with pytest.raises(NotFoundError):
        store.get("a/b/c")


def test_conditional_writes_have_one_winner(backend):
    store = backend.store
    assert store.put("key", b"first", if_absent=True)
    assert not store.put("key", b"second", if_absent=True)
    _, tag = store.get_tagged("key")
    assert store.put("key", b"third", if_match=tag)
    assert not store.put("key", b"fourth", if_match=tag)
    assert store.get("key") == b"third"


def test_tags_are_the_checksums_that_s3_tools_verify(backend):
    backend.store.put("key", b"content")
    assert backend.store.get_tagged("key")[1].strip('"') == hashlib.md5(b"content").hexdigest()


def test_a_newer_record_is_refused(backend):
    backend.store.put("record", b'{"format_version": 99, "record": {}}')
    with pytest.raises(DataError, match="needs a newer birdfuse"):
        backend.store.get_record("record", Species)


def test_an_absent_store_is_an_outage_that_shows_no_signature(backend):
    store = Store(backend.settings.model_copy(update={"store_url": f"http://{HOST}:{free_ports(1)[0]}"}))
    for attempt in (lambda: store.get("key"), lambda: store.put("key", b"x"), lambda: list(store.list(""))):
        with pytest.raises(OutageError) as caught:
            attempt()
        assert "Signature" not in str(caught.getrepr(style="value"))
