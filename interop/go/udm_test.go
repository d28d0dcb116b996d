package interop

import (
	"context"
	"encoding/hex"
	"path"
	"testing"
	"time"

	"github.com/free5gc/openapi/models"
	nudm "github.com/free5gc/openapi/udm/UEAuthentication"
)

const ausfInstance = "0c9d1c0e-53f4-4d0a-9a44-2f5b7f1f6a01"

// An ausf calls a UDM with the client that free5GC's AUSF uses.
type ausf struct {
	ctx context.Context
	api *nudm.APIClient
}

func newAusf(t *testing.T, root string) ausf {
	configuration := nudm.NewConfiguration()
	configuration.SetBasePath(root)
	return ausf{ctx: t.Context(), api: nudm.NewAPIClient(configuration)}
}

func (a ausf) generate(identity string, resync *models.ResynchronizationInfo) (models.UdmUeauAuthenticationInfoResult, error) {
	reply, err := a.api.GenerateAuthDataApi.GenerateAuthData(a.ctx, &nudm.GenerateAuthDataRequest{
		SupiOrSuci: &identity,
		UdmUeauAuthenticationInfoRequest: &models.UdmUeauAuthenticationInfoRequest{
			ServingNetworkName: network, ResynchronizationInfo: resync, AusfInstanceId: ausfInstance,
		},
	})
	if err != nil {
		return models.UdmUeauAuthenticationInfoResult{}, err
	}
	return reply.UdmUeauAuthenticationInfoResult, nil
}

// vector fetches a vector and gives its challenge to the phone.
func (a ausf) vector(t *testing.T, p *phone, identity string, resync *models.ResynchronizationInfo) (*models.AuthenticationVector, cardOutput) {
	t.Helper()
	result, err := a.generate(identity, resync)
	check(t, err)
	equal(t, "supi", result.Supi, p.supi())
	vector := result.AuthenticationVector
	return vector, p.authenticate(t, unhex(vector.Rand), unhex(vector.Autn))
}

func TestUdmVectorsAreWhatThePhoneComputes(t *testing.T) {
	d := newDeployment(t, "--allow", "export-vectors")
	aka, eap, key := d.provision("5g-aka"), d.provision("eap-aka-prime"), d.homeKey(1, "a")
	a := newAusf(t, d.serve("--role", "udm"))

	aka.sqn = 0x0077_7700
	_, stale := a.vector(t, aka, aka.suci(key), nil)
	equal(t, "the length of AUTS", len(stale.auts), 14)
	vector, output := a.vector(t, aka, aka.suci(key), stale.resynchronization())
	equal(t, "avType", vector.AvType, models.AvType__5_G_HE_AKA)
	equal(t, "xresStar", vector.XresStar, hex.EncodeToString(output.resStar()))
	equal(t, "kausf", vector.Kausf, hex.EncodeToString(output.kausf()))

	vector, output = a.vector(t, eap, eap.supi(), nil)
	ckPrime, ikPrime := output.primeKeys()
	equal(t, "avType", vector.AvType, models.AvType_EAP_AKA_PRIME)
	equal(t, "xres", vector.Xres, hex.EncodeToString(output.res))
	equal(t, "ckPrime", vector.CkPrime, hex.EncodeToString(ckPrime))
	equal(t, "ikPrime", vector.IkPrime, hex.EncodeToString(ikPrime))

	_, err := a.generate("imsi-208939999999999", nil)
	refused(t, err, 404, "USER_NOT_FOUND")
}

func TestUdmExportsNothingUnlessTheOwnerAllows(t *testing.T) {
	d := newDeployment(t)
	p := d.provision("5g-aka")
	_, err := newAusf(t, d.serve("--role", "udm")).generate(p.supi(), nil)
	refused(t, err, 403, "AUTHENTICATION_REJECTED")
}

func TestUdmTakesAuthEventsAndTheirRemoval(t *testing.T) {
	d := newDeployment(t, "--allow", "export-vectors")
	supi, a := d.provision("5g-aka").supi(), newAusf(t, d.serve("--role", "udm"))
	for _, success := range []bool{true, false} {
		event := models.AuthEvent{
			NfInstanceId: ausfInstance, Success: success, TimeStamp: new(time.Now()),
			AuthType: models.UdmUeauAuthType__5_G_AKA, ServingNetworkName: network,
		}
		created, err := a.api.ConfirmAuthApi.ConfirmAuth(a.ctx, &nudm.ConfirmAuthRequest{Supi: &supi, AuthEvent: &event})
		check(t, err)
		equal(t, "success", created.AuthEvent.Success, success)
		event.AuthRemovalInd = true
		_, err = a.api.DeleteAuthApi.DeleteAuth(a.ctx,
			&nudm.DeleteAuthRequest{Supi: &supi, AuthEventId: new(path.Base(created.Location)), AuthEvent: &event})
		check(t, err)
	}
}
