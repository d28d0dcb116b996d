package interop

import (
	"testing"

	nausf "github.com/free5gc/openapi/ausf/UEAuthentication"
	"github.com/free5gc/openapi/models"
)

func TestAkaAgreesOnKseafForEveryFormOfIdentity(t *testing.T) {
	d := newDeployment(t)
	p := d.provision("5g-aka")
	identities := map[string]string{
		"SUPI":        p.supi(),
		"null scheme": p.suci(homeKey{}),
		"profile A":   p.suci(d.homeKey(27, "a")),
		"profile B":   p.suci(d.homeKey(30, "b")),
	}
	root := d.serve()
	for name, identity := range identities {
		t.Run(name, func(t *testing.T) { newAmf(t, root).register(p, asking(identity, nil)) })
	}
}

func TestAkaResynchronisesInOneRound(t *testing.T) {
	d := newDeployment(t)
	p := d.provision("5g-aka")
	p.sqn = 0x1234_5660
	suci, a := p.suci(d.homeKey(1, "a")), newAmf(t, d.serve())
	_, stale := a.challenge(p, asking(suci, nil))
	equal(t, "the length of AUTS", len(stale.auts), 14)

	forged := stale
	forged.auts = random(14)
	_, err := a.post(asking(suci, forged.resynchronization()))
	refused(t, err, 403, "AUTHENTICATION_REJECTED")

	a.register(p, asking(suci, stale.resynchronization()))
	a.register(p, asking(suci, nil))
}

func TestAkaGivesNothingForAWrongResponseAndNoSecondTry(t *testing.T) {
	d := newDeployment(t)
	p, a := d.provision("5g-aka"), newAmf(t, d.serve())
	id, output := a.challenge(p, asking(p.supi(), nil))
	result, err := a.confirm(id, random(16))
	check(t, err)
	equal(t, "authResult", result.AuthResult, models.AusfUeAuthenticationAuthResult_FAILURE)
	equal(t, "supi and kseaf", result.Supi+result.Kseaf, "")
	_, err = a.confirm(id, output.resStar())
	unlisted(t, err, "404")
}

func TestRefusalsReachTheClientAsProblemDetails(t *testing.T) {
	d := newDeployment(t)
	p, key := d.provision("5g-aka"), d.homeKey(1, "a")
	otherKey, otherID := d.homeKey(2, "a"), key
	otherKey.ID, otherID.ID = key.ID, 9
	abroad := asking(p.supi(), nil)
	abroad.ServingNetworkName = "5G:mnc001.mcc001.3gppnetwork.org"
	a := newAmf(t, d.serve())
	for _, c := range []struct {
		info   models.AuthenticationInfo
		status int
		cause  string
	}{
		{asking("imsi-12", nil), 400, "MANDATORY_IE_INCORRECT"},
		{abroad, 403, "SERVING_NETWORK_NOT_AUTHORIZED"},
		{asking(p.suci(otherID), nil), 403, "INVALID_HN_PUBLIC_KEY_IDENTIFIER"},
		{asking(p.suci(otherKey), nil), 403, "INVALID_SCHEME_OUTPUT"},
		{asking("imsi-208939999999999", nil), 404, "USER_NOT_FOUND"},
		{asking("suci-0-208-93-0000-7-1-0011", nil), 501, "UNSUPPORTED_PROTECTION_SCHEME"},
	} {
		_, err := a.post(c.info)
		refused(t, err, c.status, c.cause)
	}
}

func TestAResultIsDeletedAndAPhoneDeregistered(t *testing.T) {
	d := newDeployment(t)
	p, a := d.provision("5g-aka"), newAmf(t, d.serve())
	id, _ := a.register(p, asking(p.supi(), nil))
	_, err := a.api.AuthenticationResultDeletionApi.Delete5gAkaAuthenticationResult(a.ctx,
		&nausf.Delete5gAkaAuthenticationResultRequest{AuthCtxId: &id})
	check(t, err)
	_, err = a.api.DefaultApi.UeAuthenticationsDeregisterPost(a.ctx,
		&nausf.UeAuthenticationsDeregisterPostRequest{DeregistrationInfo: &models.DeregistrationInfo{Supi: p.supi()}})
	check(t, err)
}
