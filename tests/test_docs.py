"""The examples that use the primitives run as they stand, and links lead somewhere.

An example with a line that starts `import cupy` needs a GPU.
"""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = [
    pytest.param(code, id=page.name, marks=[pytest.mark.gpu] * ("\nimport cupy" in f"\n{code}"))
    for page in PAGES
    for code in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
    if "from primitives" in code or "import primitives" in code
]


@pytest.mark.parametrize("code", EXAMPLES)
def test_example(code):
    assert "assert" in code
    exec(code, {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    def exists(target, anchor):
        path = page.parent / target if target else page
        if not (path.exists() and anchor):
            return path.exists()
        headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
        return anchor in (re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings)

    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose)
    assert [link for link in links if not exists(*link)] == []
