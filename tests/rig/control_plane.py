"""etcd and the API server: slow to start, so the tests of one process share them."""

import subprocess

from tests.rig.api import Api, manifest
from tests.rig.credentials import Credentials
from tests.rig.process import Process, flags, free_port

PROGRAMS = ("etcd", "kube-apiserver", "kube-scheduler", "kube-controller-manager", "kubectl", "openssl")

# Slackwater runs with these rights and no others, so a test fails if it comes to need more.
SLACKWATER_RULES = [
    {"apiGroups": [""], "resources": ["nodes", "pods"], "verbs": ["list", "watch"]},
    {"apiGroups": [""], "resources": ["pods/status"], "verbs": ["patch"]},
    {"apiGroups": [""], "resources": ["pods/eviction"], "verbs": ["create"]},
    {"apiGroups": ["policy"], "resources": ["poddisruptionbudgets"], "verbs": ["list", "watch"]},
    {"apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "verbs": ["get", "create", "update"]},
    {"apiGroups": [""], "resources": ["events"], "verbs": ["create"]},
    {"apiGroups": ["metrics.k8s.io"], "resources": ["nodes", "pods"], "verbs": ["list"]},
]

WIPED_KINDS = (
    "Job",
    "Pod",
    "PodDisruptionBudget",
    "ResourceQuota",
    "LimitRange",
    "PersistentVolumeClaim",
    "PersistentVolume",
    "StorageClass",
    "RuntimeClass",
    "Node",
    "Lease",
    "Event",
)


class ControlPlane:
    def __init__(self, directory):
        self.directory = directory
        self.credentials = Credentials(directory)
        self.port = free_port()
        self.api = Api(self.port, self.credentials)
        self.kubeconfig = self.credentials.write_kubeconfig(directory / "admin.conf", "admin", self.port)
        self._etcd = Process("etcd", directory)
        self._etcd_url = f"http://127.0.0.1:{free_port()}"
        self._api_server = Process("kube-apiserver", directory)
        self._extra_flags = ()

    def start(self):
        self._start_etcd()
        self._start_api_server()
        self._grant_rights()
        self.api.create(manifest("PriorityClass", "slackwater-offline", value=-100, preemptionPolicy="Never"))

    def close(self):
        self.api.http.close()
        self._api_server.kill()
        self._etcd.kill()

    def restart_api_server(self, *extra_flags):
        """Crash the API server and start another. Extra flags last until the next restart or reset."""
        self._api_server.kill()
        self._extra_flags = extra_flags
        self._start_api_server()

    def reset(self):
        """Undo what a test did. Other kinds, such as namespaces, stay: give them names of their own."""
        if self._extra_flags or not self._api_server.running:
            self.restart_api_server()
        for kind in WIPED_KINDS:
            self.api.delete_all(kind)

    def kubectl(self, *arguments):
        options = flags(kubeconfig=self.kubeconfig, cache_dir=self.directory / "kubectl")
        return subprocess.check_output(["kubectl", *options, *arguments], text=True)

    def _start_etcd(self):
        peer_url = f"http://127.0.0.1:{free_port()}"
        options = flags(
            data_dir=self.directory / "etcd",
            unsafe_no_fsync=True,
            listen_client_urls=self._etcd_url,
            advertise_client_urls=self._etcd_url,
            listen_peer_urls=peer_url,
            initial_advertise_peer_urls=peer_url,
            initial_cluster=f"default={peer_url}",
            # A lone member still sits out one election timeout.
            heartbeat_interval=10,
            election_timeout=100,
        )
        self._etcd.spawn("etcd", *options)

    def _start_api_server(self):
        options = flags(
            etcd_servers=self._etcd_url,
            bind_address="127.0.0.1",
            advertise_address="127.0.0.1",
            secure_port=self.port,
            endpoint_reconciler_type="none",
            service_cluster_ip_range="127.1.0.0/24",
            tls_cert_file=self.credentials.certificate,
            tls_private_key_file=self.credentials.key,
            token_auth_file=self.credentials.token_file,
            authorization_mode="RBAC",
            service_account_issuer="https://localhost",
            service_account_key_file=self.credentials.key,
            service_account_signing_key_file=self.credentials.key,
            # Each of these waits for a controller that is not running.
            disable_admission_plugins="ServiceAccount,TaintNodesByCondition,StorageObjectInUseProtection",
            delete_collection_workers=8,
        )
        self._api_server.spawn("kube-apiserver", *options, *self._extra_flags)
        self._api_server.wait_until(lambda: self.api.http.answers("/readyz"), "the API server to be ready")

    def _grant_rights(self):
        role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "slackwater"}
        user = {"apiGroup": "rbac.authorization.k8s.io", "kind": "User", "name": "slackwater"}
        self.api.create(manifest("ClusterRole", "slackwater", rules=SLACKWATER_RULES))
        self.api.create(manifest("ClusterRoleBinding", "slackwater", roleRef=role, subjects=[user]))
