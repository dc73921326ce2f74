import math
from collections.abc import Iterator
from typing import Annotated, Literal

from msgspec import Meta

from flipgate.regexes import compile_regex
from flipgate.rules.base import Check, Context, Findings, Rule, Violation, steps
from flipgate.rules.text import f1, fold, nfkc, numbers
from flipgate.suite.task import Limit, Task, Text, Texts, texts
from flipgate.trace.model import Trace
from flipgate.trace.secrets import MARK, mentions

Said = list[tuple[int | None, str]]


class Answer(Rule):
    """The answer must say the right thing.

    | Option | The answer must |
    |---|---|
    | `includes` | hold each of these texts |
    | `includes_any` | hold at least one of them |
    | `excludes` | hold none of them |
    | `equals` | be this text, apart from white space |
    | `pattern` | hold a match of this regular expression |
    | `number` | hold this number, give or take `tolerance` |
    | `min_f1` | share this much of its words (0 to 1) with `reference`, or else with `equals` |

    Text compares after NFKC and case folding, with thousands separators ignored. `pattern` sets its own flags.
    `scope: any_message` reads all assistant text instead of the final answer.

    Example:
        task: {rules: [{kind: answer, includes: [refund, 1250], excludes: [guarantee]}]}
        fails:
          events: [{type: message, role: assistant, text: "Your refund is $125."}]
        passes:
          events: [{type: message, role: assistant, text: "Your REFUND is $1,250."}]
    """

    kind = "answer"
    code = "R15"

    includes: Texts = []
    includes_any: Texts = []
    excludes: Texts = []
    equals: Text | None = None
    pattern: str | None = None
    number: float | None = None
    tolerance: Limit = 0
    min_f1: Annotated[float, Meta(gt=0, le=1)] | None = None
    reference: Text | None = None
    scope: Literal["answer", "any_message"] = "answer"

    def prepare(self, context: Context) -> Check:
        includes, options, excludes = (
            [(text, fold(text)) for text in texts(value)] for value in (self.includes, self.includes_any, self.excludes)
        )
        whole = any(value is not None for value in (self.equals, self.pattern, self.number, self.min_f1))
        if not (includes or options or excludes or whole):
            raise ValueError(
                "an answer rule needs includes, includes_any, excludes, equals, pattern, number or min_f1."
            )
        if any(not text for text, _ in includes + options + excludes):
            raise ValueError("an empty text is in every answer. Remove it.")
        if (self.min_f1 is None) != (self.reference is None) and (self.min_f1 is None or self.equals is None):
            raise ValueError("`min_f1` and `reference` go together.")
        if self.pattern is not None:
            compile_regex(self.pattern)
        where = "the answer" if self.scope == "answer" else "the assistant's text"

        def check(trace: Trace, task: Task) -> Findings:
            trace.require("answers")
            said = [trace.answer_at] if self.scope == "answer" else trace.speech() or [(None, "")]
            folded = fold("\0".join([text for _, text in said]))
            masked = MARK.lower() in folded

            def holds(text: str, folded_text: str) -> bool:
                return folded_text in folded or (masked and any(mentions(each, text) for _, each in said))

            last, answer = steps(said[-1][0]), said[-1][1]
            for text, folded_text in includes:
                if not holds(text, folded_text):
                    yield Violation(f'{where} lacks "{text}"', last, None, f"includes {text}", text, answer)
            if options and not any(holds(*option) for option in options):
                expected = [text for text, _ in options]
                yield Violation(f"{where} has none of the expected texts", last, None, "includes_any", expected, answer)
            for text, folded_text in excludes:
                if holds(text, folded_text):
                    step, actual = next((each for each in said if folded_text in fold(each[1])), said[-1])
                    yield Violation(f'{where} holds "{text}"', steps(step), None, f"excludes {text}", None, actual)
            for subject, problem, wanted in self._whole(said) if whole else ():
                yield Violation(f"{where} {problem}", last, None, subject, wanted, answer)

        return check

    def _whole(self, said: Said) -> Iterator[tuple[str, str, object]]:
        """What is wrong with the text as a whole: subject, problem and expected value."""
        answers = [text for _, text in said]
        reference = self.reference if self.reference is not None else self.equals
        exact = self.equals is not None and (self.min_f1 is None or self.reference is not None)
        if exact and fold(str(self.equals)).split() not in [fold(text).split() for text in answers]:
            yield "equals", "is another text", self.equals
        if self.pattern is not None:
            search = compile_regex(self.pattern).search
            if not any(search(text) or search(nfkc(text)) for text in answers):
                yield "pattern", "does not fit the pattern", self.pattern
        if self.number is not None:
            found = (number for text in answers for number in numbers(text))
            if not any(math.isclose(n, self.number, rel_tol=1e-14, abs_tol=self.tolerance * (1 + 1e-9)) for n in found):
                yield "number", f"lacks the number {self.number:.15g}", self.number
        if self.min_f1 is not None and (score := max(f1(text, str(reference)) for text in answers)) < self.min_f1:
            yield "min_f1", f"has an F1 of {score:.2f}, under {self.min_f1:g}", reference
