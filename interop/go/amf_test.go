package interop

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/free5gc/openapi"
	nausf "github.com/free5gc/openapi/ausf/UEAuthentication"
	"github.com/free5gc/openapi/models"
)

// An amf calls an AUSF with the client that free5GC's AMF uses.
type amf struct {
	t   *testing.T
	ctx context.Context
	api *nausf.APIClient
}

func newAmf(t *testing.T, root string) amf {
	configuration := nausf.NewConfiguration()
	configuration.SetBasePath(root)
	return amf{t: t, ctx: t.Context(), api: nausf.NewAPIClient(configuration)}
}

func (a amf) post(info models.AuthenticationInfo) (*nausf.UeAuthenticationsPostResponse, error) {
	return a.api.DefaultApi.UeAuthenticationsPost(a.ctx, &nausf.UeAuthenticationsPostRequest{AuthenticationInfo: &info})
}

func asking(identity string, resync *models.ResynchronizationInfo) models.AuthenticationInfo {
	return models.AuthenticationInfo{SupiOrSuci: identity, ServingNetworkName: network, ResynchronizationInfo: resync}
}

// contextID reads a link as free5GC's AMF does: the first of an array, and its fourth segment.
func (a amf) contextID(links map[string][]models.Link, relation string) string {
	a.t.Helper()
	equal(a.t, "the number of links", len(links[relation]), 1)
	link := must(url.Parse(links[relation][0].Href))
	equal(a.t, "whether the link is absolute", link.IsAbs(), true)
	return strings.Split(link.Path, "/")[4]
}

// challenge starts 5G-AKA and gives the challenge to the phone.
func (a amf) challenge(p *phone, info models.AuthenticationInfo) (string, cardOutput) {
	a.t.Helper()
	reply, err := a.post(info)
	check(a.t, err)
	created := reply.UeAuthenticationCtx
	equal(a.t, "authType", created.AuthType, models.AusfUeAuthenticationAuthType__5_G_AKA)
	var vector models.Av5gAka
	check(a.t, json.Unmarshal(must(json.Marshal(created.Var5gAuthData)), &vector))
	output := p.authenticate(a.t, unhex(vector.Rand), unhex(vector.Autn))
	if output.auts == nil {
		hash := sha256.Sum256(slices.Concat(output.rand, output.resStar()))
		equal(a.t, "hxresStar", vector.HxresStar, hex.EncodeToString(hash[16:]))
	}
	return a.contextID(created.Links, "5g-aka"), output
}

func (a amf) confirm(id string, resStar []byte) (models.ConfirmationDataResponse, error) {
	reply, err := a.api.DefaultApi.UeAuthenticationsAuthCtxId5gAkaConfirmationPut(a.ctx,
		&nausf.UeAuthenticationsAuthCtxId5gAkaConfirmationPutRequest{
			AuthCtxId:        &id,
			ConfirmationData: &models.ConfirmationData{ResStar: hex.EncodeToString(resStar)},
		})
	if err != nil {
		return models.ConfirmationDataResponse{}, err
	}
	return reply.ConfirmationDataResponse, nil
}

// register runs the whole of 5G-AKA, and gives the context's id and the agreed KSEAF.
func (a amf) register(p *phone, info models.AuthenticationInfo) (string, []byte) {
	a.t.Helper()
	id, output := a.challenge(p, info)
	equal(a.t, "whether the SQN is fresh", output.auts == nil, true)
	result, err := a.confirm(id, output.resStar())
	check(a.t, err)
	kseaf := kseafFrom(output.kausf())
	equal(a.t, "authResult", result.AuthResult, models.AusfUeAuthenticationAuthResult_SUCCESS)
	equal(a.t, "supi", result.Supi, p.supi())
	equal(a.t, "kseaf", result.Kseaf, hex.EncodeToString(kseaf))
	return id, kseaf
}

// refused checks that the client read a ProblemDetails with this status and cause.
func refused(t *testing.T, err error, status int, cause string) {
	t.Helper()
	var failure openapi.GenericOpenAPIError
	if !errors.As(err, &failure) {
		t.Fatalf("want %d %s, got %v", status, cause, err)
	}
	var model struct{ ProblemDetails models.ProblemDetails }
	check(t, json.Unmarshal(must(json.Marshal(failure.ErrorModel)), &model))
	equal(t, "the status", failure.ErrorStatus, status)
	equal(t, "the cause", model.ProblemDetails.Cause, cause)
}

// unlisted checks a status for which the operation's generated code has no case.
func unlisted(t *testing.T, err error, status string) {
	t.Helper()
	if err == nil || !strings.HasPrefix(err.Error(), status+" ") {
		t.Fatalf("want status %s, got %v", status, err)
	}
}
