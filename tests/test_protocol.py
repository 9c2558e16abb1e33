"""The published vectors hold for fedss, and for docs/protocol.md written out in plain Python."""

import re
from pathlib import Path

import numpy as np
import pytest

from fedss.analyses.prediction.model import LINKS, SummaryModel
from fedss.arrays import pack
from fedss.formulas.building import constant
from fedss.formulas.expression import BINARY, UNARY, Block, Node
from fedss.kernels import KERNELS
from fedss.privacy import accounting, masks, noise
from fedss.privacy.budget import Budget
from fedss.privacy.clipping import Directions, People
from fedss.queries.encoding import Encoding
from fedss.queries.features import Features
from fedss.queries.packing import features_message
from fedss.queries.query import Part, Query
from fedss.queries.statistics import Products
from fedss.queries.totals import unmasked_total
from fedss.queries.variables import Variables
from fedss.tables.schema import Column, Schema
from fedss.v1 import query_pb2, summary_pb2
from tests.client.hostile import terms_of
from tests.protocol_page import COLUMNS, ENCODING, FEATURES, NODES, ROWS, VECTORS, Page
from tests.queries.sites import snapshot


def fields(case):
    """A case as the arguments of its protobuf message."""
    if isinstance(case, dict):
        return {key: fields(value) for key, value in case.items() if key not in ("expected", "at")}
    return pack(np.array(case, float)) if np.ndim(case) == 2 else case


class Product:
    columns = tuple(Column(column["name"], tuple(column["levels"])) for column in COLUMNS)
    variables = Variables(Schema(columns))
    values = np.array([row["values"] for row in ROWS], float)
    persons = np.array([row["person"] for row in ROWS])

    def points(self, case):
        encoding = Encoding.from_message(query_pb2.Encoding(**fields(ENCODING)), self.columns[:3])
        return encoding(self.values[:, :3]).tolist()

    def features(self, case):
        return self._features(case)(self.values[:, :3]).tolist()

    @np.errstate(all="ignore")
    def nodes(self, case):
        nodes, ones = [], np.ones(len(ROWS))
        for one in NODES:
            operands = tuple(nodes[at] for at in one.get("operands", []))
            nodes.append(Node(one["op"], operands, np.array(one.get("constant", [[]]), float)))
        values = self.values[order := np.argsort(self.persons, kind="stable")]
        people = People(np.unique(self.persons[order], return_index=True)[1], ones)
        features = Directions.of(self._features(FEATURES)(values[:, :3]), rounded=True)
        found = Block(values, ones, people, True, features).whole(nodes[NODES.index(case)])
        return np.where(np.isnan(found), None, found).tolist()

    def parts(self, case):
        nodes, parts = map(fields, NODES), [fields(case["part"])]
        message = query_pb2.Query(nodes=nodes, where=case["where"], parts=parts)
        query = Query.from_message(message, len(COLUMNS), self._features(FEATURES))
        persons = self.persons if case["person"] else None
        return snapshot(self.variables, self.values, persons).sums(query).tolist()

    def models(self, case):
        terms, features = terms_of(columns=self.columns), features_message(self._features(FEATURES))
        message = summary_pb2.SummaryModel(terms=terms, features=features, **fields(case))
        return SummaryModel.from_message(message).predict(self.values[:, :3]).tolist()

    def clipping(self, case):
        way = Directions.of(np.array([case["vector"]], float), rounded=True)
        part = Part(Products(constant(case["scalar"]), constant(case["vector"])), case["bound"])
        sums = snapshot(self.variables, self.values[:1]).sums(Query((part,)))
        return {"steps": way.steps[0].tolist(), "length": way.length[0], "sums": sums.tolist()}

    def accounting(self, case):
        z = case["noise_multiplier"]
        h = Budget(1, case["delta"], case["honest_sites"]).honest(case["sites"], case["dropped"])
        scale, cost = noise.share_scale(z, h), noise.query_cost([z], h)
        epsilon = accounting.epsilon_of(cost * h, case["delta"])
        return {"scale": scale, "cost": cost, "epsilon_alone": epsilon}

    def masks(self, case):
        study, query = bytes.fromhex(case["study_hash"]), bytes.fromhex(case["query_hash"])
        keys = {site["name"]: bytes.fromhex(site["private_key"]) for site in case["sites"]}
        cohort = {name: masks.public_key_of(key) for name, key in keys.items()}
        words = [
            masks.Masks(study, cohort, *own, case["dropped"]).apply(
                case["round"], query, np.array(site["sums"])
            )
            for site, own in zip(case["sites"], keys.items(), strict=True)
            if site["name"] not in case["dropped"]
        ]
        return {
            "public_keys": [key.hex() for key in cohort.values()],
            "cohort_hash": masks.cohort_hash(study, cohort).hex(),
            "fingerprint": masks.fingerprint(study, cohort),
            "words": [one.hex() for one in words],
            "total": unmasked_total(words).tolist(),
        }

    def _features(self, case):
        message = query_pb2.Features(encoding=fields(ENCODING), columns=[0, 1, 2], **fields(case))
        return Features.from_message(message, self.columns)


@pytest.mark.parametrize("implementation", [Product, Page])
@pytest.mark.parametrize("topic", ["points", "features", "parts", "clipping", "masks"])
def test_the_exact_vectors_hold(implementation, topic):
    found = [getattr(implementation(), topic)(case) for case in VECTORS[topic]]
    assert found and found == [case["expected"] for case in VECTORS[topic]]


@pytest.mark.parametrize("implementation", [Product, Page])
@pytest.mark.parametrize(("topic", "digits"), [("models", 9), ("accounting", 6)])
def test_the_other_vectors_hold_to_their_stated_digits(implementation, topic, digits):
    found = [getattr(implementation(), topic)(case) for case in VECTORS[topic]]
    assert found and found == [pytest.approx(c["expected"], 10**-digits) for c in VECTORS[topic]]


@pytest.mark.parametrize("implementation", [Product, Page])
def test_each_node_gives_its_values_to_twelve_digits(implementation):
    for case in NODES:
        found, expected = (
            np.array(x, float) for x in (implementation().nodes(case), case["expected"])
        )
        np.testing.assert_allclose(found, expected, rtol=1e-12, err_msg=case["op"])


def test_every_kernel_operation_statistic_and_link_has_a_vector():
    proto = (Path(__file__).parents[1] / "proto/fedss/v1/query.proto").read_text("utf-8")
    described = re.findall(r'"([^" ]+)"', proto[: proto.index("message Node")].split("Query {")[1])
    statistics = query_pb2.Part.DESCRIPTOR.oneofs_by_name["statistic"].fields
    assert {case["op"] for case in NODES} == {*described, *UNARY, *BINARY}
    assert {name for case in VECTORS["parts"] for name in case["part"]} > {
        f.name for f in statistics
    }
    assert {case["kernel"]["name"] for case in VECTORS["features"]} == set(KERNELS)
    assert {case["link"] for case in VECTORS["models"]} == set(LINKS)
