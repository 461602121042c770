"""Decisions about a whole file, which is read one partition at a time.

Each partition hands in its evidence, and goes on with what all the evidence so far decides. A partition that the
later evidence proves wrong is read again. With a single partition, a decision is simply its rule applied.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from pipeline.core.errors import InputError

Evidence = TypeVar("Evidence")
Decision = TypeVar("Decision")
REFUSED = object()


class Agreement:
    def __init__(self) -> None:
        self.partition = 0
        """The one that is being read."""
        self._evidence: dict[Hashable, dict[int, Any]] = defaultdict(dict)
        self._rules: dict[Hashable, Callable[[list[Any]], Any]] = {}
        self._assumed: dict[int, dict[Hashable, tuple[Callable[[Any], object], object]]] = defaultdict(dict)

    def decide(
        self,
        question: Hashable,
        evidence: Evidence,
        rule: Callable[[list[Evidence]], Decision],
        effect: Callable[[Decision], object] = lambda decision: decision,
    ) -> Decision:
        """Return what the rule makes of all the partitions' evidence. It may refuse the file with an InputError.

        `effect` is what a decision means for this partition, which is not read again while that stays the same.
        All three are kept, so none may hold on to the partition's rows.
        """
        self._evidence[question][self.partition], self._rules[question] = evidence, rule
        self._assumed[self.partition][question] = effect, REFUSED
        decision = self._decision(question)
        self._assumed[self.partition][question] = effect, effect(decision)
        return decision

    @contextmanager
    def reading(self, partition: int) -> Iterator[None]:
        """Read a partition afresh. A rule's refusal only ends the block, since other evidence may yet lift it."""
        self.partition = partition
        for question in self._assumed.pop(partition, ()):
            del self._evidence[question][partition]
        try:
            yield
        except InputError:
            if all(assumed is not REFUSED for _, assumed in self._assumed[partition].values()):
                raise

    def mistaken(self) -> list[int]:
        """Return the partitions to read again. Once there are none, raise any refusal that still stands."""
        decisions, refusals = {}, []
        for question in [question for question, evidence in self._evidence.items() if evidence]:
            try:
                decisions[question] = self._decision(question)
            except InputError as refusal:
                refusals.append(refusal)
        wrong = [
            partition
            for partition, assumptions in sorted(self._assumed.items())
            if any(
                assumed != (effect(decisions[question]) if question in decisions else REFUSED)
                for question, (effect, assumed) in assumptions.items()
            )
        ]
        if refusals and not wrong:
            raise refusals[0]
        return wrong

    def _decision(self, question: Hashable) -> Any:
        return self._rules[question]([evidence for _, evidence in sorted(self._evidence[question].items())])
