"""UERANSIM's base station and phones."""

import re
from datetime import datetime
from pathlib import Path

from testbed import guest, installed, plan
from testbed.core import write_yaml
from testbed.mongo import Document
from testbed.process import Daemon, run
from testbed.sim import AMF_FIELD, Sim

# What a phone logs.
ATTEMPTING = "Sending Initial Registration"
CHALLENGED = "Authentication Request received"
WRONG_MAC = "AUTN validation MAC mismatch"
SECURED = "Security Mode Command received"
REGISTERED = "Initial Registration is successful"
REJECTED = "Authentication Reject received|Initial Registration failed"
DEREGISTERED = "De-registration is successful"

_PLMN = {"mcc": plan.MCC, "mnc": plan.MNC}
_SLICES = [{"sst": plan.SST}]
# On a busy machine a UE may pick its cell before its PLMN, and then never tries to register.
_BOOTS = 3


class Phone:
    """A UE that asks for no data session. Each one starts with its card's SQN at zero."""

    def __init__(self, directory: Path, sim: Sim, home_public_key: str | None) -> None:
        self._programs = installed.path("UERANSIM_DIR")
        self._supi = sim.supi
        settings = write_yaml(directory / f"{sim.supi}.yaml", _ue(sim, home_public_key))
        self.daemon = Daemon(sim.supi, directory, self._programs / "nr-ue", "-c", settings)

    def count(self, event: str) -> int:
        return len(re.findall(event, self.daemon.log()))

    def expect(self, event: str, times: int = 1) -> None:
        self.daemon.await_log(event, times)

    def is_registered(self) -> bool:
        return "MM-REGISTERED/NORMAL-SERVICE" in self._command("status")

    def deregister(self) -> None:
        """Leaves the network. The phone stays on, so it then registers again."""
        self._command("deregister normal")

    def sqns(self) -> list[int]:
        """The SQN of each challenge so far."""
        return [int(sqn, 16) for sqn in re.findall(r"Received SQN \[(\w+)]", self.daemon.log())]

    def registration_seconds(self) -> float:
        """From the first Registration Request to its acceptance, by the phone's own clock."""
        return (self._time_of(REGISTERED) - self._time_of(ATTEMPTING)).total_seconds()

    def _time_of(self, event: str) -> datetime:
        line = next(line for line in self.daemon.log().splitlines() if event in line)
        return datetime.fromisoformat(line[1 : line.index("]")])

    def _command(self, command: str) -> str:
        return run(self._programs / "nr-cli", self._supi, "--exec", command)


class Ran:
    """A base station, and the phones in its cell."""

    def __init__(self, directory: Path) -> None:
        self._program = installed.path("UERANSIM_DIR") / "nr-gnb"
        guest.require_sctp()
        self._directory = directory
        self._daemons: list[Daemon] = []

    def connect(self) -> None:
        settings = write_yaml(self._directory / "gnb.yaml", _gnb())
        self._daemons.append(Daemon("gnb", self._directory, self._program, "-c", settings))
        self._daemons[-1].await_log("NG Setup procedure is successful")

    def switch_on(self, sim: Sim, home_public_key: str | None) -> Phone:
        """The phone conceals its IMSI with Profile A, or with the null scheme if given no key."""
        for _ in range(_BOOTS):
            phone = Phone(self._directory, sim, home_public_key)
            self._daemons.append(phone.daemon)
            phone.expect("Selected cell")
            if phone.count("SUITABLE"):
                return phone
            self._daemons.pop().kill()
        raise RuntimeError(f"{sim.supi} found no suitable cell in {_BOOTS} starts")

    def switch_phones_off(self) -> None:
        while len(self._daemons) > 1:
            self._daemons.pop().kill()

    def close(self) -> None:
        while self._daemons:
            self._daemons.pop().kill()


def _gnb() -> Document:
    return {
        **_PLMN,
        **dict.fromkeys(("linkIp", "ngapIp", "gtpIp"), plan.host("gnb")),
        "nci": "0x10",
        "idLength": 32,
        "tac": plan.TAC,
        "amfConfigs": [{"address": plan.host("amf"), "port": plan.NGAP_PORT}],
        "slices": _SLICES,
        "ignoreStreamIds": True,
        "cellAccessType": "nr",
    }


def _ue(sim: Sim, home_public_key: str | None) -> Document:
    concealment = {
        "protectionScheme": 1,
        "homeNetworkPublicKeyId": plan.HOME_KEY_ID,
        "homeNetworkPublicKey": home_public_key,
    }
    return {
        **_PLMN,
        **(concealment if home_public_key else {}),
        "supi": sim.supi,
        "routingIndicator": "0",
        "key": sim.k,
        "op": sim.opc,
        "opType": "OPC",
        "amf": AMF_FIELD,
        "imeiSv": f"{sim.imsi}0",
        "gnbSearchList": [plan.host("gnb")],
        "configured-nssai": _SLICES,
        "default-nssai": _SLICES,
        "integrity": {"IA1": True, "IA2": True, "IA3": True},
        "ciphering": {"EA1": True, "EA2": True, "EA3": True},
        "integrityMaxRate": {"uplink": "full", "downlink": "full"},
        "uacAic": {"mps": False, "mcs": False},
        "uacAcc": {"normalClass": 0, **{f"class{n}": False for n in range(11, 16)}},
    }
