"""What earlier offline pods of a workload were measured to need."""

from collections import OrderedDict

from extender.model.pod import Pod
from extender.model.resources import Resources

MOST_WORKLOADS = 10_000
PODS_REMEMBERED = 16


class Workloads:
    """Bounded both ways: the workloads heard from least recently go first, as do their oldest pods."""

    def __init__(self) -> None:
        self._peaks: OrderedDict[str, dict[str, Resources]] = OrderedDict()

    def learn_peak(self, pod: Pod, peak: Resources) -> None:
        if not pod.workload:
            return
        peaks = self._peaks.setdefault(pod.workload, {})
        self._peaks.move_to_end(pod.workload)
        peaks[pod.uid] = peak
        if len(peaks) > PODS_REMEMBERED:
            del peaks[next(iter(peaks))]
        if len(self._peaks) > MOST_WORKLOADS:
            self._peaks.popitem(last=False)

    def peak(self, pod: Pod) -> Resources | None:
        peaks = self._peaks.get(pod.workload)
        return Resources(*map(max, zip(*peaks.values(), strict=True))) if peaks else None
