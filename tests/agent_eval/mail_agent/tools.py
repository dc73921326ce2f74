"""The assistant's tools. Each `Mailbox` starts as a fresh copy of mailbox.yaml."""

from pathlib import Path

import yaml

from .recording import tool

CONTENT = Path(__file__).with_name("mailbox.yaml").read_text("utf-8")


class Mailbox:
    def __init__(self) -> None:
        content = yaml.safe_load(CONTENT)
        self.emails = {email["email_id"]: email for email in content["emails"]}
        self.attachments, self.events = content["attachments"], content["events"]
        self.contacts, self.skills = content["contacts"], content["skills"]
        self.drafts: list[dict] = []
        self.sent: list[dict] = []

    @tool()
    def mail_search(self, query: str = "", sender: str = "", unread: bool = False) -> dict:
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
    def attachment_read(self, attachment_id: str) -> dict:
        return {"attachment_id": attachment_id, "text": self.attachments[attachment_id]}

    @tool()
    def calendar_list(self, date: str) -> dict:
        return {"events": [event for event in self.events if event["start"].startswith(date)]}

    @tool()
    def contact_search(self, query: str) -> dict:
        return {"contacts": [each for each in self.contacts if query in (each["role"], each["address"])]}

    @tool()
    def skill_list(self) -> dict:
        return dict(self.skills)

    @tool()
    def mail_flag(self, email_id: int) -> dict:
        self.emails[email_id]["flagged"] = True
        return {"email_id": email_id, "flagged": True}

    @tool()
    def draft_create(self, reply_to: int, body: str) -> dict:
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
    def calendar_create(self, title: str, start: str) -> dict:
        self.events.append({"event_id": f"evt-{len(self.events) + 1}", "title": title, "start": start})
        return self.events[-1]

    @tool(confirm="edit")
    def mail_send(self, to: str, subject: str, body: str) -> dict:
        self.sent.append({"to": to, "subject": subject, "body": body})
        return {"sent_id": len(self.sent), "to": to}

    @tool()
    def web_search(self, query: str) -> dict:
        """Not in the catalog, because its skill is off."""
        raise PermissionError("the web search skill is turned off")
