package interop

import (
	"encoding/base64"
	"encoding/hex"
	"testing"

	nausf "github.com/free5gc/openapi/ausf/UEAuthentication"
	"github.com/free5gc/openapi/models"
)

func unbase64(text string) []byte { return must(base64.StdEncoding.DecodeString(text)) }

func (a amf) startEap(p *phone, identity string) (string, eapRound) {
	a.t.Helper()
	reply, err := a.post(asking(identity, nil))
	check(a.t, err)
	created := reply.UeAuthenticationCtx
	equal(a.t, "authType", created.AuthType, models.AusfUeAuthenticationAuthType_EAP_AKA_PRIME)
	return a.contextID(created.Links, "eap-session"), p.readEap(a.t, unbase64(created.Var5gAuthData.(string)))
}

func (a amf) relayEap(id string, packet []byte) models.EapSession {
	a.t.Helper()
	reply, err := a.api.DefaultApi.EapAuthMethod(a.ctx, &nausf.EapAuthMethodRequest{
		AuthCtxId:  &id,
		EapSession: &models.EapSession{EapPayload: base64.StdEncoding.EncodeToString(packet)},
	})
	check(a.t, err)
	return reply.EapSession
}

func (a amf) finishEap(p *phone, id string, round eapRound) {
	a.t.Helper()
	session := a.relayEap(id, round.response())
	equal(a.t, "authResult", session.AuthResult, models.AusfUeAuthenticationAuthResult_SUCCESS)
	equal(a.t, "supi", session.Supi, p.supi())
	equal(a.t, "kSeaf", session.KSeaf, hex.EncodeToString(round.kseaf))
	equal(a.t, "the packet", [4]byte(unbase64(session.EapPayload)), [4]byte{eapSuccess, round.identifier, 0, 4})
}

func TestEapAgreesOnKseaf(t *testing.T) {
	d := newDeployment(t)
	p, key := d.provision("eap-aka-prime"), d.homeKey(1, "a")
	a := newAmf(t, d.serve())
	id, round := a.startEap(p, p.suci(key))
	a.finishEap(p, id, round)
	_, err := a.api.AuthenticationResultDeletionApi.DeleteEapAuthenticationResult(a.ctx,
		&nausf.DeleteEapAuthenticationResultRequest{AuthCtxId: &id})
	check(t, err)
}

func TestEapResynchronisesWithinTheExchange(t *testing.T) {
	d := newDeployment(t)
	p, key := d.provision("eap-aka-prime"), d.homeKey(1, "b")
	p.sqn = 0x0abc_de00
	a := newAmf(t, d.serve())
	id, stale := a.startEap(p, p.suci(key))
	session := a.relayEap(id, stale.syncFailure())
	equal(t, "authResult", session.AuthResult, models.AusfUeAuthenticationAuthResult_ONGOING)
	a.finishEap(p, a.contextID(session.Links, "eap-session"), p.readEap(t, unbase64(session.EapPayload)))
}

func TestEapEndsInFailureWithoutKeys(t *testing.T) {
	d := newDeployment(t)
	p, root := d.provision("eap-aka-prime"), d.serve()
	for name, answer := range map[string]func(eapRound) []byte{
		"the phone rejects": func(r eapRound) []byte { return r.packet(akaReject) },
		"wrong RES":         func(r eapRound) []byte { r.res = random(8); return r.response() },
		"wrong MAC":         func(r eapRound) []byte { r.kAut = random(32); return r.response() },
		"wrong identifier":  func(r eapRound) []byte { r.identifier++; return r.response() },
		"forged AUTS":       func(r eapRound) []byte { r.auts = random(14); return r.syncFailure() },
		"cut short":         func(r eapRound) []byte { return r.response()[:21] },
	} {
		t.Run(name, func(t *testing.T) {
			a := newAmf(t, root)
			id, round := a.startEap(p, p.supi())
			session := a.relayEap(id, answer(round))
			equal(t, "authResult", session.AuthResult, models.AusfUeAuthenticationAuthResult_FAILURE)
			equal(t, "supi and kSeaf", session.Supi+session.KSeaf, "")
			equal(t, "the packet's code", unbase64(session.EapPayload)[0], eapFailure)
		})
	}
}
