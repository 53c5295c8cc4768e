import subprocess

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from prefect_pulse.errors import Refused
from prefect_pulse.policy.patchable import check_patchable
from prefect_pulse.policy.patches import Edit, Patch

lines = st.text("ab \n\x0c\\é-+@", max_size=12)


@settings(derandomize=True, deadline=None, database=None, max_examples=40)
@given(lines, lines, lines, st.sampled_from(["\n", "\r\n"]), st.sampled_from([b"", b"\xef\xbb\xbf", b"\xe9"]))
def test_git_makes_of_the_diff_just_what_the_patch_does(tmp_path_factory, start, new, end, ending, odd_bytes):
    assume(new)
    root = tmp_path_factory.mktemp("code")
    (root / "my job.py").write_bytes(odd_bytes + f"{start}OLD{end}".replace("\n", ending).encode())
    patch = Patch.on(root, [Edit(path="my job.py", old="OLD", new=new), Edit(path="lib/new.py", old="", new=new)])
    wanted, diff = patch.files(root), patch.diff(root).encode(errors="surrogateescape")

    subprocess.run(["git", "apply", "--whitespace=nowarn"], input=diff, cwd=root, check=True)

    assert {name: (root / name).read_bytes() for name in wanted} == wanted
    assert (wanted["my job.py"].startswith(odd_bytes), patch.fits(root)) == (True, False)


@pytest.mark.parametrize(
    ("path", "why"),
    [
        ("check.py", "a check or a test"),
        ("tests/test_job.py", "a check or a test"),
        ("conftest.py", "a check or a test"),
        ("plan.json", "not code"),
        ("data.csv", "not code"),
        (".hooks/run.py", "private"),
        ("../job.py", "no"),
        ("link.py", "through a link"),
        ("pulse/work/job.py", "not a file of the step's code"),
    ],
)
def test_a_repair_touches_only_a_steps_code(make, path, why):
    step = {"id": "job", "run": "python job.py", "checks": ["python check.py"]}
    workflow = make([step], files=dict.fromkeys(["job.py", "check.py", "data.csv"], ""))
    (workflow.folder / "link.py").symlink_to("check.py")

    with pytest.raises(Refused, match=why):
        check_patchable(path, workflow.plan.step("job"), workflow)
