"""The style sheet and the scripts that every page uses."""

import base64
import json
from importlib import metadata
from pathlib import Path

_HERE = Path(__file__).parent
_SHEETS = ("page", "tables", "entries", "plots")  # later rules win
_BOKEH = "bokeh/server/static/js/{}.min.js"


def write_assets(folder: Path) -> None:
    sheets = (_HERE / "styles" / f"{name}.css" for name in _SHEETS)
    (folder / "style.css").write_bytes(b"\n".join(sheet.read_bytes() for sheet in sheets))
    (folder / "modules.js").write_text(_modules(), encoding="utf-8")
    # Importing Bokeh would take a second, and only its JavaScript is needed.
    located = metadata.distribution("bokeh").locate_file
    library = (Path(str(located(_BOKEH.format(name)))) for name in ("bokeh", "bokeh-api"))
    (folder / "bokeh.js").write_bytes(b";\n".join(part.read_bytes() for part in library))


def _modules() -> str:
    """Browsers load no module from disk, so a plain script adds an import map that holds them."""
    scripts = _HERE / "scripts"
    imports = {}
    for path in sorted(scripts.rglob("*.js")):
        name = f"lookback/{path.relative_to(scripts).as_posix()}"
        source = path.read_bytes() + f"//# sourceURL={name}".encode()
        imports[name] = f"data:text/javascript;base64,{base64.b64encode(source).decode()}"
    script = json.dumps({"type": "importmap", "text": json.dumps({"imports": imports})})
    return f'document.head.append(Object.assign(document.createElement("script"), {script}));\n'
