"""Open5GS's control plane."""

from collections.abc import Iterable
from pathlib import Path

from bson.int64 import Int64
from pymongo import ReplaceOne

from testbed import installed, plan, sbi
from testbed.core import Core, write_yaml
from testbed.mongo import Document, Mongo
from testbed.process import Daemon
from testbed.sim import AMF_FIELD, HomeKey, Sim

_PLMN_ID = {"mcc": plan.MCC, "mnc": plan.MNC}
_PROFILE_A = 1
_ONE_GBPS = {"value": 1, "unit": 3}


class Open5gs(Core):
    """With `via_scp` set, every function is told only of the SCP, as Open5GS ships."""

    def __init__(self, directory: Path, mongo: Mongo, home_key: HomeKey | None) -> None:
        super().__init__(directory)
        self.via_scp = False
        self.log_level = "info"
        self.max_ues = 64
        self._prefix = installed.path("OPEN5GS_DIR")
        self._database = mongo.empty_database("open5gs")
        self._database.subscribers.create_index("imsi", unique=True)
        self._database_url = f"{mongo.url}/open5gs"
        self._udm: Document = {}
        if home_key:
            key = {"id": plan.HOME_KEY_ID, "scheme": _PROFILE_A, "key": str(home_key.pem)}
            self._udm["hnet"] = [key]

    def provision(self, sims: Iterable[Sim]) -> None:
        self._database.subscribers.bulk_write(
            [ReplaceOne({"imsi": sim.imsi}, _subscriber(sim), upsert=True) for sim in sims]
        )

    def registered(self, nf_type: str) -> set[str]:
        reply = sbi.request(f"{plan.url('nrf')}/nnrf-nfm/v1/nf-instances?nf-type={nf_type}")
        links = reply.body["_links"]
        return {item["href"].rpartition("/")[2] for item in links["item"]}

    def leave_authentication_to_another_udm(self) -> None:
        self._udm["service_name"] = ["nudm-uecm", "nudm-sdm"]
        self.start("udm")

    def corekeep_arguments(self) -> list[str]:
        return ["--scp", plan.url("scp")] if self.via_scp else super().corekeep_arguments()

    def _launch(self, name: str) -> Daemon:
        settings = {
            "db_uri": self._database_url,
            "logger": {"level": self.log_level},
            "global": {"max": {"ue": self.max_ues}},
            name: {"sbi": self._sbi(name), **self._particulars(name)},
        }
        libraries = [self._prefix / "lib", *self._prefix.glob("lib/*-linux-gnu")]
        return Daemon(
            name,
            self.directory,
            self._prefix / "bin" / f"open5gs-{name}d",
            *("-c", write_yaml(self.directory / f"{name}.yaml", settings)),
            env={"LD_LIBRARY_PATH": ":".join(map(str, libraries))},
        )

    def _sbi(self, name: str) -> Document:
        server = {"server": [{"address": plan.host(name), "port": plan.SBI_PORT}]}
        if name == "nrf":
            return server
        peer = "scp" if self.via_scp and name != "scp" else "nrf"
        return {**server, "client": {peer: [{"uri": plan.url(peer)}]}}

    def _particulars(self, name: str) -> Document:
        nrf: Document = {"serving": [{"plmn_id": _PLMN_ID}]}
        return {"nrf": nrf, "udm": self._udm, "amf": _amf()}.get(name, {})


def _amf() -> Document:
    return {
        "amf_name": "amf",
        "network_name": {"full": "Testbed"},
        "ngap": {"server": [{"address": plan.host("amf"), "port": plan.NGAP_PORT}]},
        "guami": [{"plmn_id": _PLMN_ID, "amf_id": {"region": 1, "set": 1}}],
        "tai": [{"plmn_id": _PLMN_ID, "tac": plan.TAC}],
        "plmn_support": [{"plmn_id": _PLMN_ID, "s_nssai": [{"sst": plan.SST}]}],
        "security": {"integrity_order": ["NIA2"], "ciphering_order": ["NEA2"]},
        "time": {"t3512": {"value": 3600}},
    }


def _subscriber(sim: Sim) -> Document:
    ambr = {"uplink": _ONE_GBPS, "downlink": _ONE_GBPS}
    arp = {"priority_level": 8, "pre_emption_capability": 1, "pre_emption_vulnerability": 1}
    session = {"name": "internet", "type": 1, "ambr": ambr, "qos": {"index": 9, "arp": arp}}
    return {
        "imsi": sim.imsi,
        "security": {"k": sim.k, "opc": sim.opc, "amf": AMF_FIELD, "sqn": Int64(sim.sqn)},
        "ambr": ambr,
        "slice": [{"sst": plan.SST, "default_indicator": True, "session": [session]}],
    }
