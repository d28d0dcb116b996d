"""OpenAirInterface's AMF, release 1.5, which registers a UE with no peer but an AUSF."""

from pathlib import Path

from testbed import installed, plan
from testbed.process import Daemon

_HTTP2_PORT = plan.SBI_PORT + 1


def start_amf(directory: Path, *, http2: bool) -> Daemon:
    """Starts the AMF with Corekeep as its AUSF."""
    configuration = directory / "amf.conf"
    configuration.write_text(_settings(http2=http2))
    program = installed.path("OAI_DIR") / "bin" / "oai_amf"
    amf = Daemon("amf", directory, program, "-c", configuration, "-o")
    amf.await_port(plan.host("amf"), _HTTP2_PORT)
    return amf


def _settings(*, http2: bool) -> str:
    plmn = f'MCC = "{plan.MCC}"; MNC = "{plan.MNC}";'
    guami = f'{plmn} RegionID = "1"; AMFSetID = "1"; AMFPointer = "1";'
    interface = f'INTERFACE_NAME = "lo"; IPV4_ADDRESS = "{plan.host("amf")}/8";'
    unused = ("NF_REGISTRATION", "NRF_SELECTION", "EXTERNAL_NRF", "EXTERNAL_UDM", "EXTERNAL_NSSF")
    features = {
        **dict.fromkeys((*unused, "USE_FQDN_DNS"), False),
        **{"SMF_SELECTION": True, "EXTERNAL_AUSF": True, "USE_HTTP2": http2},
    }
    switches = " ".join(f'{name} = "{"yes" if on else "no"}";' for name, on in features.items())

    def peer(name: str) -> str:
        return f'IPV4_ADDRESS = "{plan.host(name)}"; PORT = {plan.SBI_PORT}; API_VERSION = "v1";'

    return f"""
        AMF = {{
          INSTANCE_ID = 1; AMF_NAME = "amf"; PID_DIRECTORY = ".";
          RELATIVE_CAPACITY = 1; STATISTICS_TIMER_INTERVAL = 600;
          CORE_CONFIGURATION = {{ EMERGENCY_SUPPORT = "false"; }};
          GUAMI = {{ {guami} }};
          SERVED_GUAMI_LIST = ({{ {guami} }});
          PLMN_SUPPORT_LIST = ({{
            {plmn} TAC = {plan.TAC}; SLICE_SUPPORT_LIST = ({{ SST = {plan.SST}; }});
          }});
          SUPPORT_FEATURES = {{ {switches} }};
          INTERFACES = {{
            NGAP_AMF = {{ {interface} PORT = {plan.NGAP_PORT}; }};
            SBI = {{
              {interface} PORT = {plan.SBI_PORT}; HTTP2_PORT = {_HTTP2_PORT}; API_VERSION = "v1";
            }};
            NRF = {{ {peer("nrf")} }};
            AUSF = {{ {peer("corekeep")} }};
          }};
          AUTHENTICATION = {{ MYSQL_server = "{plan.host("amf")}"; RANDOM = "true"; }};
          NAS = {{
            ORDERED_SUPPORTED_INTEGRITY_ALGORITHM_LIST = ["NIA2"];
            ORDERED_SUPPORTED_CIPHERING_ALGORITHM_LIST = ["NEA2"];
          }};
        }};
        MODULES = {{ NGAP_MESSAGE = (); }};
    """
