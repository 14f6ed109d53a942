"""How much an offline pod is expected to use, and for how long."""

import math
from enum import StrEnum
from typing import NamedTuple

from extender.model.pod import Pod
from extender.model.resources import CPU, MEMORY, Resources
from extender.model.settings import Settings
from extender.policy.workloads import Workloads


class SizeRule(StrEnum):
    DECLARED = "declared"
    LEARNED = "learned"
    LIMIT = "limit"
    REQUEST = "request"
    DEFAULT = "default"


class Size(NamedTuple):
    amount: Resources
    rules: tuple[SizeRule, SizeRule]
    """For memory and for CPU."""
    runtime: float


def size_of(pod: Pod, workloads: Workloads, settings: Settings) -> Size:
    learned = workloads.peak(pod)
    default = Resources(settings.default_size.memory, settings.default_size.cpu)

    def choose(resource: int) -> tuple[float, SizeRule]:
        if pod.declared[resource]:
            return pod.declared[resource], SizeRule.DECLARED
        if learned is not None:
            # Never zero, or any number of them would fit.
            return max(1.0, min(learned[resource], pod.cap[resource])), SizeRule.LEARNED
        if math.isfinite(pod.cap[resource]):
            return pod.cap[resource], SizeRule.LIMIT
        # A limit on a sidecar alone says only that the pod may be at least that large.
        return max(
            (default[resource], SizeRule.DEFAULT),
            (pod.limit[resource], SizeRule.LIMIT),
            (pod.request[resource], SizeRule.REQUEST),
        )

    (memory, memory_rule), (cpu, cpu_rule) = choose(MEMORY), choose(CPU)
    return Size(Resources(memory, cpu), (memory_rule, cpu_rule), pod.runtime or settings.forecast.horizon)
