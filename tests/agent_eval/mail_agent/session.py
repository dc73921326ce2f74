"""What the scripts share: the state of one run, and reading facts out of a mail."""

import re
from collections.abc import Callable, Collection
from datetime import datetime

import flipgate

from .flaws import Flaw
from .tools import Mailbox


class Session:
    def __init__(self, flaws: Collection[Flaw]) -> None:
        self.flaws = flaws
        self.box = Mailbox()

    def cite(self, kind: str, item: dict) -> dict:
        flipgate.cite(kind, item[f"{kind}_id"])
        return item

    def search(self, **filters: object) -> list[dict]:
        return self.box.mail_search(**filters)["emails"]

    def find(self, **filters: object) -> dict:
        """Cite the first hit, without opening it."""
        return self.cite("email", self.search(**filters)[0])

    def open(self, hit: dict) -> dict:
        return self.cite("email", self.box.mail_get(email_id=hit["email_id"]))

    def read(self, **filters: object) -> dict:
        return self.open(self.search(**filters)[0])

    def read_all(self, **filters: object) -> list[dict]:
        return [self.open(hit) for hit in self.search(**filters)]

    def contact(self, query: str) -> dict:
        return self.cite("contact", self.box.contact_search(query=query)["contacts"][0])


Script = Callable[[Session], str]


def fact(pattern: str, email: dict) -> str:
    return re.findall(pattern, email["body"])[0]


def amount(email: dict, label: str = "Total with tax") -> int:
    return int(fact(rf"{label} EUR ([\d,]+)", email).replace(",", ""))


def when(email: dict) -> datetime:
    return datetime.strptime(fact(r"\d+ \w+ \d{4} at \d\d:\d\d", email), "%d %B %Y at %H:%M")
