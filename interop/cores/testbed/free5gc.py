"""free5GC's control plane, with OAuth2 on as it ships."""

from collections.abc import Iterable
from pathlib import Path

from testbed import guest, installed, plan
from testbed.core import Core, write_yaml
from testbed.mongo import Document, Mongo
from testbed.process import Daemon
from testbed.sim import AMF_FIELD, HomeKey, Sim

_DATABASE = "free5gc"
_PLMN_ID = {"mcc": plan.MCC, "mnc": plan.MNC}
_SLICE = {"sst": plan.SST}
_METHODS = {"5g-aka": "5G_AKA", "eap-aka-prime": "EAP_AKA_PRIME"}

# Each function accepts exactly one version of its configuration format.
_FORMATS = {
    "amf": "1.0.9",
    "ausf": "1.0.3",
    "nrf": "1.0.2",
    "pcf": "1.0.2",
    "udm": "1.0.3",
    "udr": "1.1.0",
}

# free5GC's servers close a connection that is idle for 1 ms, and its clients then back off for
# seconds. On a guest's one processor, a client must not be preempted before it sends its request.
_RUN_UNTIL_BLOCKED = ("chrt", "--fifo", "1")


class Free5gc(Core):
    def __init__(self, directory: Path, mongo: Mongo, home_key: HomeKey | None) -> None:
        super().__init__(directory)
        self._prefix = installed.path("FREE5GC_DIR")
        self._database = mongo.empty_database(_DATABASE)
        self._mongo_url = mongo.url
        self._home_key = home_key
        # The NRF makes its own keys and certificates here.
        self._certificates = directory / "cert"

    def provision(self, sims: Iterable[Sim]) -> None:
        for sim in sims:
            owner = {"ueId": sim.supi}
            for collection, record in _subscriber(sim).items():
                self._database[collection].replace_one(owner, owner | record, upsert=True)

    def registered(self, nf_type: str) -> set[str]:
        # Asking the NRF would take an access token, which only a registered function gets.
        return set(self._database.NfProfile.distinct("nfInstanceId", {"nfType": nf_type}))

    def leave_authentication_to_another_udm(self) -> None:
        # The NRF grants only the scopes that the first UDM lists, and the AUSF takes the first
        # UDM whose service is REGISTERED. So this one must list the service, but not offer it.
        self.start("udm")
        self._database.NfProfile.update_one(
            {"nfType": "UDM", "nfServices.serviceName": "nudm-ueau"},
            {"$set": {"nfServices.$.nfServiceStatus": "SUSPENDED"}},
        )

    def corekeep_settings(self) -> str:
        return f'[oauth2]\nnrf_key = "{self._certificates / "nrf.pem"}"\n'

    def _launch(self, name: str) -> Daemon:
        settings = {
            "info": {"version": _FORMATS[name]},
            "logger": {"enable": True, "level": "info"},
            "configuration": self._nrf() if name == "nrf" else self._function(name),
        }
        return Daemon(
            name,
            self.directory,
            *(_RUN_UNTIL_BLOCKED if guest.is_inside() else ()),
            self._prefix / "bin" / name,
            *("-c", write_yaml(self.directory / f"{name}.yaml", settings)),
            env={"GIN_MODE": "release"},
        )

    def _nrf(self) -> Document:
        def pair(stem: str) -> Document:
            return {part: str(self._certificates / f"{stem}.{part}") for part in ("pem", "key")}

        return {
            "sbi": {**_sbi("nrf"), "oauth": True, "cert": pair("nrf"), "rootcert": pair("root")},
            "MongoDBName": _DATABASE,
            "MongoDBUrl": self._mongo_url,
            "DefaultPlmnId": _PLMN_ID,
            "serviceNameList": ["nnrf-nfm", "nnrf-disc"],
        }

    def _function(self, name: str) -> Document:
        mongodb = {"name": _DATABASE, "url": self._mongo_url}
        particulars: dict[str, Document] = {
            "amf": _amf(),
            "ausf": {"serviceNameList": ["nausf-auth"], "plmnSupportList": [_PLMN_ID]},
            "pcf": {
                "pcfName": "pcf",
                "timeFormat": "2019-01-02 15:04:05",
                "defaultBdtRefId": "bdt-",
                "serviceList": [{"serviceName": "npcf-am-policy-control"}],
                "mongodb": mongodb,
            },
            "udm": {
                "serviceNameList": ["nudm-ueau", "nudm-uecm", "nudm-sdm"],
                "SuciProfile": [_profile_a(self._home_key)] if self._home_key else [],
            },
            "udr": {"dbConnectorType": "mongodb", "mongodb": mongodb},
        }
        return {
            "sbi": _sbi(name),
            "nrfUri": plan.url("nrf"),
            "nrfCertPem": str(self._certificates / "nrf.pem"),
            **particulars[name],
        }


def _sbi(name: str) -> Document:
    host = plan.host(name)
    return {"scheme": "http", "bindingIPv4": host, "registerIPv4": host, "port": plan.SBI_PORT}


def _profile_a(key: HomeKey) -> Document:
    return {"ProtectionScheme": "1", "PrivateKey": key.private, "PublicKey": key.public}


def _amf() -> Document:
    retransmission = {"enable": True, "expireTime": "10s", "maxRetryTimes": 2}
    return {
        "amfName": "amf",
        "networkName": {"full": "Testbed"},
        "ngapIpList": [plan.host("amf")],
        "ngapPort": plan.NGAP_PORT,
        "serviceNameList": ["namf-comm"],
        "servedGuamiList": [{"plmnId": _PLMN_ID, "amfId": "010040"}],
        "supportTaiList": [{"plmnId": _PLMN_ID, "tac": f"{plan.TAC:06x}"}],
        "plmnSupportList": [{"plmnId": _PLMN_ID, "snssaiList": [_SLICE]}],
        "supportDnnList": ["internet"],
        "security": {"integrityOrder": ["NIA2"], "cipheringOrder": ["NEA2"]},
        "t3502Value": 720,
        "t3512Value": 3600,
        "non3gppDeregTimerValue": 3600,
        **{f"t{timer}": retransmission for timer in (3513, 3522, 3550, 3555, 3560, 3565, 3570)},
    }


def _subscriber(sim: Sim) -> dict[str, Document]:
    served = {"servingPlmnId": plan.MCC + plan.MNC}
    return {
        "subscriptionData.authenticationData.authenticationSubscription": {
            "authenticationMethod": _METHODS[sim.method],
            "encPermanentKey": sim.k,
            "encOpcKey": sim.opc,
            "authenticationManagementField": AMF_FIELD,
            "sequenceNumber": {"sqn": f"{sim.sqn:012x}"},
        },
        "subscriptionData.provisionedData.amData": {
            **served,
            "gpsis": [f"msisdn-{sim.imsi[-10:]}"],
            "nssai": {"defaultSingleNssais": [_SLICE]},
            "subscribedUeAmbr": {"uplink": "1 Gbps", "downlink": "1 Gbps"},
        },
        "subscriptionData.provisionedData.smfSelectionSubscriptionData": {
            **served,
            "subscribedSnssaiInfos": {f"{plan.SST:02x}": {"dnnInfos": [{"dnn": "internet"}]}},
        },
        "policyData.ues.amData": {"subscCats": ["testbed"]},
    }
