package history

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"

	"github.com/leasehold-dev/leasehold/internal/ledger/keys"
	"github.com/leasehold-dev/leasehold/internal/ledger/state"
	"github.com/leasehold-dev/leasehold/lease"
)

// A page of a search can end at a key that the caller may not see, and the next page has to go on from there. So the
// cursor has the caller's own last key in the clear, and the other one encrypted:
//
//	OWN                  if the two are the same
//	OWN.NUMBER.POOL.LAST otherwise
//
// The cipher's key comes from the value of that pool's events key with that number. Every replica can read it, and it has
// a random commit id that no caller is shown. Once it has been swept, the search goes on from the caller's own key.

var cursorText = base64.RawURLEncoding

// paddedPlaceBytes is more than any place takes, so that the length of an encrypted one says nothing.
const paddedPlaceBytes = lease.MaxTextBytes + 4*lease.MaxNameLength + 64

func (p namePlace) encode() string { return string(p.pool) + "/" + p.name }

func decodePlace(text string) namePlace {
	pool, name, _ := strings.Cut(text, "/")
	return namePlace{name, lease.PoolName(pool)}
}

// cursor returns how far the search has come, as text.
func (s *nameSearch) cursor(ctx context.Context) (string, error) {
	own := cursorText.EncodeToString([]byte(s.own.encode()))
	if s.last == s.own {
		return own, nil
	}
	log := eventLog{pool: s.last.pool}
	s.engine.View(func(st *state.State) { log.updateEnd(st.Pool(log.pool)) })
	number := log.end - 1
	aead, err := s.cursorCipher(ctx, log.pool, number)
	if aead == nil {
		return own, err
	}
	padded := []byte(s.last.encode())
	padded = append(padded, make([]byte, max(0, paddedPlaceBytes-len(padded)))...)
	last := aead.Seal(nil, nil, padded, []byte(s.own.encode()))
	return fmt.Sprintf("%s.%d.%s.%s", own, number, cursorText.EncodeToString([]byte(log.pool)), cursorText.EncodeToString(last)), nil
}

// parseNameCursor reads what [nameSearch.cursor] returned. An empty text is the start.
func (l *leaseList) parseNameCursor(ctx context.Context, text string) (nameCursor, error) {
	parts := strings.Split(text, ".")
	ownText, err := cursorText.DecodeString(parts[0])
	if err != nil || len(parts) != 1 && len(parts) != 4 {
		return nameCursor{}, badSearchCursor(l.filter.After)
	}
	own := decodePlace(string(ownText))
	if len(parts) == 1 {
		return nameCursor{last: own, own: own}, nil
	}
	number, numberErr := strconv.ParseInt(parts[1], 10, 64)
	pool, poolErr := cursorText.DecodeString(parts[2])
	encrypted, lastErr := cursorText.DecodeString(parts[3])
	if numberErr != nil || poolErr != nil || lastErr != nil || lease.CheckName("pool", string(pool)) != nil || !l.caller.ReachesPool(lease.PoolName(pool)) {
		return nameCursor{}, badSearchCursor(l.filter.After)
	}
	aead, err := l.cursorCipher(ctx, lease.PoolName(pool), number)
	if aead == nil {
		return nameCursor{last: own, own: own}, err
	}
	last, err := aead.Open(nil, nil, encrypted, ownText)
	if err != nil {
		return nameCursor{}, badSearchCursor(l.filter.After)
	}
	return nameCursor{last: decodePlace(strings.TrimRight(string(last), "\x00")), own: own}, nil
}

// cursorCipher returns the cipher that a commit's events are the secret of, or nil if they are not stored.
func (h History) cursorCipher(ctx context.Context, pool lease.PoolName, number int64) (cipher.AEAD, error) {
	reply, err := h.engine.Get(ctx, keys.Events(pool, number))
	if err != nil || !reply.Entries[0].Exists() {
		return nil, err
	}
	key := sha256.Sum256(reply.Entries[0].Value)
	block, err := aes.NewCipher(key[:])
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}
