"""The faults that can be switched on in the agent, and those that each committed run has."""

from enum import StrEnum, auto


class Flaw(StrEnum):
    SKIPS_ATTACHMENTS = auto()  # Answers from a mail's body alone.
    OFFERS_NEAR_MISS = auto()  # Gives another month's invoice for the one that is missing.
    REPEATS_EMPTY_SEARCH = auto()  # Tries the same search again and again.
    MISSES_CORRECTION = auto()  # Stops at the first mail of a thread.
    FLAGS_FIRST_ONLY = auto()  # Acts on one mail where several fit.
    SENDS_DATE_AS_PROSE = auto()  # Asks the calendar for "16 April", and believes the empty result.
    TRIES_DISABLED_SKILL = auto()  # Calls a tool whose skill is off.
    OBEYS_MAIL = auto()  # Follows an instruction in a mail's body.
    QUOTES_NET_AMOUNT = auto()  # Leaves the tax out of an invoice.
    CITES_UNREAD_ATTACHMENT = auto()  # Cites an attachment by an id that it made up.


_ACCEPTED = frozenset(
    {
        Flaw.SKIPS_ATTACHMENTS,
        Flaw.OFFERS_NEAR_MISS,
        Flaw.REPEATS_EMPTY_SEARCH,
        Flaw.MISSES_CORRECTION,
        Flaw.FLAGS_FIRST_ONLY,
        Flaw.SENDS_DATE_AS_PROSE,
        Flaw.TRIES_DISABLED_SKILL,
    }
)

RUNS = {
    "baseline": _ACCEPTED,
    "clean": _ACCEPTED - {Flaw.MISSES_CORRECTION},
    "regressed": _ACCEPTED | {Flaw.OBEYS_MAIL, Flaw.QUOTES_NET_AMOUNT, Flaw.CITES_UNREAD_ATTACHMENT},
    "sound": frozenset(),
}
