"""The settings of the method. `tools/benchmark_discover.py --tune` tries others, with one set left out at a time."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tuning:
    """A *deviation* is the standard deviation of a member's cosine to its class."""

    axes: int = 192  # the principal axes that the search uses. The classifier has twice as many
    runs: int = 7  # samples of the pile, each sorted on its own
    per_class: int = 60  # a sample's images for each known class. More would resolve the modes within classes
    group_cost: float = 4  # the deviations that a group in a sample must gather over its members, to be new
    member_cost: float = 0.25  # those that a member must show before it adds to that
    small_cost: float = 15  # the same in the last search, for small classes, which picks from far more groups
    claim_cost: float = 0.3  # what each member loses there, for each example of a class that the group would draw
    count_reward: float = 0.045  # for the log of the number of clusters, against the share of links that they cut
    slack: float = 1  # two new classes are one if they fit each other at most so many deviations worse than a class
    least_evidence: float = 2.5  # in nats, that a new class is no part of a known one
    temperature: float = 0.06  # a lead of this much in the cosine makes one class e times as likely as another
