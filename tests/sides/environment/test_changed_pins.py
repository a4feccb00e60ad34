"""A changed pin that was not applied leaves a series unproven, if the program loads that package."""

import pytest

from benchlog.sides.environment import changed_pins
from tests.support.wheels import Index


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("Dockerfile", "RUN pip install other Some_Dep[fast]=={}"),
        ("Dockerfile", "ARG V={}\nRUN pip install some-dep==${{V}}"),
        ("Dockerfile", "ENV SOME_DEP_VERSION={}"),
        ("ci.yml", "env:\n  v: '{}'\nrun: pip install some-dep==${{{{ env.v }}}}"),
        ("ci.yml", "run: pip install 'some-dep<={}'"),
        ("conda.yml", "- some-dep={}=py_0"),
        ("Pipfile", 'some-dep = "=={}"'),
        ("versions.json", '{{"some-dep": "{}"}}'),
        ("install.sh", "pip install https://files.example/some_dep-{}-py3-none-any.whl"),
        ("install.sh", "pip install git+https://git.example/some-dep.git@v{}"),
        ("noxfile.py", "session.install('some-dep=={}')"),
    ],
)
def test_a_pin_is_found_however_it_is_written(file, text):
    before, after = (changed_pins._pins(text.format(version), file) for version in ("1.0", "2.0"))
    (pin,) = (pin for name, pin in before - after if name == "some-dep")
    assert not changed_pins._meets("2.0", pin)


def test_code_that_compares_or_assigns_pins_nothing():
    assert changed_pins._pins("requests = 1.5\nif requests > 3: pass", "a.py") == set()


@pytest.mark.parametrize(
    ("before", "after", "status"),
    [("dep==1.0", "dep==2.0", 2), ("dep", "dep==2.0", 2), ("dep>=1.0", "dep>=2.0", 0), ("idle==1.0", "idle==2.0", 0)],
)
@pytest.mark.usefixtures("few_pairs")
def test_only_an_unmet_pin_of_a_loaded_package_blocks_a_pass(project, before, after, status):
    index = Index(project)
    for name in ("dep", "idle"):
        index.publish(name, "2.0")
    for pin in (before, after):
        index.commit({"Dockerfile": f"RUN pip install '{pin}'"})
    index.install("dep", "idle")
    index.record()
    (result,) = project.json("check", "--confirm", status=status)["results"]
    assert ("Dockerfile changes the version of dep" in "".join(result["notes"])) == bool(status)
