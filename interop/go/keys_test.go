package interop

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"net/http"
	"testing"

	"github.com/free5gc/util/ueauth"
)

type members map[string]any

// call is for the key API, of which free5GC has no client.
func call(t *testing.T, method, url string, body members, status int) members {
	t.Helper()
	request := must(http.NewRequestWithContext(t.Context(), method, url, bytes.NewReader(must(json.Marshal(body)))))
	request.Header.Set("Content-Type", "application/json")
	response, err := (&http.Client{Timeout: patience}).Do(request)
	check(t, err)
	defer response.Body.Close()
	equal(t, "the status of "+url, response.StatusCode, status)
	var reply members
	check(t, json.NewDecoder(response.Body).Decode(&reply))
	return reply
}

// checkKeys makes a security context, and compares every key below KAMF with the phone's.
func checkKeys(t *testing.T, api string, anchor members, p *phone, kseaf, abba []byte) {
	t.Helper()
	created := call(t, "POST", api+"/security-contexts", anchor, 201)
	equal(t, "supi", created["supi"], any(p.supi()))
	derive := func(resource string, body members, name string, want []byte) {
		t.Helper()
		reply := call(t, "POST", api+"/security-contexts/"+created["handle"].(string)+resource, body, 200)
		equal(t, name, reply[name], any(hex.EncodeToString(want)))
	}
	kamf := kdf(kseaf, ueauth.FC_FOR_KAMF_DERIVATION, []byte(p.imsi()), abba)

	algorithms := members{"cipheringAlgorithm": 1, "integrityAlgorithm": 2}
	derive("/nas-keys", algorithms, "kNasEnc", kdf(kamf, ueauth.FC_FOR_ALGORITHM_KEY_DERIVATION, []byte{1}, []byte{1})[16:])
	derive("/nas-keys", algorithms, "kNasInt", kdf(kamf, ueauth.FC_FOR_ALGORITHM_KEY_DERIVATION, []byte{2}, []byte{2})[16:])
	for access, code := range map[string]byte{"3GPP_ACCESS": 1, "NON_3GPP_ACCESS": 2} {
		key := kdf(kamf, ueauth.FC_FOR_KGNB_KN3IWF_DERIVATION, []byte{0, 1, 2, 3}, []byte{code})
		derive("/kgnb", members{"uplinkNasCount": 0x010203, "accessType": access}, "kgnb", key)
		for range 2 {
			input := members{"syncInput": hex.EncodeToString(key)}
			key = kdf(kamf, ueauth.FC_FOR_NH_DERIVATION, key)
			derive("/nh", input, "nh", key)
		}
	}
}

func TestAmfKeysFromAKseafInTheClear(t *testing.T) {
	d := newDeployment(t)
	p := d.provision("5g-aka")
	_, kseaf := newAmf(t, d.serve()).register(p, asking(p.supi(), nil))
	anchor := members{"supi": p.supi(), "kseaf": hex.EncodeToString(kseaf), "abba": "0102"}
	checkKeys(t, d.serve("--role", "amf")+"/corekeep-amf/v1", anchor, p, kseaf, []byte{1, 2})
}

func TestAmfKeysThroughThreeEnclavesThatReleaseNeitherVectorNorKseaf(t *testing.T) {
	d := newDeployment(t)
	d.configure("release_kseaf = false")
	p, key := d.provision("5g-aka"), d.homeKey(1, "a")
	root := d.serve("--role", "ausf", "--udm", d.serve("--role", "udm"))
	api := d.serve("--role", "amf") + "/corekeep-amf/v1"
	id, output := newAmf(t, root).challenge(p, asking(p.suci(key), nil))

	link := root + "/nausf-auth/v1/ue-authentications/" + id + "/5g-aka-confirmation"
	answer := members{"resStar": hex.EncodeToString(output.resStar())}
	call(t, "PUT", link, answer, 403)
	answer["corekeepTicket"] = call(t, "POST", api+"/tickets", nil, 200)["ticket"]
	result := call(t, "PUT", link, answer, 200)
	equal(t, "kseaf", result["kseaf"], nil)
	anchor := members{"sealedKseaf": result["corekeepSealedKseaf"]}
	checkKeys(t, api, anchor, p, kseafFrom(output.kausf()), []byte{0, 0})
	call(t, "POST", api+"/security-contexts", anchor, 403)
}
