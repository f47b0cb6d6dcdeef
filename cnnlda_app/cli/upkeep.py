"""The commands that look after an installation."""

import platform
import shutil
from typing import Annotated, Any

from typer import Argument, Option, confirm

import cnnlda_app
from cnnlda_app.catalogue import FINDER
from cnnlda_app.cli.options import AsJson
from cnnlda_app.cli.printing import print_json, print_table
from cnnlda_app.util.text import size


def doctor(as_json: AsJson = False) -> None:
    """Show the devices, weights, folders, free space and any damage. It downloads nothing."""
    found = _examine()
    if as_json:
        print_json(found)
        return
    print(", ".join(f"{name} {version}" for name, version in found["versions"].items()), end="\n\n")
    print_table(("Device", "", "Precision"), [each.values() for each in found["devices"]])
    print()
    print_table(
        ("Network", "Weights"),
        [(name, path or "downloaded on first use") for name, path in found["weights"].items()],
    )
    print()
    print_table(
        ("Folder", "", "Free"),
        [(each["holds"], each["path"], size(each["free"])) for each in found["folders"]],
    )
    print()
    print_table(
        ("Stored", "Size", "To delete it"),
        [
            (use["title"], size(use["size"]), f"cnnlda clear {use['name']}")
            for use in found["stored"]
        ],
    )
    for use in found["stored"]:
        if use["damage"]:
            print(f"\n{use['damage']}")


def clear(
    name: Annotated[str, Argument(help="cache, temporary, or a name that `cnnlda doctor` lists.")],
    yes: Annotated[bool, Option("--yes", help="Do not ask.")] = False,
) -> None:
    """Free disk space."""
    from cnnlda_app.tasks import upkeep
    from cnnlda_app.util.home import Home

    home = Home.open()
    use = upkeep.find_use(home, name)
    if yes or confirm(f"{use.title}: {size(use.size)}. {use.loss} Go on?", abort=True):
        upkeep.clear(home, use)


def _examine() -> dict[str, Any]:
    import torch

    from cnnlda_app.features import devices, weights
    from cnnlda_app.tasks.upkeep import disk_use
    from cnnlda_app.util.home import Home

    home = Home.open()
    files = {FINDER: None} | weights.cached_weights()
    folders = {"everything stored": home.root, **weights.folders()}
    return {
        "versions": {
            "cnnlda": cnnlda_app.__version__,
            "Python": platform.python_version(),
            "torch": torch.__version__,
        },
        "devices": [
            {"name": name, "description": description, "precision": devices.fastest_precision(name)}
            for name, description in devices.describe_devices().items()
        ],
        "weights": {name: path and str(path) for name, path in files.items()},
        "folders": [
            {
                "holds": holds,
                "path": str(path),
                "free": shutil.disk_usage(
                    next(p for p in (path, *path.parents) if p.exists())
                ).free,
            }
            for holds, path in folders.items()
        ],
        "stored": [
            {
                "name": use.name,
                "title": use.title,
                "size": use.size,
                "loss": use.loss,
                "damage": use.damage,
            }
            for use in disk_use(home)
        ],
    }
