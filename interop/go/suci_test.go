package interop

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/ecdh"
	"crypto/elliptic"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"slices"
)

// free5GC's libraries do not conceal, so this is TS 33.501 Annex C on Go's own cryptography.

// A homeKey is what "hnkey generate --json" prints. The zero value is the null scheme.
type homeKey struct {
	ID     int
	Scheme int
	Public string `json:"public_key"`
}

func hmacSha256(key []byte, parts ...[]byte) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write(slices.Concat(parts...))
	return mac.Sum(nil)
}

func (p *phone) suci(key homeKey) string {
	prefix := fmt.Sprintf("suci-0-%s-%s-0000-%d-%d-", mcc, mnc, key.Scheme, key.ID)
	if key.Scheme == 0 {
		return prefix + p.msin
	}
	ephemeral, shared := key.agree()
	var keys []byte
	for counter := byte(1); counter <= 2; counter++ {
		block := sha256.Sum256(slices.Concat(shared, []byte{0, 0, 0, counter}, ephemeral))
		keys = append(keys, block[:]...)
	}
	text := unhex(p.msin)
	for i, digits := range text {
		text[i] = digits<<4 | digits>>4
	}
	cipher.NewCTR(must(aes.NewCipher(keys[:16])), keys[16:32]).XORKeyStream(text, text)
	return fmt.Sprintf("%s%x%x%x", prefix, ephemeral, text, hmacSha256(keys[32:], text)[:8])
}

func (key homeKey) agree() (ephemeral, shared []byte) {
	curve, public := ecdh.X25519(), unhex(key.Public)
	if key.Scheme == 2 {
		x, y := elliptic.UnmarshalCompressed(elliptic.P256(), public)
		curve = ecdh.P256()
		public = slices.Concat([]byte{4}, x.FillBytes(make([]byte, 32)), y.FillBytes(make([]byte, 32)))
	}
	secret := must(curve.GenerateKey(rand.Reader))
	ephemeral = secret.PublicKey().Bytes()
	if key.Scheme == 2 {
		ephemeral = slices.Concat([]byte{2 | ephemeral[64]&1}, ephemeral[1:33])
	}
	return ephemeral, must(secret.ECDH(must(curve.NewPublicKey(public))))
}
