"""Running every check for leakage, each on the synthetic rows and on a positive control."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from cortec.assess.copying import Closest, Copies, closest, copies
from cortec.assess.distance import Space
from cortec.assess.estimate import Finding, Interval, advantage, finding, permitted_advantage
from cortec.assess.membership import ATTACKS, MOST_MODELLED, Adversary
from cortec.assess.sampling import at_most, joined, size, take
from cortec.assess.tables import Intake, Tables
from cortec.errors import CortecError
from cortec.privacy.budget import Budget, exact
from cortec.progress import step
from cortec.release.model import Release
from cortec.schema.model import Schema
from cortec.tables.code.rows import Rows

CANDIDATES = 3_000  # gives an advantage to about 0.04, at 95%


@dataclass(frozen=True)
class Membership:
    """One attack's advantage, 2 AUC - 1: 0 for a guess, 1 for telling every member."""

    name: str
    advantage: Interval
    control: Interval
    finding: Finding


@dataclass(frozen=True)
class Attacks:
    """What the attacks found. It comes from real rows without noise, so keep it in-house."""

    verdict: Finding
    tables: Intake
    candidates: int
    """Half are training rows and half are held out."""
    control_rows: int
    epsilon: float | None
    permitted_advantage: float | None
    membership: tuple[Membership, ...]
    closest_record: Closest
    exact_copies: Copies


def claim_of(given: Schema | Release) -> Budget | None:
    """The guarantee that rows decoded from a release inherit. A schema alone claims none."""
    if isinstance(given, Schema):
        return None
    return Budget(exact(given.guarantee.epsilon), exact(given.guarantee.delta))


def run_attacks(tables: Tables, claim: Budget | None, seed: int) -> Attacks:
    rng = np.random.default_rng(seed)
    inside, outside = _sides(tables.train, tables.test, rng)
    half = min(CANDIDATES // 2, size(inside) // 2, size(outside))
    if not half:
        raise CortecError(
            "The attacks need two or more people in --train, and someone in --test who is not "
            "among them. Split the table by person with `cortec split`."
        )
    candidates = joined(take(inside, slice(half)), take(outside, slice(half)))
    others = joined(take(inside, slice(half, None)), take(outside, slice(half, None)))
    space = Space(tables.train, tables.test)
    adversary = Adversary(
        tables.layout, space, candidates, at_most(others, MOST_MODELLED, rng), seed
    )
    # The control holds every member among the candidates, so that exact matching can find them,
    # and is as large as the synthetic table, in which a copy would be as hard to see.
    control = take(inside, slice(max(half, size(tables.exposed))))

    with step("Attacking the rows and the control", len(ATTACKS) + 2) as advance:
        membership = []
        for name, attack in ATTACKS.items():
            scores = (attack(adversary, rows) for rows in (tables.exposed, control))
            real, planted = (advantage(*np.split(each, 2)) for each in scores)
            found = finding(on_rows=real.exceeds(0), on_control=planted.exceeds(0))
            intervals = real.interval(-1, 1), planted.interval(-1, 1)
            membership.append(Membership(name, *intervals, found))
            advance(1)
        copied = at_most(control, size(tables.exposed), rng)
        near = closest(tables, copied, (inside, outside), space, rng)
        advance(1)
        same = copies(tables, copied)
        advance(1)

    if not tables.held_out:
        # Every check compares members with others. Where the others are members too, it can
        # miss a full copy, and cry leak over strangers.
        membership = [replace(one, finding="uninformative") for one in membership]
        near, same = replace(near, finding="uninformative"), replace(same, finding="uninformative")
    findings = {near.finding, same.finding, *(attack.finding for attack in membership)}
    return Attacks(
        verdict=finding(on_rows="leak" in findings, on_control="no leak found" in findings),
        tables=tables.intake,
        candidates=2 * half,
        control_rows=size(control),
        epsilon=None if claim is None else float(claim.epsilon),
        permitted_advantage=None if claim is None else permitted_advantage(claim),
        membership=tuple(membership),
        closest_record=near,
        exact_copies=same,
    )


def _sides(train: Rows, test: Rows, rng: np.random.Generator) -> tuple[Rows, Rows]:
    """Members and others in random order, with one random row for each person.

    Two rows of one person are not two trials, and would make every interval too narrow.
    """
    inside, outside = rng.permutation(size(train)), rng.permutation(size(test))
    if train.people is not None and test.people is not None:
        numbered = pa.concat_arrays([train.people, test.people]).dictionary_encode()
        members, others = np.split(numbered.indices.to_numpy(), [size(train)])
        inside = inside[np.sort(np.unique(members[inside], return_index=True)[1])]
        outside = outside[np.sort(np.unique(others[outside], return_index=True)[1])]
        outside = outside[~np.isin(others[outside], members)]
    return take(train, inside), take(test, outside)
