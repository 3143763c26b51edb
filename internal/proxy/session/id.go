package session

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"net/netip"
	"slices"
	"time"
)

// A session ID is the unpadded base64url of
//
//	version (1) | key fingerprint (4) | session key (12) | AES-256-GCM of the ticket
//
// The session key is the nonce. The version, the fingerprint and the caller are authenticated but not
// encrypted, and the caller is not stored: another caller's attempt to open the ID simply fails.
// The ticket is
//
//	issued, in Unix seconds (8) | run (8) | pod (8) | owner | server's ID | handshake
//
// in which each of the last three has a length of two bytes before it. Numbers are big-endian.
const (
	idVersion     = 1
	idPrefixSize  = 1 + fingerprintSize
	idHeaderSize  = idPrefixSize + len(key{})
	ticketNumbers = 3 * 8

	maxServerID  = 1024
	maxHandshake = 1024
	maxIDLength  = 3000
	maxIDAge     = 7 * 24 * time.Hour
)

var idEncoding = base64.RawURLEncoding.Strict()

// key names a session for as long as it lasts, whichever replica holds it.
type key [12]byte

func (k key) MarshalText() ([]byte, error) { return idEncoding.AppendEncode(nil, k[:]), nil }

func (k *key) UnmarshalText(text []byte) error {
	raw, err := idEncoding.AppendDecode(nil, text)
	if err != nil || len(raw) != len(k) {
		return errors.New("not a session key")
	}
	*k = key(raw)
	return nil
}

// ticket is what a session ID says.
type ticket struct {
	key    key
	issued time.Time
	// owner, run and pod are the address, the process and the pod of the replica that issued it.
	owner    netip.AddrPort
	run, pod uint64
	serverID string
	// handshake holds the parameters of initialize. A session without it cannot be recovered.
	handshake []byte
}

// seal must be called once at most for each session key.
func (s *secret) seal(t ticket, caller string) string {
	owner, _ := t.owner.MarshalBinary() // it never fails
	var plain []byte
	for _, number := range [...]uint64{uint64(t.issued.Unix()), t.run, t.pod} {
		plain = binary.BigEndian.AppendUint64(plain, number)
	}
	for _, field := range [...][]byte{owner, []byte(t.serverID), t.handshake} {
		plain = append(binary.BigEndian.AppendUint16(plain, uint16(len(field))), field...)
	}
	header := slices.Concat([]byte{idVersion}, s.fingerprint[:], t.key[:])
	return idEncoding.EncodeToString(s.aead.Seal(header, t.key[:], plain, boundTo(header, caller)))
}

// open reports false for an ID that is forged, altered, expired or another caller's.
func (ring keyring) open(id, caller string, now time.Time) (t ticket, ok bool) {
	if len(id) > maxIDLength {
		return t, false
	}
	raw, err := idEncoding.DecodeString(id)
	if err != nil || len(raw) < idHeaderSize || raw[0] != idVersion {
		return t, false
	}
	s := ring.find(fingerprint(raw[1:idPrefixSize]))
	if s == nil {
		return t, false
	}
	nonce, sealed := raw[idPrefixSize:idHeaderSize], raw[idHeaderSize:]
	plain, err := s.aead.Open(sealed[:0], nonce, sealed, boundTo(raw, caller))
	if err != nil {
		return t, false
	}
	t, ok = parseTicket(plain)
	t.key = key(nonce)
	return t, ok && now.Sub(t.issued) < maxIDAge
}

func boundTo(header []byte, caller string) []byte {
	return append(header[:idPrefixSize:idPrefixSize], caller...)
}

func parseTicket(plain []byte) (t ticket, ok bool) {
	if len(plain) < ticketNumbers {
		return t, false
	}
	t.issued = time.Unix(int64(binary.BigEndian.Uint64(plain)), 0)
	t.run, t.pod = binary.BigEndian.Uint64(plain[8:]), binary.BigEndian.Uint64(plain[16:])
	var fields [3][]byte
	rest := plain[ticketNumbers:]
	for i := range fields {
		if len(rest) < 2 || len(rest)-2 < int(binary.BigEndian.Uint16(rest)) {
			return t, false
		}
		end := 2 + int(binary.BigEndian.Uint16(rest))
		fields[i], rest = rest[2:end], rest[end:]
	}
	t.serverID, t.handshake = string(fields[1]), fields[2]
	return t, t.owner.UnmarshalBinary(fields[0]) == nil
}
