"""Changes a stored record so that no concurrent change is lost."""

from collections.abc import Callable

from birdfuse_services.jobs.store import RecordT, Store, decode_record


def revise(store: Store, key: str, kind: type[RecordT], change: Callable[[RecordT], RecordT]) -> RecordT:
    """Store and return `change(record)`. It is called again whenever another writer got there first."""
    while True:
        content, tag = store.get_tagged(key)
        old = decode_record(content, kind, key)
        new = change(old)
        if new == old or store.put_record(key, new, if_match=tag):
            return new
