"""The network's identity and addresses.

The addresses avoid 127.0.0.x, where the cores' packages put their own services.
"""

MCC = "999"
MNC = "70"
PLMN = f"{MCC}-{MNC}"
SERVING_NETWORK = f"5G:mnc{MNC:0>3}.mcc{MCC}.3gppnetwork.org"
TAC = 1
SST = 1
HOME_KEY_ID = 1

SBI_PORT = 7777
NGAP_PORT = 38412

_HOSTS = ("mongod", "nrf", "scp", "amf", "ausf", "udm", "udr", "pcf", "gnb", "corekeep", "second")


def host(name: str) -> str:
    return f"127.77.0.{_HOSTS.index(name) + 1}"


def url(name: str) -> str:
    return f"http://{host(name)}:{SBI_PORT}"
