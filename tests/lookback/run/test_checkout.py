"""Copies of the working tree and of commits."""

import pytest

from lookback.checkout import working_tree
from lookback.checkout.export import MissingSubmoduleError, export
from lookback.checkout.revisions import list_revisions
from lookback.checkout.working_tree import ignored_files


def snapshot(project, tmp_path, name="copy", outputs=()):
    return working_tree.snapshot(project.root, tmp_path / name, outputs)


def test_results_and_ignored_files_leave_a_tree_clean(project, tmp_path):
    project.write(".gitignore", "built.py")
    project.write("kept/old.json", "1")
    commit = project.commit("Ignore a generated file")
    for name in ("built.py", "kept/old.json", "kept/new.json", ".asv/x", "__pycache__/x.pyc"):
        project.write(name, "2")
    revision = snapshot(project, tmp_path, outputs=[project.root / "kept"])
    assert (revision.commit, revision.label) == (commit, None)
    assert ignored_files(project.root, []) == ["built.py"]


@pytest.mark.parametrize("mark", ["--assume-unchanged", "--skip-worktree"])
def test_an_edit_that_git_is_told_to_overlook_makes_a_tree_dirty(project, tmp_path, mark):
    project.git("update-index", mark, "library.py")
    assert snapshot(project, tmp_path, "clean").label is None
    project.library(99)
    assert project.git("status", "--short") == ""
    assert snapshot(project, tmp_path).label == f"{project.first}-dirty"


def test_a_sparse_checkout_is_clean_and_its_commits_are_exported_whole(project, tmp_path):
    project.write("far/file", "text")
    commit = project.commit("Add a folder")
    project.git("sparse-checkout", "set", "benchmarks")
    assert not (project.root / "far").exists() and snapshot(project, tmp_path).label is None
    export(project.root, commit, tmp_path / "export")
    assert (tmp_path / "export/far/file").read_text() == "text"


def test_a_new_or_deleted_file_makes_a_tree_dirty(project, tmp_path):
    project.write("new.py", "")
    added = snapshot(project, tmp_path, "added")
    (project.root / "new.py").unlink()
    (project.root / "library.py").unlink()
    deleted = snapshot(project, tmp_path, "deleted")
    assert added.label == deleted.label == f"{project.first}-dirty"
    assert added.tree != deleted.tree
    assert deleted.tree == snapshot(project, tmp_path, "again").tree


def test_an_edit_after_the_snapshot_is_not_measured(project, tmp_path):
    snapshot(project, tmp_path)
    project.library(99)
    assert "REVISION = 10" in (tmp_path / "copy/library.py").read_text()


def test_an_export_holds_a_submodule_as_it_was_at_that_commit(project, tmp_path):
    project.write("part/value", "old")
    project.git("-C", "part", "init", "--quiet")
    commits = []
    for text in ("old", "new"):
        project.write("part/value", text)
        project.git("-C", "part", "add", "value")
        project.git("-C", "part", "commit", "--quiet", "-m", text)
        commits.append(project.commit(text))
    export(project.root, commits[0], tmp_path / "export")
    assert (tmp_path / "export/part/value").read_text() == "old"


def test_a_submodule_is_found_after_a_move_and_named_if_it_cannot_be(project, tmp_path):
    project.git("clone", "--quiet", ".", tmp_path / "upstream")
    add = "-c", "protocol.file.allow=always", "submodule", "--quiet", "add"
    project.git(*add, tmp_path / "upstream", "old-place")
    before = project.commit("Add a submodule")
    project.git("mv", "old-place", "new-place")
    project.commit("Move it")
    assert export(project.root, before, tmp_path / "export") == []
    assert (tmp_path / "export/old-place/library.py").is_file()

    project.git("-C", "new-place", "update-index", "--assume-unchanged", "library.py")
    project.write("new-place/library.py", "edited")
    assert snapshot(project, tmp_path).label

    for path in ("absent", "new-place"):
        project.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},{path}")
        project.git("commit", "--quiet", "--no-gpg-sign", "-m", "Pin what was never fetched")
    assert export(project.root, "HEAD~1", tmp_path / "partly") == ["absent"]
    with pytest.raises(MissingSubmoduleError, match="new-place lacks its commit 11111111"):
        export(project.root, "HEAD", tmp_path / "stopped")


def test_a_name_is_one_commit_and_a_range_runs_oldest_first(project):
    second, third = project.commit("Second"), project.commit("Third")
    project.git("tag", "-a", "-m", "A tag", "v1", second)

    def commits(spec):
        return [revision.commit for revision in list_revisions(project.root, spec)]

    assert commits("v1") == commits("v1^!") == [second]
    assert commits(f"{project.first}..") == [second, third]
