"""Inspect's mock model with a script, two tools, and solvers that keep their calls in different places."""

import inspect_ai
from inspect_ai import Task
from inspect_ai import score as rescore
from inspect_ai.agent import as_tool
from inspect_ai.agent import react as react_agent
from inspect_ai.approval import ApprovalPolicy, auto_approver
from inspect_ai.dataset import Sample
from inspect_ai.log import read_eval_log
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import model_graded_qa
from inspect_ai.solver import generate, solver, use_tools
from inspect_ai.tool import tool
from inspect_ai.util import token_limit

from flipgate.inspect_scorer import rules

__all__ = ["Sample", "model_graded_qa", "read_eval_log", "rescore", "rules", "token_limit"]

MODEL = "mockllm/model"


@tool
def look():
    async def execute():
        """Look it up."""
        return "Found."

    return execute


@tool
def pay():
    async def execute():
        """Pay."""
        return "Paid."

    return execute


def _reply(messages, tools, *_):
    """Look, pay if told to, and end. Each reply takes 120 tokens."""
    prompt = next(each.text for each in messages if each.role == "user")
    offered = {each.name for each in tools}
    left = offered - {each.function for each in messages if each.role == "tool"}
    answer = prompt.removeprefix("Say ") if prompt.startswith("Say ") else "Done."
    steps = {"clerk": {"input": prompt}, "look": {}, **({"pay": {}} if "Pay" in prompt else {})}
    name = next((name for name in [*steps, "submit"] if name in left), None)
    if name:
        output = ModelOutput.for_tool_call(MODEL, name, steps.get(name, {"answer": answer}), tool_call_id=f"{name}-1")
    else:
        output = ModelOutput.from_content(MODEL, answer)
    output.usage = ModelUsage(input_tokens=100, output_tokens=20, total_tokens=120)
    return output


def plain():
    return [use_tools(look(), pay()), generate()]


def react():
    return react_agent(tools=[look(), pay()])


def delegating(limits=()):
    clerk = react_agent(name="clerk", description="Does the work.", tools=[look(), pay()], submit=False)
    return [use_tools(as_tool(clerk, limits=list(limits))), generate()]


@solver
def _forget():
    async def solve(state, generate):
        state.messages = [state.messages[0], state.messages[-1]]
        return state

    return solve


def forgetful():
    return [*plain(), _forget()]


@solver
def modelless():
    async def solve(state, generate):
        state.output = ModelOutput.from_content("own", "Done.")
        return state

    return solve


def reject(name):
    return [ApprovalPolicy(auto_approver("reject"), name), ApprovalPolicy(auto_approver("approve"), "*")]


def run(scorer, samples, solver=None, **options):
    task = Task(dataset=samples, solver=solver or plain(), scorer=scorer, **options)
    [log] = inspect_ai.eval(task, model=get_model(MODEL, custom_outputs=_reply, memoize=False), display="none")
    assert log.status == "success", log.error
    return log


def score(scorer, prompt, **options):
    [found] = run(scorer, [Sample(input=prompt)], **options).samples[0].scores.values()
    return found
