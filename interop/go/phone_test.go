package interop

import (
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"
	"slices"
	"testing"

	"github.com/free5gc/openapi/models"
	"github.com/free5gc/util/milenage"
	"github.com/free5gc/util/ueauth"
)

// A phone holds a card, and computes with free5GC's Milenage and key derivation function.
type phone struct {
	msin   string
	k, opc []byte
	// The highest SQN that the card has accepted.
	sqn uint64
}

// What a card makes of a genuine challenge. A stale one gives only auts.
type cardOutput struct {
	rand, concealedSqn []byte
	res, ck, ik        []byte
	auts               []byte
}

func random(length int) []byte {
	bytes := make([]byte, length)
	must(rand.Read(bytes))
	return bytes
}

func unhex(text string) []byte { return must(hex.DecodeString(text)) }

func kdf(key []byte, fc string, parameters ...[]byte) []byte {
	var input [][]byte
	for _, parameter := range parameters {
		input = append(input, parameter, ueauth.KDFLen(parameter))
	}
	return must(ueauth.GetKDFValue(key, fc, input...))
}

func kseafFrom(kausf []byte) []byte {
	return kdf(kausf, ueauth.FC_FOR_KSEAF_DERIVATION, []byte(network))
}

func (p *phone) imsi() string { return mcc + mnc + p.msin }
func (p *phone) supi() string { return "imsi-" + p.imsi() }

func (p *phone) authenticate(t *testing.T, rand, autn []byte) cardOutput {
	t.Helper()
	sqnBytes, _, ik, ck, res, err := milenage.GenerateKeysWithAUTN(p.opc, p.k, rand, autn)
	check(t, err)
	equal(t, "the separation bit", autn[6]>>7, 1)
	sqn := binary.BigEndian.Uint64(slices.Concat([]byte{0, 0}, sqnBytes))
	const indBits = 5
	if sqn>>indBits <= p.sqn>>indBits {
		own := binary.BigEndian.AppendUint64(nil, p.sqn)[2:]
		return cardOutput{rand: rand, auts: must(milenage.GenerateAUTS(p.opc, p.k, rand, own))}
	}
	p.sqn = sqn
	return cardOutput{rand: rand, concealedSqn: autn[:6], res: res, ck: ck, ik: ik}
}

func (c cardOutput) resynchronization() *models.ResynchronizationInfo {
	return &models.ResynchronizationInfo{Rand: hex.EncodeToString(c.rand), Auts: hex.EncodeToString(c.auts)}
}

func (c cardOutput) derive(fc string, parameters ...[]byte) []byte {
	return kdf(slices.Concat(c.ck, c.ik), fc, slices.Insert(parameters, 0, []byte(network))...)
}

func (c cardOutput) resStar() []byte {
	return c.derive(ueauth.FC_FOR_RES_STAR_XRES_STAR_DERIVATION, c.rand, c.res)[16:]
}

func (c cardOutput) kausf() []byte {
	return c.derive(ueauth.FC_FOR_KAUSF_DERIVATION, c.concealedSqn)
}

func (c cardOutput) primeKeys() (ckPrime, ikPrime []byte) {
	both := c.derive(ueauth.FC_FOR_CK_PRIME_IK_PRIME_DERIVATION, c.concealedSqn)
	return both[:16], both[16:]
}
