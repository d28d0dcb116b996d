//! The paths and bodies of the HTTP APIs. An input is a path, a newline and a body.

use crate::fixture::NETWORK;

pub fn run(input: &[u8]) {
    let mut parts = input.splitn(2, |&byte| byte == b'\n');
    let path = String::from_utf8_lossy(parts.next().unwrap_or_default());
    corekeep_sbi::check_body(&path, parts.next().unwrap_or_default());
}

pub fn seeds() -> Vec<Vec<u8>> {
    let (supi, block, auts) = ("imsi-001010000000001", "5a".repeat(16), "c3".repeat(14));
    let ausf = "/nausf-auth/v1/ue-authentications";
    let request = format!(
        r#"{{"supiOrSuci":"{supi}","servingNetworkName":"{NETWORK}","resynchronizationInfo":{{"rand":"{block}","auts":"{auts}"}}}}"#
    );
    let vector = format!(
        r#"{{"supi":"{supi}","authenticationVector":{{"avType":"5G_HE_AKA","rand":"{block}","autn":"{block}","xresStar":"{block}","kausf":"{block}{block}"}}}}"#
    );
    let seeds = [
        format!("{ausf}\n{request}"),
        format!("{supi}\n{request}"),
        format!(
            "{ausf}/1/5g-aka-confirmation\n{{\"resStar\":\"{block}\",\"corekeepTicket\":\"AA==\"}}"
        ),
        format!("{ausf}/1/eap-session\n{{\"eapPayload\":\"AgEACDICAAA=\"}}"),
        format!("/nudm-ueau/v1/nai-a%40b.c/security-information/generate-auth-data\n{vector}"),
        format!("/corekeep-amf/v1/security-contexts/{block}/nh\n{{}}"),
    ];
    seeds.map(String::into_bytes).into()
}
