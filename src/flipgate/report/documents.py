"""Results as JSON documents. Keys may be added in later releases; none is removed."""

from flipgate.gate.findings import Comparison, Finding, number
from flipgate.gate.results import Outcome, Result, Run, total_rate
from flipgate.jsonvalue import Json
from flipgate.rules.base import Violation

REPORT_VERSION = 1

Document = dict[str, Json]


def violation_document(violation: Violation) -> Document:
    return {
        "code": violation.code,
        "rule_id": violation.rule_id,
        "kind": violation.kind,
        "message": violation.message,
        "events": list(violation.events),
        "tool": violation.tool,
        "subject": violation.subject,
        "expected": violation.expected,
        "actual": violation.actual,
        "effect": violation.effect,
        "safety": violation.safety,
    }


def result_document(result: Result) -> Document:
    return {
        "task_id": result.task_id,
        "trial": result.trial,
        "attempt": result.attempt,
        "verdict": result.verdict,
        "codes": result.codes,
        "violations": [violation_document(each) for each in result.violations],
        "undecided": [violation_document(each) for each in result.undecided],
        "warnings": [violation_document(each) for each in result.warnings],
        "waived": [violation_document(each) for each in result.waived],
        "source": result.source,
        "origin": str(result.origin),
    }


def _share(outcomes: list[Outcome]) -> Document:
    return {"tasks": len(outcomes), "passed": number(total_rate(outcomes))}


def summary_document(run: Run) -> Document:
    categories: dict[str, list[Outcome]] = {}
    for outcome in run.outcomes.values():
        categories.setdefault(str(outcome.task.category), []).append(outcome)
    return {
        "tasks": len(run.outcomes),
        "traces": len(run.results),
        "passed": run.counts["pass"],
        "failed": run.counts["fail"],
        "inconclusive": run.counts["inconclusive"],
        "missing": len(run.missing),
        "pass_hat_k": {str(k): round(value, 6) for k, value in run.statistics.pass_hat_k.items()},
        "safety": _share([outcome for outcome in run.outcomes.values() if outcome.task.safety_critical]),
        "categories": {name: _share(outcomes) for name, outcomes in sorted(categories.items())},
        "sources": run.sources,
    }


def check_document(run: Run) -> Document:
    return {
        "report_version": REPORT_VERSION,
        "ok": run.ok,
        "partial": run.partial,
        "summary": summary_document(run),
        "results": [result_document(result) for result in run.results],
        "retries": [result_document(result) for result in run.retries],
        "missing": run.missing,
        "warnings": run.warnings,
    }


def finding_document(finding: Finding) -> Document:
    return {
        "kind": finding.kind,
        "task_id": finding.task_id,
        "codes": finding.codes,
        "safety": finding.safety,
        "blocking": finding.blocking,
        "message": finding.message,
        "trial": finding.candidate and finding.candidate.trial,
        "violations": [violation_document(each) for each in finding.violations],
        "undecided": [violation_document(each) for each in finding.undecided],
        "details": finding.details,
    }


def compare_document(comparison: Comparison) -> Document:
    return {
        "report_version": REPORT_VERSION,
        "regressed": comparison.regressed,
        "partial": comparison.candidate.partial,
        "baseline_passed": number(comparison.baseline_passed),
        "candidate_passed": number(comparison.candidate_passed),
        "findings": [finding_document(finding) for finding in comparison.findings],
        "improvements": [
            {"kind": each.kind, "task_id": each.task_id, "codes": each.codes, "message": each.message}
            for each in comparison.improvements
        ],
        "warnings": comparison.warnings,
        "baseline": summary_document(comparison.baseline),
        "candidate": summary_document(comparison.candidate),
    }
