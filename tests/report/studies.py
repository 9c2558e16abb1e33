"""Small simulated studies on synthetic rows, and a reader for their reports."""

import tomllib
from dataclasses import dataclass, field
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import tomli_w

import fedss
from fedss.models import load_model

DICTIONARY = pd.DataFrame(
    {
        "name": ["age", "dose", "idle", "ward"],
        "min": [20, 0, -3, None],
        "max": [80, 10, 3, None],
        "levels": [None, None, None, "east|north|west"],
    }
)


def people(count, seed=0, *, binary=False):
    """y rises with age, is U-shaped in dose, is 4 higher in the west, and ignores idle."""
    rng = np.random.default_rng(seed)
    age, dose = rng.uniform(20, 80, count), rng.uniform(0, 10, count)
    ward = rng.choice(["east", "north", "west"], count)
    mean = 0.5 * age + 0.5 * (dose - 5) ** 2 + 4 * (ward == "west")
    y = mean + rng.normal(0, 3, count)
    if binary:
        y = np.where(rng.random(count) < 1 / (1 + np.exp((38 - mean) / 6)), "yes", "no")
    idle = rng.normal(size=count)
    return pd.DataFrame({"age": age, "dose": dose, "idle": idle, "ward": ward, "y": y})


def simulated(folder, rows, *, outcome="y", title=None, settings=(), **options):
    """The Model of a study on `rows`, dealt to three sites."""
    if "dictionary" not in options:
        options.setdefault("public", people(200, seed=1).drop(columns="y"))
    if "levels" not in options:
        options.setdefault("range", (-20, 90))
    options.setdefault("sites", ["a", "b", "c"])
    path = fedss.init(folder, outcome=outcome, **options)
    config = tomllib.loads(path.read_text("utf-8"))
    config["title"] = title or config["title"]
    config["model"].update(settings)
    path.write_text(tomli_w.dumps(config), "utf-8")
    return load_model(fedss.simulate(folder, data=[rows[at::3] for at in range(3)], seed=1))


@dataclass
class Element:
    tag: str
    attributes: dict
    children: list = field(default_factory=list)

    def all(self, tag=None, **wanted):
        found = []
        for child in self.children:
            if isinstance(child, Element):
                if tag in (None, child.tag) and wanted.items() <= child.attributes.items():
                    found.append(child)
                found += child.all(tag, **wanted)
        return found

    def part(self, name):
        (found,) = self.all(id=name)
        return found

    def _raw(self):
        pieces = (c if isinstance(c, str) else c._raw() for c in self.children)
        return "" if self.tag == "style" else "".join(pieces)

    @property
    def text(self):
        return " ".join(self._raw().split())

    @property
    def rows(self):
        return [[c.text for c in row.all() if c.tag in ("th", "td")] for row in self.all("tr")]


class _Reader(HTMLParser):
    def __init__(self):
        super().__init__()
        self.open = [Element("", {})]

    def handle_starttag(self, tag, attributes):
        element = Element(tag, dict(attributes))
        self.open[-1].children.append(element)
        if tag != "meta":
            self.open.append(element)

    def handle_endtag(self, tag):
        assert self.open.pop().tag == tag

    def handle_data(self, data):
        self.open[-1].children.append(data)


def read_report(model, folder):
    reader = _Reader()
    reader.feed(fedss.report(model, folder / "report.html").read_text("utf-8"))
    (page,) = reader.open
    return page
