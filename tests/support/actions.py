"""Runs the steps of action.yml as GitHub's runner would, for the little of its language that the file uses."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import yaml

from support import ROOT

ACTION = yaml.safe_load((ROOT / "action.yml").read_text("utf-8"))
ARTIFACT_URL = "https://example.test/artifact"


def _look_up(value, keys):
    for at, key in enumerate(keys):
        if key == "*":
            return [_look_up(each, keys[at + 1 :]) for each in value or ()]
        value = (value or {}).get(key, "")
    return value


def evaluate(expression, context):
    def to_python(match):
        token = match[0]
        if "." in token and token[0] != "'":
            return repr(_look_up(context, token.split(".")))
        return {"&&": " and ", "||": " or ", "!": " not "}.get(token, token)

    source = re.sub(r"'[^']*'|[a-z][\w.*-]*|&&|\|\||!=?", to_python, expression.strip("${} "))
    return eval(source.strip(), {"cancelled": lambda: False, "contains": lambda items, item: item in items})


def expand(text, context):
    def as_text(match):
        value = evaluate(match[0], context)
        return str(value).lower() if isinstance(value, bool) else str(value)

    return re.sub(r"\$\{\{.*?\}\}", as_text, text)


def run_action(scratch, event, inputs, **environment):
    """In the working directory. The upload, which is another's action, is a copy to `artifacts`."""
    context = {"github": {"event": event, "token": "the-token"}, "steps": {}}
    defaults = {name: expand(spec.get("default", ""), context) for name, spec in ACTION["inputs"].items()}
    assert inputs.keys() <= defaults.keys()
    context["inputs"] = defaults | inputs
    done = SimpleNamespace(failed=False, log="", artifacts={}, summary="")
    output, summary = scratch / "output", scratch / "summary"
    summary.write_text("")
    runner = {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "GITHUB_ACTIONS": "true",
        "GITHUB_ACTION_PATH": str(ROOT),
        "GITHUB_WORKSPACE": str(Path.cwd()),
        "GITHUB_OUTPUT": str(output),
        "GITHUB_STEP_SUMMARY": str(summary),
        "GITHUB_API_URL": "",
        "GITHUB_SERVER_URL": "https://example.test",
        "GITHUB_REPOSITORY": "owner/name",
        "GITHUB_RUN_ID": "5",
        "RUNNER_TEMP": str(scratch),
    }
    for step in ACTION["runs"]["steps"]:
        condition = step.get("if", "True")
        if (done.failed and "cancelled()" not in condition) or not evaluate(condition, context):
            continue
        output.write_text("")
        if "uses" in step:
            name, path = (expand(step["with"][key], context) for key in ("name", "path"))
            done.artifacts[name] = Path(path).read_text("utf-8")
            output.write_text(f"artifact-url={ARTIFACT_URL}\n")
        else:
            variables = {name: expand(value, context) for name, value in step.get("env", {}).items()}
            process = subprocess.run(
                [shutil.which("bash"), "--noprofile", "--norc", "-eo", "pipefail", "-c", expand(step["run"], context)],
                cwd=expand(step.get("working-directory", "."), context),
                env=os.environ | runner | environment | variables,
                capture_output=True,
                text=True,
            )
            done.log += process.stdout + process.stderr
            done.failed |= bool(process.returncode)
        outputs = dict(line.split("=", 1) for line in output.read_text().splitlines())
        context["steps"][step.get("id")] = {"outputs": outputs}
    done.result = expand(ACTION["outputs"]["result"]["value"], context)
    done.summary = summary.read_text("utf-8")
    return done
