package interop

import (
	"encoding/binary"
	"encoding/hex"
	"slices"
	"testing"
)

// The peer of EAP-AKA' (RFC 4187, RFC 9048), which free5GC's libraries do not have.

const (
	eapRequest, eapResponse, eapSuccess, eapFailure = 1, 2, 3, 4
	eapAkaPrime                                     = 50
	akaChallenge, akaReject, akaSyncFailure         = 1, 2, 4
	atRand, atAutn, atRes, atAuts, atMac            = 1, 2, 3, 4, 11
	atKdfInput, atKdf                               = 23, 24
)

// An eapRound is a request that the phone has read.
type eapRound struct {
	cardOutput
	identifier  byte
	kAut, kseaf []byte
}

func (p *phone) readEap(t *testing.T, request []byte) eapRound {
	t.Helper()
	equal(t, "code, type and subtype", [3]byte{request[0], request[4], request[5]},
		[3]byte{eapRequest, eapAkaPrime, akaChallenge})
	equal(t, "the length", int(binary.BigEndian.Uint16(request[2:])), len(request))
	values := map[byte][]byte{}
	for rest := request[8:]; len(rest) > 0; rest = rest[4*int(rest[1]):] {
		values[rest[0]] = rest[2 : 4*int(rest[1])]
	}
	name := values[atKdfInput]
	equal(t, "AT_KDF", binary.BigEndian.Uint16(values[atKdf]), 1)
	equal(t, "AT_KDF_INPUT", string(name[2:][:binary.BigEndian.Uint16(name)]), network)

	round := eapRound{identifier: request[1], cardOutput: p.authenticate(t, values[atRand][2:], values[atAutn][2:])}
	if round.auts != nil {
		return round
	}
	ckPrime, ikPrime := round.primeKeys()
	var master, block []byte
	for i := byte(1); len(master) < 208; i++ {
		block = hmacSha256(slices.Concat(ikPrime, ckPrime), block, []byte("EAP-AKA'"+p.imsi()), []byte{i})
		master = append(master, block...)
	}
	// K_encr (16), K_aut (32), K_re (32), MSK (64), then EMSK, whose first half is KAUSF.
	round.kAut, round.kseaf = master[16:48], kseafFrom(master[144:176])

	mac := values[atMac][2:]
	sent := hex.EncodeToString(mac)
	clear(mac)
	equal(t, "AT_MAC", sent, hex.EncodeToString(hmacSha256(round.kAut, request)[:16]))
	return round
}

func (r eapRound) packet(subtype byte, attributes ...[]byte) []byte {
	body := slices.Concat(attributes...)
	return slices.Concat([]byte{eapResponse, r.identifier, 0, byte(8 + len(body)), eapAkaPrime, subtype, 0, 0}, body)
}

func (r eapRound) response() []byte {
	packet := r.packet(akaChallenge, []byte{atRes, 3, 0, 64}, r.res, []byte{atMac, 5, 0, 0}, make([]byte, 16))
	copy(packet[len(packet)-16:], hmacSha256(r.kAut, packet))
	return packet
}

func (r eapRound) syncFailure() []byte {
	return r.packet(akaSyncFailure, []byte{atAuts, 4}, r.auts, []byte{atKdf, 1, 0, 1})
}
