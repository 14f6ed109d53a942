"""Usage from metrics.k8s.io."""

from extender.cluster.api import Api, chunks
from extender.cluster.samples import decode_reply, metrics_list
from extender.model.usage import Reading, Samples

METRICS_PATH = "/apis/metrics.k8s.io/v1beta1"


def read_usage(api: Api, timeout: float) -> Reading:
    def samples(kind: str) -> Samples:
        with api.open("GET", f"{METRICS_PATH}/{kind}", timeout=timeout) as response:
            return decode_reply(metrics_list, chunks(response))

    # Nodes first. If a scrape lands between the two, growing pods then look larger, not their node's own use.
    return Reading(nodes=samples("nodes"), pods=samples("pods"))
