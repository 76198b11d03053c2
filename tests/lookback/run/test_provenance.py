"""Whatever leads a process to the working tree, it gets the commit or the run stops."""

import json
import os
import subprocess
import sys
import textwrap

import pytest

from lookback.checkout.build import BuildError
from lookback.checkout.ignored import IgnoredFiles
from lookback.checkout.project import Project
from lookback_bench.harness.errors import UserError

# As scikit-build-core and meson-python install one: first in line, and for submodules too.
IMPORT_HOOK = """
    import importlib.util, sys

    class Finder:
        def find_spec(self, name, path, target=None):
            if name in {files!r}:
                return importlib.util.spec_from_file_location(name, {files!r}[name])

    sys.meta_path.insert(0, Finder())
"""


def answers(project, code, *names):
    """What a file of the suite leaves in `found`, at each revision. "." is the working tree."""
    project.write("benchmarks/probe.py", code)
    command = [sys.executable, "-P", "-c", "from benchmarks.probe import found; print(found)"]
    seen = []
    with Project.open() as opened:
        for name in names:
            revision = opened.working_tree if name == "." else opened.revisions(name)[0]
            prepared = opened.prepare(revision, print)
            done = subprocess.run(command, env=prepared.env, capture_output=True, text=True)
            prepared.provenance.verify()
            project.notes = prepared.notes + prepared.provenance.notes
            project.dependencies = prepared.provenance.dependencies
            seen.append((done.stdout + done.stderr).splitlines()[-1])
    return seen


def old_and_new(project, *names):
    for age in ("old", "new"):
        for name in names:
            project.write(name, f"AGE = {age!r}")
        project.commit(age)


def test_only_the_export_keeps_bytecode_where_python_is_told_to_keep_none(
    project, site, monkeypatch
):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    (site / "other.py").touch()
    old_and_new(project, "own.py")
    code = "import os, own, other\nfound = [os.path.exists(m.__cached__) for m in (own, other)]"
    assert answers(project, code, "HEAD~1", ".") == ["[True, False]"] * 2
    assert not list(project.root.rglob("*.pyc"))


@pytest.fixture
def site(project, tmp_path, monkeypatch):
    """Stands for site-packages."""
    folder = tmp_path / "site"
    folder.mkdir()
    monkeypatch.setenv("PYTHONPATH", f"{folder}:{os.environ.get('PYTHONPATH', '')}")
    return folder


def install(site, name, files, **origin):
    about = site / f"{name}-1.5.dist-info"
    about.mkdir()
    (about / "METADATA").write_text(f"Name: {name}\nVersion: 1.5\n")
    (about / "RECORD").write_text("".join(f"{file},,\n" for file in files))
    if origin:
        (about / "direct_url.json").write_text(json.dumps(origin))
    for file, text in files.items():
        (site / file).parent.mkdir(parents=True, exist_ok=True)
        (site / file).write_text(text)


PACKAGE = ("bindings/pkg/__init__.py", "bindings/pkg/part.py")
IMPORT = "import pkg.part; found = pkg.AGE + pkg.part.AGE"


@pytest.mark.parametrize("way", ["path", "hook", "name", "source", "other clone"])
def test_an_installed_project_gives_way_to_the_commit(project, site, tmp_path, way):
    project.write("pyproject.toml", "")
    old_and_new(project, *PACKAGE)
    copies = dict.fromkeys(["pkg/__init__.py", "pkg/part.py"], "AGE = 'installed'")
    if way == "path":
        start = f"import sys; sys.path.append({str(project.root / 'bindings')!r})"
        (site / "sitecustomize.py").write_text(start)
    elif way == "hook":
        files = dict(
            zip(["pkg", "pkg.part"], [str(project.root / p) for p in PACKAGE], strict=True)
        )
        (site / "sitecustomize.py").write_text(textwrap.dedent(IMPORT_HOOK.format(files=files)))
    elif way == "name":
        install(site, "Sample", copies)
    elif way == "source":
        install(site, "other", copies, url=project.root.as_uri(), dir_info={})
    else:
        clone = tmp_path / "clone"
        project.git("clone", "--quiet", ".", clone)
        install(site, "sample", {}, url=clone.as_uri(), dir_info={"editable": True})
        (site / "sitecustomize.py").write_text(f"import sys; sys.path.append('{clone}/bindings')")
    found = answers(project, IMPORT, "HEAD~1", ".", project.first)
    assert found == ["oldold", "newnew", "ImportError: this commit has no pkg"]


def test_a_copy_of_unknown_origin_gives_way_to_a_package_in_a_usual_place(project, site):
    old_and_new(project, "python/pkg/__init__.py", "python/pkg/part.py")
    install(site, "other", dict.fromkeys(["pkg/__init__.py", "pkg/part.py"], "AGE = 'installed'"))
    assert answers(project, IMPORT, "HEAD~1") == ["oldold"]


def test_a_package_is_followed_to_where_the_commit_kept_it(project, monkeypatch):
    old_and_new(project, "lib/pkg/__init__.py", "lib/pkg/part.py")
    project.git("mv", "lib", "python")
    project.commit("Move it")
    monkeypatch.setenv("ASV_PYTHONPATH", str(project.root / "python"))
    assert answers(project, IMPORT, "HEAD~2") == ["oldold"]


def test_every_path_that_a_benchmark_makes_leads_to_the_commit(project):
    names = ["kernels/a.cu", "kernels/b.cu", "benchmarks/own.cu", "benchmarks/sizes.txt"]
    (project.root / "benchmarks/linked.cu").symlink_to("../kernels/b.cu")
    old_and_new(project, *names, "tools/near.py", "other/far.py", "other/loaded.py")
    code = f"""
        import importlib.util, os, sys
        from pathlib import Path

        here, checkout = Path(__file__), Path({str(project.root)!r})
        sys.path[:0] = [os.path.join(here.parent, "..", "tools"), str(checkout / "other")]
        import far, near

        spec = importlib.util.spec_from_file_location("loaded", checkout / "other/loaded.py")
        spec.loader.exec_module(loaded := importlib.util.module_from_spec(spec))
        files = [here.parents[1] / "kernels/a.cu", here.resolve().parents[1] / "kernels/a.cu"]
        files += [checkout / "kernels/a.cu", *map(here.with_name, ["own.cu", "linked.cu"])]
        ages = {{near.AGE, far.AGE, loaded.AGE, *(file.read_text()[7:10] for file in files)}}
        found = ages, here.with_name("sizes.txt").read_text()[7:10]
    """
    assert answers(project, code, ".", "HEAD~1") == ["({'new'}, 'new')", "({'old'}, 'new')"]
    taken, passed_over = project.notes
    assert "with its own code in benchmarks/own.cu." in taken
    assert "new versions in benchmarks/sizes.txt" in passed_over


def test_a_script_named_like_a_standard_module_does_not_shadow_it(project):
    for name in ("queue", "select", "json", "statistics"):
        project.write(f"{name}.py", "raise SystemExit('the script ran')")
    project.commit("Add scripts")
    code = "import json, queue, select, statistics; found = statistics.mean([1, 3])"
    assert answers(project, code, "HEAD", ".") == ["2", "2"]


@pytest.fixture
def generated(project):
    """A project whose `made.py` is built in place, and ignored."""
    project.write(".gitignore", "made.py\n_version.py\ndata/\n*.so\n")
    project.write("make.py", "import pkg; open('made.py', 'w').write(f'AGE = {pkg.AGE!r}')")
    old_and_new(project, "pkg/__init__.py")
    project.write("made.py", "AGE = 'in place'")
    return project


CAUGHT = "try:\n    from made import AGE as found\nexcept ImportError:\n    found = 'fallback'"


def test_generated_code_stops_the_run_even_if_the_error_is_caught(generated):
    assert answers(generated, CAUGHT, ".") == ["in place"]
    assert "made is not in git, and is measured as it was last built" in generated.notes[0]
    lazily = "import importlib.util as u; found = u.module_from_spec(u.find_spec('made'))"
    for code in (CAUGHT, lazily):
        with pytest.raises(UserError, match=r"the module made: .*a project/made.py.*\[run\]"):
            answers(generated, code, "HEAD~1")


def test_a_compiled_part_that_only_the_installed_copy_has_stops_the_run(generated, site):
    install(site, "sample", {"pkg/__init__.py": "", "pkg/core.py": "AGE = 'installed'"})
    code = "from pkg.core import AGE as found"
    assert answers(generated, code, ".") == ["installed"]
    with pytest.raises(UserError, match="the module pkg.core"):
        answers(generated, code, "HEAD~1")


def test_a_build_runs_in_each_commit_and_never_in_the_checkout(generated):
    generated.write("lookback.toml", "[run]\nbuild = ['python make.py', 'touch data/new']")
    generated.write("data/input", "")
    with pytest.raises(BuildError, match="`touch data/new` ended with status 1"):
        answers(generated, CAUGHT, "HEAD~1")
    generated.write("lookback.toml", "[run]\nbuild = ['python make.py']")
    assert answers(generated, CAUGHT, "HEAD~1", ".") == ["old", "new"]
    assert "in place" in (generated.root / "made.py").read_text()
    assert os.listdir(generated.root / "data") == ["input"]


def test_commits_share_ignored_data_and_the_version_but_no_binary(generated):
    generated.write("pkg/_version.py", "VERSION = '1.0'")
    generated.write("pkg/core.so", "")
    generated.write("data/input", "shared")
    code = """
        from pathlib import Path
        from pkg._version import VERSION

        top = Path(__file__).parents[1]
        found = VERSION, (top / "data/input").read_text(), (top / "pkg/core.so").exists()
    """
    found = answers(generated, code, ".", "HEAD~1")
    assert found == ["('1.0', 'shared', True)", "('1.0', 'shared', False)"]
    assert "without pkg/core.so, which git ignores" in generated.notes[0]


def test_a_large_ignored_data_set_is_linked_whole_unless_it_holds_code(project, monkeypatch):
    monkeypatch.setattr("lookback.checkout.ignored._MOST_LINKS", 2)
    for name in ("flat/1", "flat/2", "flat/3", "deep/a/1", "deep/a/2", "deep/b/3"):
        project.write(name, "")
    for name in ("mixed/1", "mixed/2", "mixed/k.cubin"):
        project.write(name, "")
    ignored = IgnoredFiles.sort(project.root, ["flat", "deep", "mixed"])
    assert list(map(str, ignored.data)) == ["flat", "deep", "mixed/1", "mixed/2"]
    assert list(map(str, ignored.code)) == ["mixed/k.cubin"]


def test_libraries_inside_the_checkout_are_not_the_project(project, monkeypatch):
    project.write(".gitignore", "deps/\n")
    project.commit("Ignore the libraries")
    (project.root / "deps").mkdir()
    install(project.root / "deps", "Some_Lib", {"somelib.py": "AGE = 'library'"})
    install(project.root / "deps", "unused", {"unused.py": ""})
    monkeypatch.setenv("ASV_PYTHONPATH", str(project.root / "deps"))
    code = "import importlib.util as u; u.find_spec('unused'); from somelib import AGE as found"
    assert answers(project, code, "HEAD") == ["library"]
    assert project.dependencies == {"some-lib": "1.5"}


def test_a_name_that_the_commit_lacks_fails_only_where_it_is_used(project):
    project.write("library.py", "def sum(values): return 'ours'\nREVISION = 11")
    code = """
        from library import REVISION, sum
        import library.absent

        SUM = sum([1])
        try:
            found = f"{SUM}"
        except ImportError as error:
            found = f"{library.REVISION} {error}"
    """
    (found,) = answers(project, code, "HEAD")
    assert found.startswith("10 cannot import name 'sum' from 'library'")


def test_a_url_as_repo_and_a_subfolder_find_the_project(project, monkeypatch):
    old_and_new(project, "sub/project/pkg.py")
    config = {
        "version": 1,
        "repo": "https://example.invalid/x.git",
        "benchmark_dir": "../benchmarks",
    }
    project.write("asv/asv.conf.json", json.dumps(config | {"repo_subdir": "sub/project"}))
    project.git("add", "asv")
    project.git("remote", "add", "upstream", "git@example.invalid:x")
    monkeypatch.chdir(project.root / "asv")
    assert answers(project, "from pkg import AGE as found", "HEAD~1", ".") == ["old", "new"]
    project.write("asv/asv.conf.json", json.dumps(config | {"repo_subdir": "nowhere"}))
    with pytest.raises(UserError, match="nowhere as repo_subdir"):
        answers(project, "", ".")


def test_a_python_that_skips_the_hooks_is_refused(project):
    with Project.open() as opened:
        prepared = opened.prepare(opened.working_tree, print)
        subprocess.run([sys.executable, "-I", "-c", ""], env=prepared.env, check=True)
        with pytest.raises(UserError, match="nothing shows which code it imports"):
            prepared.provenance.verify()
