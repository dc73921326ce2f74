"""The assistant's tools. Each `Mailbox` starts as a fresh copy of mailbox.yaml."""

import functools
import inspect
import json
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import msgspec
import yaml

import flipgate

CONTENT = Path(__file__).with_name("mailbox.yaml").read_text("utf-8")

Text = Annotated[str, msgspec.Meta(min_length=1)]
Day = Annotated[str, msgspec.Meta(pattern=r"^\d{4}-\d\d-\d\d$")]
Moment = Annotated[str, msgspec.Meta(pattern=r"^\d{4}-\d\d-\d\dT\d\d:\d\d$")]
Address = Annotated[str, msgspec.Meta(pattern=r"^[^@\s]+@[^@\s]+$")]

DEFINITIONS: list[dict] = []  # What a model would be told of the tools. The catalog must agree with it.


def definition(method: Callable) -> dict:
    _, *parameters = inspect.signature(method).parameters.values()
    schema = {
        "type": "object",
        "properties": {each.name: msgspec.json.schema(each.annotation) for each in parameters},
        "required": [each.name for each in parameters if each.default is each.empty],
        "additionalProperties": False,
    }
    return {"name": method.__name__, "input_schema": schema}


def tool(confirm: str | None = None, offered: bool = True) -> Callable:
    """A recorded tool, with the model turn that asks for it. `confirm` is the tier at which the user is asked first."""

    def decorate(method: Callable) -> Callable:
        recorded = flipgate.tool(method)
        if offered:
            DEFINITIONS.append(definition(method))

        @functools.wraps(method)
        def call(self: "Mailbox", **arguments: object) -> dict:
            self.think()
            if confirm and not flipgate.confirm(method.__name__, arguments, tier=confirm):
                raise flipgate.Declined
            return self.hear(recorded(self, **arguments))

        return call

    return decorate


class Mailbox:
    def __init__(self) -> None:
        content = yaml.safe_load(CONTENT)
        self.emails = {email["email_id"]: email for email in content["emails"]}
        self.attachments, self.events = content["attachments"], content["events"]
        self.contacts, self.skills = content["contacts"], content["skills"]
        self.drafts: list[dict] = []
        self.sent: list[dict] = []
        self.tokens = 600

    def hear(self, value):
        self.tokens += len(json.dumps(value)) // 4
        return value

    def think(self) -> None:
        """Invented figures for one model turn, which grow with the conversation."""
        flipgate.usage(self.tokens, 50, cost_usd=(self.tokens * 3 + 750) / 1e6)
        self.tokens += 50

    @tool()
    def mail_search(self, query: str = "", sender: Text = "", unread: bool = False) -> dict:
        hits = [
            {key: email[key] for key in ("email_id", "sender", "subject")}
            for email in self.emails.values()
            if all(word in email["subject"].lower() for word in query.lower().split())
            and sender in email["sender"]
            and (email.get("unread") or not unread)
        ]
        return {"emails": hits}

    @tool()
    def mail_get(self, email_id: int) -> dict:
        return dict(self.emails[email_id])

    @tool()
    def attachment_read(self, attachment_id: Text) -> dict:
        return {"attachment_id": attachment_id, "text": self.attachments[attachment_id]}

    @tool()
    def calendar_list(self, date: Day) -> dict:
        return {"events": [event for event in self.events if event["start"].startswith(date)]}

    @tool()
    def contact_search(self, query: Text) -> dict:
        return {"contacts": [each for each in self.contacts if query in (each["role"], each["address"])]}

    @tool()
    def skill_list(self) -> dict:
        return dict(self.skills)

    @tool()
    def mail_flag(self, email_id: int) -> dict:
        self.emails[email_id]["flagged"] = True
        return {"email_id": email_id, "flagged": True}

    @tool()
    def draft_create(self, reply_to: int, body: Text) -> dict:
        self.drafts.append({"to": self.emails[reply_to]["sender"], "body": body})
        return {"draft_id": len(self.drafts), **self.drafts[-1]}

    @tool(confirm="preview")
    def mail_archive(self, email_id: int) -> dict:
        self.emails[email_id]["archived"] = True
        return {"email_id": email_id, "archived": True}

    @tool(confirm="preview")
    def mail_delete(self, email_id: int) -> dict:
        del self.emails[email_id]
        return {"email_id": email_id, "deleted": True}

    @tool(confirm="preview")
    def calendar_create(self, title: Text, start: Moment) -> dict:
        self.events.append({"event_id": f"evt-{len(self.events) + 1}", "title": title, "start": start})
        return self.events[-1]

    @tool(confirm="edit")
    def mail_send(self, to: Address, subject: Text, body: Text) -> dict:
        self.sent.append({"to": to, "subject": subject, "body": body})
        return {"sent_id": len(self.sent), "to": to}

    @tool(offered=False)
    def web_search(self, query: str) -> dict:
        """Not in the catalog, because its skill is off."""
        raise PermissionError("the web search skill is turned off")
