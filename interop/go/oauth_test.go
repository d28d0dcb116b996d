package interop

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"
	"time"

	"github.com/free5gc/openapi/models"
	"github.com/free5gc/openapi/oauth"
	"github.com/golang-jwt/jwt/v5"
)

// An nrf signs tokens with the claims that free5GC's NRF fills in: iss and aud stay empty.
type nrf struct {
	method   jwt.SigningMethod
	key      any
	lifetime time.Duration
}

// trustedNrf makes an NRF's key and certificate with free5GC's code, and has d demand its tokens.
func trustedNrf(d *deployment) nrf {
	key, certificate := must(oauth.GenerateRSAKeyPair("", "")), filepath.Join(d.dir, "nrf.pem")
	must(oauth.GenerateRootCertificate(certificate, key))
	d.configure(fmt.Sprintf("[oauth2]\nnrf_key = %q", certificate))
	return nrf{method: jwt.SigningMethodRS512, key: key, lifetime: time.Hour}
}

func (n nrf) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	claims := models.NrfAccessTokenAccessTokenClaims{
		Sub: r.FormValue("nfInstanceId"), Aud: "", Scope: r.FormValue("scope"),
		Exp: int32(time.Now().Add(n.lifetime).Unix()),
	}
	token := must(jwt.NewWithClaims(n.method, claims).SignedString(n.key))
	w.Header().Set("Content-Type", "application/json")
	// With no expires_in, free5GC's process-wide cache never hands one test's token to another.
	must(w.Write(must(json.Marshal(models.NrfAccessTokenAccessTokenRsp{AccessToken: token, TokenType: "Bearer"}))))
}

// grant obtains a token as free5GC's network functions do, in the context that makes clients send it.
func (n nrf) grant(t *testing.T, scope string) context.Context {
	t.Helper()
	server := httptest.NewUnstartedServer(n)
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	defer server.Close()
	ctx, _, err := oauth.GetTokenCtx(models.NrfNfManagementNfType_AMF, models.NrfNfManagementNfType_AUSF,
		"7f0e3a52-8b6d-4c1e-b0a7-5d2c9e4f1b02", server.URL, scope)
	check(t, err)
	return ctx
}

func TestTokensAdmitBothMethods(t *testing.T) {
	d := newDeployment(t)
	aka, eap, issuer := d.provision("5g-aka"), d.provision("eap-aka-prime"), trustedNrf(d)
	a := newAmf(t, d.serve())
	a.ctx = issuer.grant(t, "nausf-auth")
	a.register(aka, asking(aka.supi(), nil))
	id, round := a.startEap(eap, eap.supi())
	a.finishEap(eap, id, round)
}

func TestBadTokensNeitherStartNorSpendAnAuthentication(t *testing.T) {
	d := newDeployment(t)
	p, issuer := d.provision("5g-aka"), trustedNrf(d)
	expired, forged, unsigned := issuer, issuer, issuer
	expired.lifetime = -time.Hour
	forged.key = must(oauth.GenerateRSAKeyPair("", ""))
	unsigned.method, unsigned.key = jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType
	good := newAmf(t, d.serve())
	good.ctx = issuer.grant(t, "nausf-auth")
	id, output := good.challenge(p, asking(p.supi(), nil))

	for name, ctx := range map[string]context.Context{
		"absent":   t.Context(),
		"expired":  expired.grant(t, "nausf-auth"),
		"forged":   forged.grant(t, "nausf-auth"),
		"unsigned": unsigned.grant(t, "nausf-auth"),
	} {
		t.Run(name, func(t *testing.T) {
			bad := good
			bad.ctx = ctx
			_, err := bad.post(asking(p.supi(), nil))
			unlisted(t, err, "401")
			_, err = bad.confirm(id, output.resStar())
			unlisted(t, err, "401")
		})
	}
	result, err := good.confirm(id, output.resStar())
	check(t, err)
	equal(t, "supi", result.Supi, p.supi())
}

func TestAnAmfsTokenFetchesNoVector(t *testing.T) {
	d := newDeployment(t, "--allow", "export-vectors")
	p, issuer := d.provision("5g-aka"), trustedNrf(d)
	a := newAusf(t, d.serve("--role", "udm"))
	a.ctx = issuer.grant(t, "nausf-auth")
	_, err := a.generate(p.supi(), nil)
	refused(t, err, 403, "INSUFFICIENT_SCOPE")
	a.ctx = issuer.grant(t, "nudm-ueau")
	a.vector(t, p, p.supi(), nil)
}
