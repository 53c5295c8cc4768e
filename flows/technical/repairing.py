"""The tool that tries a patch, and what becomes of one that passes."""

from contextlib import suppress
from typing import Annotated

from pydantic import Field

from prefect_pulse.errors import Refused
from prefect_pulse.flows.actions import ask, attempt
from prefect_pulse.flows.executor import execute
from prefect_pulse.flows.review import Review
from prefect_pulse.flows.technical.ending import issue_named
from prefect_pulse.flows.technical.first_aid import retry
from prefect_pulse.flows.technical.looking import code_of
from prefect_pulse.flows.tools.text import Sentences, at_most
from prefect_pulse.ledger import issues, repairs, reviews, runs
from prefect_pulse.ledger.tables import Issue, Repair
from prefect_pulse.policy.actions import EditFile, MarkDeployed, Option, Question, WritePatch, WriteWork
from prefect_pulse.policy.patchable import check_patchable
from prefect_pulse.policy.patches import Edit, Patch
from prefect_pulse.policy.permissions import takes_effect_at_once, why_ask
from prefect_pulse.policy.runs import GOOD
from prefect_pulse.tasks import files
from prefect_pulse.tasks.repair import in_use
from prefect_pulse.tasks.repair.bench import bench_for
from prefect_pulse.tasks.repair.proving import Claim, prove
from prefect_pulse.wording import clip, encodable, printable
from prefect_pulse.workflow.codebase import Codebase
from prefect_pulse.workflow.folder import PLAN, WORK

MOST_PATCHES_A_TURN = 5
MAX_PATCH_CHARACTERS = 30_000


def repair(
    review: Review,
    issue: str,
    summary: Sentences,
    edits: Annotated[list[Edit], Field(min_length=1, max_length=20)],
    test: Annotated[str, at_most(MAX_PATCH_CHARACTERS)] | None = None,
    untested: bool = False,
    doubt: Sentences | None = None,
) -> str:
    """Try a patch in the sandbox. If it is proven, that ends the issue. If not, you are told what was seen.

    Args:
        issue: An issue (i3) or a lead (n7).
        summary: For the owner: what changed, and what the patch does about it.
        edits: To the step's code. Or one edit alone to its prompt or to plan.json.
        test: If the brief asks for one: a plain Python script, run at the project's root, that calls the step's code
            with data like today's. It must fail and show the logged error before the patch, and assert the right
            result after. It has no network and no secrets, so set variables, and mock or serve the outside world.
        untested: Offer it to the owner even if no trial can show the fault.
        doubt: What you had to guess, if a wrong guess would matter. The patch then waits for the owner's yes.
    """
    workflow, found = review.reread(), issue_named(review, issue)
    step, code = code_of(workflow, found.step or "")
    _check_text(edits, review)
    if len(edits) == 1 and not code.is_source and edits[0].path in (PLAN, step.prompt):
        return _change_the_workflow(EditFile(**edits[0].model_dump(), why=summary), found, review)
    in_use.judge(workflow)
    for edit in edits:
        check_patchable(edit.path, step, workflow)
    in_force = repairs.in_force(workflow.id).get(step.id)
    patch = Patch.on(code.root, [*(in_force.patch.edits if in_force else ()), *edits])
    _check_is_new(patch, found, review)
    row = Repair(
        workflow_id=workflow.id,
        issue_id=found.id,
        key=patch.key,
        step=step.id,
        summary=review.secrets.redact(summary if summary.endswith((".", "!", "?")) else f"{summary}."),
        content=patch.model_dump(),
        diff=review.secrets.redact(printable(encodable(patch.diff(code.root)))),
        state="refused",
    )
    claim = Claim(issues.fault_of(found), patch, test, is_flaky=_is_flaky(found), may_be_untested=untested)
    action = _prove(claim, row, review)
    own = [f"of a guess: {review.secrets.redact(doubt).rstrip('.')}"] if doubt else []
    doubts = action.doubts + _doubts_about(found) + own
    return _put_to_use(action.model_copy(update={"doubts": doubts}), row, found, review)


def _check_text(edits: list[Edit], review: Review) -> None:
    # A carriage return on its own ends a line for Python and not in a diff, so code could pass for a comment.
    text = "\n".join(passage.replace("\r\n", "\n") for edit in edits for passage in (edit.old, edit.new))
    if len(text) > MAX_PATCH_CHARACTERS:
        raise Refused(f"A patch holds at most {MAX_PATCH_CHARACTERS:,} characters, so that the owner can read it.")
    if printable(encodable(text)) != text:
        raise Refused("The patch holds a control character, which the owner could not see.")
    if review.secrets.redact(text) != text:
        raise Refused("The patch holds something like a credential. Choose passages without one.")


def _check_is_new(patch: Patch, issue: Issue, review: Review) -> None:
    this_turn = [it for it in repairs.of_issue(issue, MOST_PATCHES_A_TURN) if it.at >= (review.row.started_at or it.at)]
    if len(this_turn) == MOST_PATCHES_A_TURN:
        raise Refused(f"That is enough patches for {issue.ref} in one pass. Note what you have learned, and finish.")
    for state in ("undone", "rejected"):
        if earlier := repairs.last_with(issue.workflow_id, key=patch.key, state=state):
            raise Refused(f"The owner has said no to this very patch ({earlier.ref}).")


def _is_flaky(issue: Issue) -> bool:
    """It went away once with nothing changed."""
    latest = runs.latest(issue.workflow_id, issue.step or "", 20)
    good = [run for run in latest if run.status in GOOD and run.under_repair is None]
    return any(
        bad.status not in GOOD and bad.id < it.id and bad.fingerprint == it.fingerprint for bad in latest for it in good
    )


def _prove(claim: Claim, row: Repair, review: Review) -> WritePatch:
    """A patch that fails is kept with what was seen, for the next try."""
    step = review.workflow.plan.step(row.step)
    try:
        with bench_for(review.workflow, step, review.secrets) as bench:
            trial = prove(claim, bench)
    except Refused as refusal:
        row.seen = clip(review.secrets.redact(str(refusal)), 2000)
        repairs.add(row)
        raise
    row.state, row.proof, row.seen = "proposed", trial.proof, review.secrets.redact(" ".join(trial.seen))
    doubts = [review.secrets.redact(doubt) for doubt in trial.doubts]
    return WritePatch(step=step.id, patch=claim.patch, proof=trial.proof, doubts=doubts)


def _doubts_about(issue: Issue) -> list[str]:
    bad, earlier = issues.last_run(issue), {it.state for it in repairs.of_issue(issue, 50)}
    doubts = {
        "the step runs outside Pulse": bad and bad.origin == "elsewhere" and not runs.of_step(bad).flow_run_id,
        "you said no to an earlier repair of this": earlier & {"undone", "rejected"},
    }
    return [doubt for doubt, holds in doubts.items() if holds]


def _put_to_use(action: WritePatch, row: Repair, issue: Issue, review: Review) -> str:
    """The folder is held, so that the owner's files are as they were tried until the repair is recorded."""
    reviews.running(review.row)
    with files.turn_on(issue.workflow_id):
        workflow = review.reread()
        step = workflow.plan.step(action.step)
        action.patch.after(Codebase(workflow, step).root)  # refuses if the owner has edited them
        repairs.add(row)
        if not (takes_effect_at_once(action) and workflow.is_harmless(step)):
            return f"{row.seen} {_write_or_ask(action, row, issue, review)}"
        repairs.put_in_force(row)
    if issue.concern is None:
        retry(issue, review)
    if (now := repairs.current(row)).state != "in_force":
        raise Refused(f"It passed its replay, and was dropped. {now.outcome}")
    return f"{row.seen} It is in force as {row.ref}, and {issue.ref} is fixed."


def _write_or_ask(action: WritePatch, row: Repair, issue: Issue, review: Review) -> str:
    workflow = review.workflow
    is_deployment = bool(workflow.plan.step(action.step).deployment)
    given = _give_as_a_file(action, row, review) if is_deployment else ""
    if not (reason := why_ask(action, workflow, drift_due=False)):
        return execute(action, workflow, review.row.pass_id).text
    options = [
        Option(id="approve", label=f"Write it into {'its source' if is_deployment else 'my files'}", action=action)
    ]
    if is_deployment:
        options.append(
            Option(id="deployed", label="I have applied and deployed it", action=MarkDeployed(repair_key=row.key))
        )
    question = Question(
        kind="approval",
        key=issue.subject,
        title=f'Repair step "{row.step}"{"" if action.proof else " (untested)"}?',
        body="\n".join(filter(None, (issue.title, row.summary, f"{row.seen} Pulse asks because {reason}.", given))),
        bound_to=row.ref,
        options=[*options, Option(id="reject", label="No, leave it to me")],
        recommendation="approve" if action.proof and not action.doubts else "reject",
    )
    decision = ask(question, review)
    issues.leave_to_owner(issue, f"A repair waits for your yes in {decision.ref}.")
    return f"The owner is asked in {decision.ref}, because {reason}. That ends {issue.ref} for you."


def _give_as_a_file(action: WritePatch, row: Repair, review: Review) -> str:
    """Not where a line around the change holds a credential, which must not be copied."""
    diff = action.patch.diff(Codebase(review.workflow, review.workflow.plan.step(action.step)).root)
    path = f"{WORK}/patches/{row.step}-{row.key[:8]}.patch"
    with suppress(Refused):
        if review.secrets.redact(diff) == diff:
            attempt(WriteWork(path=path, content=diff), review)
            return f"To apply it yourself, in its source: git apply {review.workflow.folder / path}"
    return ""


def _change_the_workflow(edit: EditFile, issue: Issue, review: Review) -> str:
    """One trial of a prompt or a setting proves little, so the slider decides, and the next real run judges."""
    outcome = attempt(edit, review, f"{issue.title}. {edit.why}", issue.subject)
    if outcome.went_wrong:
        raise Refused(outcome.text)
    waits = f"A change waits for your yes in {outcome.decision.ref}." if outcome.decision else outcome.text
    issues.leave_to_owner(issue, f"{waits} This closes once the step runs well.")
    return f"{outcome.text} That ends {issue.ref} for you."
